package events

import "time"

// buckets has a token bucket for each object. A bucket is only the time at which
// it will be full again, so a full one takes no memory.
type buckets struct {
	burst int
	// every is the time in which one token comes back.
	every  time.Duration
	fullAt table[struct{}]
}

// reserve takes a token and returns the wait for it, unless that is longer than patience.
func (b *buckets) reserve(object id, now time.Time, patience time.Duration) (wait time.Duration, ok bool) {
	missing := b.every
	if e, used := b.fullAt.get(object, now); used {
		missing += e.until.Sub(now)
	}
	if wait = max(0, missing-time.Duration(b.burst)*b.every); wait > patience {
		return 0, false
	}
	b.fullAt.put(object, struct{}{}, now.Add(missing))
	return wait, true
}
