// Package idle has sleeps and locks that a context or another goroutine can interrupt.
package idle

import (
	"context"
	"time"
)

// Sleep waits for d, or until ctx ends.
func Sleep(ctx context.Context, d time.Duration) { Await(ctx, d, nil) }

// Await is like Sleep, but also returns when [Wake] is called on woken.
func Await(ctx context.Context, d time.Duration, woken <-chan struct{}) {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-woken:
	case <-ctx.Done():
	}
}

// Wake signals on a channel with a buffer of one, unless a signal is pending already.
func Wake(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
