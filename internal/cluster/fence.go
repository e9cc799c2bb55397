package cluster

import (
	"cmp"
	"context"
	"sync/atomic"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/members"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
	"github.com/evenkeel-dev/evenkeel/internal/source"
	"github.com/evenkeel-dev/evenkeel/leader"
)

// Fence refuses the writes of a replica that does not lead, of work that began in
// an earlier term, of a pass that is over, and all after a stop. It belongs to one
// Manager. The zero Fence is that of a Manager with no leader election.
type Fence struct {
	// Elected is set, before any use, if writes need a Lease.
	Elected bool

	leadership atomic.Pointer[members.Tenure]
	closed     atomic.Bool
}

type (
	originKey  struct{}
	anyTermKey struct{}
)

// origin is the tenure in which a pass or task began, and the Fence that it was
// held under. The Lease may have been lost and won again since. The work can also write
// through another Manager, whose Lease this tenure says nothing about.
type origin struct {
	fence  *Fence
	tenure *members.Tenure
}

// originOf returns the zero origin for work that began in no tenure.
func originOf(ctx context.Context) origin {
	o, _ := ctx.Value(originKey{}).(origin)
	return o
}

// Lead notes that this replica has become the leader.
func (f *Fence) Lead(tenure *members.Tenure) { f.leadership.Store(tenure) }

// Close refuses all further writes.
func (f *Fence) Close() { f.closed.Store(true) }

// Within returns the context for work that may write while tenure lasts: that of
// the leader, or of a shard's holder.
func (f *Fence) Within(tenure *members.Tenure) context.Context {
	return context.WithValue(tenure.Context(), originKey{}, origin{f, tenure})
}

// AnyTerm returns a context whose writes need no Lease. With shards, Events are sent
// so: each was recorded within a tenure, and one queue serves them all.
func AnyTerm(ctx context.Context) context.Context { return context.WithValue(ctx, anyTermKey{}, true) }

// MayWrite returns why a write with ctx must not be sent, or nil.
func (f *Fence) MayWrite(ctx context.Context) error {
	if f.closed.Load() {
		return source.ErrStopped
	}
	if ctx.Value(anyTermKey{}) == nil {
		if err := f.checkTenures(ctx); err != nil {
			return err
		}
	}
	return pass.Refusal(ctx)
}

// tenureOf returns the tenure of f that the writes of ctx depend on. It may be nil, or over.
func (f *Fence) tenureOf(ctx context.Context) *members.Tenure {
	if o := originOf(ctx); o.fence == f {
		return o.tenure
	}
	return f.leadership.Load()
}

// checkTenures fails unless the work of ctx is within the tenure in which it
// began, and within one of f's if f needs a Lease.
func (f *Fence) checkTenures(ctx context.Context) error {
	own := f.tenureOf(ctx)
	if own == nil && f.Elected {
		return pass.ErrNotLeader
	}
	err := own.Check()
	if began := originOf(ctx).tenure; err == nil && began != own {
		err = began.Check()
	}
	if err != nil {
		return notLeader{err}
	}
	return nil
}

// Term returns the term that lets ctx write, or nil.
func (f *Fence) Term(ctx context.Context) *leader.Term {
	if tenure := f.tenureOf(ctx); tenure != nil && f.checkTenures(ctx) == nil {
		return tenure.Term
	}
	return nil
}

// Leading reports whether this replica runs what only one may. With a Lease, check
// fails once this term is over, and otherwise it is nil.
func (f *Fence) Leading() (check func() error, leading bool) {
	if tenure := f.leadership.Load(); tenure != nil && tenure.Check() == nil {
		return tenure.Check, true
	}
	return nil, !f.Elected
}

// termContext returns the context whose end cancels a write that is under way, or nil.
func (f *Fence) termContext(ctx context.Context) context.Context {
	if tenure := cmp.Or(f.tenureOf(ctx), originOf(ctx).tenure); tenure != nil && ctx.Value(anyTermKey{}) == nil {
		return tenure.Context()
	}
	return nil
}

// notLeader reads as ErrNotLeader, and also matches why the term ended.
type notLeader struct{ cause error }

func (notLeader) Error() string { return pass.ErrNotLeader.Error() }
func (e notLeader) Is(target error) bool {
	return target == pass.ErrNotLeader || errors.Is(e.cause, target)
}
