package leader

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
)

// ErrLost is matched by the error of [Term.Check], and by the cause of
// [Term.Context], once a term is lost or over.
var ErrLost = errors.New("no longer the leader")

var (
	errExpired = fmt.Errorf("%w: the Lease was not renewed in time", ErrLost)
	errOver    = fmt.Errorf("%w: the term's work has returned", ErrLost)
)

// Term is one unbroken stretch of leadership. Its methods are safe for
// concurrent use, also after it has ended.
type Term struct {
	number int32
	began  time.Time
	state  atomic.Pointer[termState]
	timer  *time.Timer

	inherited string
	bequest   atomic.Pointer[string]

	ctx, work          context.Context
	cancel, cancelWork context.CancelCauseFunc
}

// termState is replaced whole, so that a renewal cannot undo a failed Check.
type termState struct {
	deadline time.Time
	err      error
}

func newTerm(run context.Context, number int32, began, deadline time.Time) *Term {
	t := &Term{number: number, began: began}
	t.ctx, t.cancel = context.WithCancelCause(context.WithoutCancel(run))
	t.work, t.cancelWork = context.WithCancelCause(run)
	t.state.Store(&termState{deadline: deadline})
	t.timer = time.AfterFunc(time.Until(deadline), func() { _ = t.Check() })
	return t
}

// Number is a fencing token: send it with each request to an outside system,
// and have that refuse a number lower than the highest it has seen. It is the
// Lease's leaseTransitions, and grows with each term, also when the same
// elector wins again.
//
// If the Lease is deleted, the count goes on from the highest number that the
// elector which recreates it has seen. So it starts again at 1 if no running
// elector saw the Lease, and can repeat if that elector had missed a term.
func (t *Term) Number() int64 { return int64(t.number) }

// Check returns nil while the term lasts, and from then on an error that
// matches [ErrLost]. Call it before each write. It takes no lock and sends no
// request. It reads the clock, so a process that wakes from a pause is refused
// even before its timers have fired.
func (t *Term) Check() error {
	for {
		s := t.state.Load()
		if s.err != nil {
			t.cancel(s.err)
			t.cancelWork(s.err)
			return s.err
		}
		if time.Now().Before(s.deadline) {
			return nil
		}
		t.state.CompareAndSwap(s, &termState{err: errExpired})
	}
}

// Context ends when the term is lost or its work has returned, and not when the
// context of [Elector.Run] ends, whose values it has. Requests that should
// finish during a graceful stop derive from it.
func (t *Term) Context() context.Context { return t.ctx }

// Bequeath leaves a note for the next term, which is stored when the Lease is
// released. Keep it to a few kilobytes.
func (t *Term) Bequeath(note string) { t.bequest.Store(&note) }

// Inherited returns the note of the term just before this one. It is empty if
// that left none, or did not end with a release in the last two seconds.
func (t *Term) Inherited() string { return t.inherited }

// extend moves the deadline of a term that still lasts.
func (t *Term) extend(deadline time.Time) {
	if t.replace(&termState{deadline: deadline}) {
		t.timer.Reset(time.Until(deadline))
	}
}

// end ends the term, and reports whether it had lasted until now.
func (t *Term) end(cause error) bool {
	lasted := t.replace(&termState{err: cause})
	t.timer.Stop()
	_ = t.Check() // cancels the contexts
	return lasted
}

func (t *Term) replace(next *termState) bool {
	for {
		s := t.state.Load()
		if t.Check() != nil {
			return false
		}
		if t.state.CompareAndSwap(s, next) {
			return true
		}
	}
}
