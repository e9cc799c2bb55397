package queue

import (
	"math"
	"time"

	"golang.org/x/time/rate"
)

func retryLimiter(qps float64) *rate.Limiter {
	const burstSeconds = 10
	if qps > 0 {
		return rate.NewLimiter(rate.Limit(min(qps, math.MaxFloat64)), int(min(math.Ceil(burstSeconds*qps), math.MaxInt32)))
	}
	return rate.NewLimiter(rate.Inf, 0)
}

// retryDelay returns how long e waits after a failure. It needs q.mu.
func (q *Queue[K]) retryDelay(e *entry[K]) time.Duration {
	now := time.Now()
	turn := q.retries.ReserveN(now, 1)
	delay := max(q.opts.Backoff.Delay(e.failures), turn.DelayFrom(now))
	// An earlier delay stays, so this call adds no retry. If it kept its turn, a key that
	// often changes and fails would push the retries of all others back without end.
	if e.delay != nil && !e.delay.due.After(now.Add(delay)) {
		turn.CancelAt(now)
	}
	return delay
}
