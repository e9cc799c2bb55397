package members

import (
	"context"

	"github.com/evenkeel-dev/evenkeel/leader"
)

// Tenure is a leadership term nested in other terms. It ends when any of them does.
type Tenure struct {
	Term   *leader.Term
	within *Tenure
	ctx    context.Context
}

// Alone returns the Tenure of a term that depends on no other.
func Alone(term *leader.Term) *Tenure { return &Tenure{Term: term, ctx: term.Context()} }

func (t *Tenure) nest(term *leader.Term) *Tenure {
	ctx, cancel := context.WithCancelCause(term.Context())
	stop := context.AfterFunc(t.ctx, func() { cancel(context.Cause(t.ctx)) })
	context.AfterFunc(ctx, func() { stop() })
	return &Tenure{Term: term, within: t, ctx: ctx}
}

// Check is Term.Check for all the terms. A nil Tenure has none.
func (t *Tenure) Check() error {
	for ; t != nil; t = t.within {
		if err := t.Term.Check(); err != nil {
			return err
		}
	}
	return nil
}

// Context ends when Check begins to fail.
func (t *Tenure) Context() context.Context { return t.ctx }
