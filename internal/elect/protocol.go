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

// withdrawTime bounds the release by a candidate that is asked to stop.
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
		case outraced(err):
			e.report(nil)
			idle.Await(ctx, e.options.soon(), e.changed)
		case err != nil:
			e.report(err)
			idle.Sleep(ctx, wait.Jitter(e.options.RetryPeriod/2, 0.5))
		default:
			e.report(nil)
			poll := e.options.soon()
			if e.watching.Load() {
				poll = e.options.overdue() // in case the watch has gone silent
			}
			idle.Await(ctx, min(poll, e.view.wait(e.options)), e.changed)
		}
	}
	return nil
}

// acquire reads the Lease, and takes it if it may.
func (e *Elector) acquire(ctx context.Context) (*Term, error) {
	if err := e.read(ctx); err != nil {
		return nil, err
	}
	unguarded := e.view.unguarded()
	if !unguarded && e.view.wait(e.options) > 0 {
		return nil, nil
	}
	sent := time.Now()
	if unguarded || e.view.lease == nil && e.view.existed {
		// This begins no term. It keeps newcomers waiting out the embargo with us.
		return nil, e.write(ctx, e.view.claim(e.options, e.view.highest, sent))
	}
	number, inherited := e.view.nextNumber(), e.view.note()
	if err := e.write(ctx, e.view.claim(e.options, number, sent)); err != nil {
		return nil, err
	}
	// No one can have seen the write before it was sent, so no one's wait for
	// LeaseDuration began earlier. That is why deadlines count from then.
	term := newTerm(ctx, number, sent, sent.Add(e.options.RenewDeadline))
	term.inherited = inherited
	return term, nil
}

// hold renews the Lease until the term ends.
func (e *Elector) hold(term *Term) {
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
			next = time.Now().Add(e.options.soon())
		}
	}
	if cause := term.Check(); !errors.Is(cause, errOver) {
		e.log.Error(cause, "Lost the Lease", "term", term.number)
	}
}

// renew extends the term, or ends it if the Lease is no longer ours. It puts
// back a Lease that was deleted.
func (e *Elector) renew(term *Term) error {
	try := func() error {
		sent := time.Now()
		err := e.write(term.ctx, e.view.claim(e.options, term.number, term.began))
		if err == nil {
			term.extend(sent.Add(e.options.RenewDeadline))
		}
		return err
	}
	if err := try(); !outraced(err) {
		return err
	}
	if err := e.read(term.ctx); err != nil {
		return err
	}
	if h := holder(e.view.lease); e.view.lease != nil && h != e.options.Identity {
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
	// Under an embargo, our name in the Lease protects another's term.
	if e.read(ctx) == nil && holder(e.view.lease) == e.options.Identity && e.view.wait(e.options) == 0 {
		deadline, _ := ctx.Deadline()
		e.release(ctx, time.Until(deadline), "")
	}
}

// release frees the Lease if it is still ours. Each write is guarded by the
// version in which we saw that, so even a late one cannot harm a successor.
func (e *Elector) release(ctx context.Context, within time.Duration, note string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), within)
	defer cancel()
	for tries := 0; holder(e.view.lease) == e.options.Identity && !e.options.shared; tries++ {
		err := e.write(ctx, e.view.vacated(note))
		switch {
		case err == nil:
			e.log.Info("Released the Lease")
			return
		case ctx.Err() != nil || tries == 3:
			e.log.Error(err, "The Lease was not released, so the next leader must wait for it to expire")
			return
		case !outraced(err):
			idle.Sleep(ctx, min(e.options.soon(), 100*time.Millisecond))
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
		e.see(lease)
	}
	return err
}

func (e *Elector) write(ctx context.Context, lease *coordinationv1.Lease) error {
	e.announcer.stamp(lease)
	stored, err := e.client.put(ctx, lease)
	switch {
	case err == nil:
		e.see(stored)
	case api.IsServerDown(err):
		e.mayHold = true
	}
	return err
}

func (e *Elector) see(lease *coordinationv1.Lease) {
	switch h := holder(lease); {
	case lease == nil && e.view.lease != nil:
		e.log.Info("The Lease was deleted")
	case h != "" && h != e.options.Identity && h != holder(e.view.lease):
		e.log.Info("Another candidate holds the Lease", "holder", h)
	}
	e.view.see(lease)
	e.announcer.compare(lease)
	e.mayHold = holder(lease) == e.options.Identity
	e.setStatus(func(s *Status) { s.Holder = holder(lease) })
}
