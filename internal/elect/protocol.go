package elect

import (
	"context"
	"errors"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/idle"
)

// withdrawTime bounds the release of the Lease by a candidate that is stopping.
const withdrawTime = 500 * time.Millisecond

// campaign returns a new term, or nil once ctx has ended.
func (e *Elector) campaign(ctx context.Context) *Term {
	for ctx.Err() == nil {
		term, err := e.acquire(ctx)
		if term == nil && ctx.Err() != nil {
			break
		}
		switch {
		case term != nil:
			e.report(nil)
			return term
		case isConflict(err):
			e.report(nil)
			idle.Await(ctx, e.options.shortRetry(), e.changed)
		case err != nil:
			e.report(err)
			idle.Sleep(ctx, wait.Jitter(e.options.RetryPeriod/2, 0.5))
		default:
			e.report(nil)
			poll := e.options.shortRetry()
			if e.watching.Load() {
				poll = e.options.maxRenewalGap() // in case the watch has gone silent
			}
			idle.Await(ctx, min(poll, e.observed.wait(e.options)), e.changed)
		}
	}
	return nil
}

// acquire reads the Lease, and takes it if it may.
func (e *Elector) acquire(ctx context.Context) (*Term, error) {
	if err := e.read(ctx); err != nil {
		return nil, err
	}
	freeButBlocked := e.observed.freeButBlocked()
	if !freeButBlocked && e.observed.wait(e.options) > 0 {
		return nil, nil
	}
	sent := time.Now()
	if freeButBlocked || e.observed.lease == nil && e.observed.existed {
		// This begins no term. Our name in the Lease makes new candidates wait out blockedUntil too.
		return nil, e.write(ctx, e.observed.claim(e.options, e.observed.highest, sent))
	}
	number, handover := e.observed.nextNumber(), e.observed.handover()
	if err := e.write(ctx, e.observed.claim(e.options, number, sent)); err != nil {
		return nil, err
	}
	// No one can have seen the write before it was sent, so no other candidate's wait for
	// LeaseDuration began earlier. That is why deadlines count from the time of sending.
	term := newTerm(ctx, number, sent, sent.Add(e.options.RenewDeadline))
	term.handover = handover
	return term, nil
}

// keepRenewing renews the Lease until the term ends.
func (e *Elector) keepRenewing(term *Term) {
	next := term.began.Add(e.options.RetryPeriod)
	for {
		idle.Await(term.ctx, time.Until(next), e.changed)
		if term.Check() != nil {
			break
		}
		next = time.Now().Add(e.options.RetryPeriod)
		err := e.renew(term)
		if term.Check() != nil {
			break
		}
		e.report(err)
		if err != nil {
			next = time.Now().Add(e.options.shortRetry())
		}
	}
	if cause := term.Check(); !errors.Is(cause, errOver) {
		e.log.Error(cause, "Lost the Lease", "term", term.number)
	}
}

// renew extends the term, or ends it if the Lease is no longer ours. It recreates a deleted Lease.
func (e *Elector) renew(term *Term) error {
	try := func() error {
		sent := time.Now()
		err := e.write(term.ctx, e.observed.claim(e.options, term.number, term.began))
		if err == nil {
			term.extend(sent.Add(e.options.RenewDeadline))
		}
		return err
	}
	if err := try(); !isConflict(err) {
		return err
	}
	if err := e.read(term.ctx); err != nil {
		return err
	}
	if h := holder(e.observed.lease); e.observed.lease != nil && h != e.options.Identity {
		term.end(fmt.Errorf("%w: the Lease's holder is now %q", ErrLost, h))
	}
	if err := term.Check(); err != nil {
		return err
	}
	return try()
}

// withdraw frees a Lease that a stopped candidate holds without leading: it was
// stopped in the middle of taking it, or just after losing a term.
func (e *Elector) withdraw(ctx context.Context) {
	if !e.mayHold || e.options.shared {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawTime)
	defer cancel()
	// Until blockedUntil, our name in the Lease protects an earlier leader's term.
	if e.read(ctx) == nil && holder(e.observed.lease) == e.options.Identity && e.observed.wait(e.options) == 0 {
		deadline, _ := ctx.Deadline()
		e.release(ctx, time.Until(deadline), "")
	}
}

// release frees the Lease if it is still ours. Each write has the resourceVersion at
// which we saw that as a precondition, so even a late one cannot harm the next leader.
func (e *Elector) release(ctx context.Context, within time.Duration, note string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), within)
	defer cancel()
	for tries := 0; holder(e.observed.lease) == e.options.Identity && !e.options.shared; tries++ {
		err := e.write(ctx, e.observed.released(note))
		switch {
		case err == nil:
			e.log.Info("Released the Lease")
			return
		case ctx.Err() != nil || tries == 3:
			e.log.Error(err, "The Lease was not released, so the next leader must wait for it to expire")
			return
		case !isConflict(err):
			idle.Sleep(ctx, min(e.options.shortRetry(), 100*time.Millisecond))
		}
		_ = e.read(ctx) // If this fails, so does the next write.
	}
}

func (e *Elector) read(ctx context.Context) error {
	select {
	case <-e.changed: // This read covers the changes so far.
	default:
	}
	lease, err := e.client.get(ctx)
	if err == nil {
		e.observe(lease)
	}
	return err
}

func (e *Elector) write(ctx context.Context, lease *coordinationv1.Lease) error {
	e.announcer.annotate(lease)
	stored, err := e.client.put(ctx, lease)
	switch {
	case err == nil:
		e.observe(stored)
	case api.MayBeStored(err):
		e.mayHold = true
	}
	return err
}

func (e *Elector) observe(lease *coordinationv1.Lease) {
	switch h := holder(lease); {
	case lease == nil && e.observed.lease != nil:
		e.log.Info("The Lease was deleted")
	case h != "" && h != e.options.Identity && h != holder(e.observed.lease):
		e.log.Info("Another candidate holds the Lease", "holder", h)
	}
	e.observed.observe(lease)
	e.announcer.compare(lease)
	e.mayHold = holder(lease) == e.options.Identity
	e.setStatus(func(s *Status) { s.Holder = holder(lease) })
}
