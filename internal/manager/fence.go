package manager

import (
	"cmp"
	"context"
	"errors"

	"github.com/evenkeel-dev/evenkeel/internal/kind"
	"github.com/evenkeel-dev/evenkeel/internal/members"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
	"github.com/evenkeel-dev/evenkeel/leader"
)

type (
	// originKey carries the origin of a pass or task.
	originKey struct{}
	// eventsKey marks the sending of Events under shards. Each was recorded within
	// a tenure, and one queue serves them all.
	eventsKey struct{}
)

// origin is the tenure in which work began, and the Manager that held it. That
// Manager may have lost the Lease and won it again since. The work can also write
// through another Manager, whose Lease this tenure says nothing about.
type origin struct {
	manager *Manager
	tenure  *members.Tenure
}

// originOf returns the zero origin for work that began in no tenure.
func originOf(ctx context.Context) origin {
	o, _ := ctx.Value(originKey{}).(origin)
	return o
}

// fenced returns the context for the work of one of m's tenures.
func (m *Manager) fenced(tenure *members.Tenure) context.Context {
	return context.WithValue(tenure.Context(), originKey{}, origin{m, tenure})
}

// tenureOf returns the tenure of m that the writes of ctx depend on. It may be nil, or over.
func (m *Manager) tenureOf(ctx context.Context) *members.Tenure {
	if o := originOf(ctx); o.manager == m {
		return o.tenure
	}
	return m.lease.Load()
}

// checkTenures fails unless the work of ctx is within the tenure in which it
// began, and within one of m's if m has an election.
func (m *Manager) checkTenures(ctx context.Context) error {
	own := m.tenureOf(ctx)
	if own == nil && m.options.Election != nil {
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

// Term returns the term of m that lets ctx write, or nil.
func (m *Manager) Term(ctx context.Context) *leader.Term {
	if tenure := m.tenureOf(ctx); tenure != nil && m.checkTenures(ctx) == nil {
		return tenure.Term
	}
	return nil
}

// Leading reports whether this replica runs what only one may.
func (m *Manager) Leading() bool {
	_, leading := m.termCheck()
	return leading
}

func (m *Manager) termCheck() (check func() error, leading bool) {
	if tenure := m.lease.Load(); tenure != nil && tenure.Check() == nil {
		return tenure.Check, true
	}
	return nil, m.options.Election == nil
}

func (m *Manager) termContext(ctx context.Context) context.Context {
	if tenure := cmp.Or(m.tenureOf(ctx), originOf(ctx).tenure); tenure != nil && ctx.Value(eventsKey{}) == nil {
		return tenure.Context()
	}
	return nil
}

// mayWrite is the fence.
func (m *Manager) mayWrite(ctx context.Context) error {
	if m.stopped.Load() {
		return kind.ErrStopped
	}
	if ctx.Value(eventsKey{}) == nil {
		if err := m.checkTenures(ctx); err != nil {
			return err
		}
	}
	return pass.Refusal(ctx)
}

// notLeader reads as ErrNotLeader, and also matches why the term ended.
type notLeader struct{ cause error }

func (notLeader) Error() string { return pass.ErrNotLeader.Error() }
func (e notLeader) Is(target error) bool {
	return target == pass.ErrNotLeader || errors.Is(e.cause, target)
}
