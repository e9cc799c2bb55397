package elect

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
)

// ErrLost is leader.ErrLost.
var ErrLost = errors.New("no longer the leader")

var (
	errExpired = fmt.Errorf("%w: the Lease was not renewed in time", ErrLost)
	errOver    = fmt.Errorf("%w: the term's work has returned", ErrLost)
)

// Term is the underlying type of leader.Term.
type Term struct {
	number int32
	began  time.Time
	state  atomic.Pointer[termState]
	timer  *time.Timer

	handover     string
	nextHandover atomic.Pointer[string]

	ctx, work          context.Context
	cancel, cancelWork context.CancelCauseFunc

	_ [0]func() // not comparable, so that a field of any type can be added
}

// termState is replaced atomically, so that a renewal cannot undo a failed Check.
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

// Number is leader.Term.Number.
func (t *Term) Number() int64 { return int64(t.number) }

// Check is leader.Term.Check.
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

// Context is leader.Term.Context.
func (t *Term) Context() context.Context { return t.ctx }

// SetHandover leaves a note for the next leader, which is stored on the Lease when that
// is released. Keep it to a few kilobytes.
func (t *Term) SetHandover(note string) { t.nextHandover.Store(&note) }

// Handover returns the previous term's note. It is empty unless that term left one, and
// released the Lease at most two seconds before this one began.
func (t *Term) Handover() string { return t.handover }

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
