package queue

import (
	"math/rand/v2"
	"time"
)

const (
	defaultBase = 10 * time.Millisecond
	defaultMax  = 5 * time.Minute
)

// Backoff says how long to wait after failures. A field that is zero or negative
// takes its default.
type Backoff struct {
	// Base is the delay after the first failure. The default is 10 ms.
	Base time.Duration
	// Max limits every delay. The default is 5 minutes, or Base if that is longer.
	Max time.Duration
}

// Delay returns the time to wait after a number of failures in a row: Base,
// doubled for each failure after the first, plus up to a tenth at random. At Max
// the random part is taken off instead, so that keys that fail together still
// drift apart. A number below 1 counts as 1.
func (b Backoff) Delay(failures int) time.Duration {
	if b.Base <= 0 {
		b.Base = defaultBase
	}
	if b.Max <= 0 {
		b.Max = max(defaultMax, b.Base)
	}
	delay := b.Max
	if doublings := max(failures, 1) - 1; b.Base <= b.Max>>doublings {
		delay = b.Base << doublings
	}
	spread := delay / 10
	return min(delay, b.Max-spread) + rand.N(spread+1)
}
