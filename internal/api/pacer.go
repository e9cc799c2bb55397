package api

import (
	"context"
	"sync"
	"time"

	"github.com/evenkeel-dev/evenkeel/internal/idle"
)

const (
	// tolerance is how many refusals a pacer takes before it delays anything, since a few are routine.
	tolerance = 6
	minGap    = 2 * time.Millisecond
	// maxGap lets enough requests through to notice at once that the server has recovered.
	maxGap = 250 * time.Millisecond
	// forgetAfter is how long a refusal says anything about the server.
	forgetAfter = 10 * time.Second
)

// pacer keeps a gap between requests. A refusal doubles the gap, and an acceptance shrinks it.
type pacer struct {
	// relief is the share of the gap that is left after an acceptance.
	relief     float64
	longestGap time.Duration
	// turn is held by the request that goes next, and eased wakes that one.
	turn, eased chan struct{}

	mu sync.Mutex
	// gap has no effect below minGap.
	gap time.Duration
	// round counts the doublings. Requests that were under way together cause only one.
	round                 int
	lastSent, lastRefusal time.Time
}

func newPacer(relief float64, longestGap time.Duration) *pacer {
	return &pacer{relief: relief, longestGap: longestGap, turn: make(chan struct{}, 1), eased: make(chan struct{}, 1)}
}

// wait returns when a request may be sent, first come first served. It fails when ctx ends,
// or when half of the time until its deadline has passed.
func (p *pacer) wait(ctx context.Context) error {
	if len(p.turn) == 0 && p.reserve() == 0 {
		return nil
	}
	// In a long line, each request would otherwise get its turn just before its deadline,
	// and be cancelled on its way. Then none would succeed.
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/2)
		defer cancel()
	}
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
	}
	for ctx.Err() == nil {
		delay := p.reserve()
		if delay == 0 {
			return nil
		}
		idle.Await(ctx, delay, p.eased)
	}
	return ctx.Err()
}

// reserve returns how long the next request has to wait. If that is zero, it counts as sent.
func (p *pacer) reserve() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.gap == 0 {
		return 0
	}
	now := time.Now()
	if delay := p.lastSent.Add(p.gap).Sub(now); delay > 0 && p.gap >= minGap {
		return delay
	}
	if p.lastSent = now; now.Sub(p.lastRefusal) > forgetAfter {
		p.gap = 0
	}
	return 0
}

func (p *pacer) currentRound() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.round
}

// refused records the refusal of a request that was sent in the given round, and returns the gap.
func (p *pacer) refused(round int) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lastRefusal = time.Now(); round == p.round || p.gap < minGap {
		p.round++
		p.gap = min(max(2*p.gap, minGap>>tolerance), p.longestGap)
	}
	return p.gap
}

func (p *pacer) accepted() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.gap > 0 {
		p.gap = time.Duration(float64(p.gap) * p.relief)
		idle.Wake(p.eased)
	}
}
