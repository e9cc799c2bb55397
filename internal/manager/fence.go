package manager

import (
	"context"
	"errors"

	"github.com/evenkeel-dev/evenkeel/internal/kind"
	"github.com/evenkeel-dev/evenkeel/internal/members"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
	"github.com/evenkeel-dev/evenkeel/leader"
)

type (
	// tenureKey carries the tenure in which work began. The process may have lost
	// that Lease and won it again since.
	tenureKey struct{}
	// eventsKey marks the sending of Events under shards. Each was recorded within
	// a tenure, and one queue serves them all.
	eventsKey struct{}
)

// fenced returns the context for the work of a tenure.
func fenced(tenure *members.Tenure) context.Context {
	return context.WithValue(tenure.Context(), tenureKey{}, tenure)
}

// tenureOf returns what the writes of ctx depend on. It may be nil, or over.
func (m *Manager) tenureOf(ctx context.Context) *members.Tenure {
	if tenure, ok := ctx.Value(tenureKey{}).(*members.Tenure); ok {
		return tenure
	}
	return m.lease.Load()
}

// Term returns the term that lets ctx write, or nil.
func (m *Manager) Term(ctx context.Context) *leader.Term {
	if tenure := m.tenureOf(ctx); tenure != nil && tenure.Check() == nil {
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
	if tenure := m.tenureOf(ctx); tenure != nil && ctx.Value(eventsKey{}) == nil {
		return tenure.Context()
	}
	return nil
}

// mayWrite is the fence.
func (m *Manager) mayWrite(ctx context.Context) error {
	if m.stopped.Load() {
		return kind.ErrStopped
	}
	if m.options.Election != nil && (m.group == nil || ctx.Value(eventsKey{}) == nil) {
		tenure := m.tenureOf(ctx)
		if tenure == nil {
			return pass.ErrNotLeader
		} else if err := tenure.Check(); err != nil {
			return notLeader{err}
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
