// Package idle lets a goroutine wait for a time, and another cut that short.
package idle

import (
	"context"
	"time"
)

// Sleep waits for d, or until ctx ends.
func Sleep(ctx context.Context, d time.Duration) { Await(ctx, d, nil) }

// Await is a Sleep that a Wake of woken also ends.
func Await(ctx context.Context, d time.Duration, woken <-chan struct{}) {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-woken:
	case <-ctx.Done():
	}
}

// Wake signals on a channel with room for one, unless a signal waits there already.
func Wake(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
