package manager

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/evenkeel-dev/evenkeel/internal/cluster"
	"github.com/evenkeel-dev/evenkeel/internal/elect"
	"github.com/evenkeel-dev/evenkeel/internal/members"
	"github.com/evenkeel-dev/evenkeel/internal/source"
	"github.com/evenkeel-dev/evenkeel/leader"
)

// flushTime bounds the sending of Events at a stop.
const flushTime = 3 * time.Second

// ErrKilled stops the Manager as a crash would, if it is the cause of Run's context:
// with no grace period, no last Events and no release of the lease.
var ErrKilled = errors.New("the process was killed")

// Run runs the Manager until ctx ends.
func (m *Manager) Run(ctx context.Context) error {
	m.mu.Lock()
	ran, setupErrors := m.ran, m.checkSetup()
	m.ran = true
	m.mu.Unlock()
	if ran {
		return errors.New("a Manager runs only once; make a new one")
	}
	if setupErrors != nil {
		m.started(setupErrors)
		return setupErrors
	}

	// Controllers that are added later come and go, and so are no part of it.
	scope := elect.Scope{Namespaces: m.options.Namespaces, Controllers: m.enabledNames()}
	defer m.cluster.Client.Close()
	defer m.cluster.Fence.Close()
	defer m.cluster.Sources.Start(ctx)()
	if m.group != nil {
		defer m.events.Start(cluster.AnyTerm(ctx))()
	} else {
		defer m.events.Start(ctx)()
	}
	if err := m.awaitStart(ctx); err != nil {
		m.started(err)
		if ctx.Err() != nil {
			return nil // A stop during the start-up is a clean stop.
		}
		return err
	}

	// Work keeps ctx's values but not its end, so that a stop lets it finish.
	detached, kill := context.WithCancelCause(context.WithoutCancel(ctx))
	defer kill(nil)
	defer context.AfterFunc(ctx, func() {
		if errors.Is(context.Cause(ctx), ErrKilled) {
			kill(ErrKilled)
		}
	})()
	m.begin(detached, ctx, true)
	if m.options.Election == nil {
		m.begin(detached, ctx, false)
	}
	m.started(nil)
	m.options.Log.Info("Started", "controllers", strings.Join(m.enabledNames(), ","))
	switch {
	case m.group != nil:
		return m.runSharded(ctx, detached, scope)
	case m.elector != nil:
		(*elect.Elector)(m.elector).Announce(scope, m.options.Election.Logger)
		return m.runElected(ctx, detached)
	}
	<-ctx.Done()
	return m.stopWork(detached)
}

// runElected works whenever this replica leads, until ctx ends, and stops.
func (m *Manager) runElected(ctx, detached context.Context) error {
	var stopped bool
	err := m.elector.Run(ctx, func(halt context.Context, lease *leader.Term) error {
		tenure := members.Alone(lease)
		defer m.catchUp(tenure)()
		m.lead(halt, tenure)
		if ctx.Err() == nil {
			m.dropTerm(ctx)
		}
		if stopped = ctx.Err() != nil; stopped {
			err := m.stopWork(detached)
			if err == nil && !m.cluster.Bypassed() {
				(*elect.Term)(lease).SetHandover(m.cluster.Sources.Handover(detached).String())
			}
			return err // An error keeps the lease from being released.
		}
		return nil
	})
	if stopped {
		return err
	}
	return errors.Join(err, m.stopWork(detached))
}

// catchUp brings the caches up to date for a new leader. It outlasts a halt: a
// pass that a stop lets finish must not get a stale cache.
func (m *Manager) catchUp(tenure *members.Tenure) (stop func()) {
	ctx, cancel := context.WithCancel(tenure.Context())
	wait := m.cluster.Sources.CatchUp(ctx, source.ParseHandover((*elect.Term)(tenure.Term).Handover()))
	return func() {
		cancel()
		wait()
	}
}

// lead starts the leader's work, and returns when halt has ended.
func (m *Manager) lead(halt context.Context, tenure *members.Tenure) {
	m.cluster.Fence.Lead(tenure)
	m.begin(m.cluster.Fence.Within(tenure), halt, false)
	<-halt.Done()
}

// dropTerm ends the work of a term that was lost.
func (m *Manager) dropTerm(ctx context.Context) {
	m.options.Log.Info("Dropped all passes with the lease, and will campaign again")
	workers := m.end(&m.leading)
	if err := drain(ctx, workers, 0); err != nil {
		m.options.Log.Error(err, "Work has outlived the lease; its writes are refused")
		// A candidate that is stopped frees a Lease that still has its name. Let it expire first.
		expired, cancel := context.WithTimeout(ctx, cmp.Or(m.options.Election.LeaseDuration, elect.DefaultLeaseDuration))
		defer cancel()
		await(expired, workers)
	}
	m.events.Discard()
}

// stopWork ends all controllers and tasks, and sends their last Events.
func (m *Manager) stopWork(ctx context.Context) error {
	m.options.Log.Info("Stopping")
	m.end(&m.leading)
	m.end(&m.everyReplica)
	m.mu.Lock()
	workers := slices.Clone(m.lingering)
	m.mu.Unlock()
	return errors.Join(drain(ctx, workers, m.options.GracePeriod), m.flushEvents(ctx))
}

// flushEvents returns ErrKilled if there is no time for that.
func (m *Manager) flushEvents(detached context.Context) error {
	if detached.Err() == nil {
		m.events.Flush(flushTime)
	}
	return context.Cause(detached)
}

func (m *Manager) started(err error) {
	m.startErr = err
	close(m.synced)
}

// WaitForSync waits until the start-up has ended, and returns its error.
func (m *Manager) WaitForSync(ctx context.Context) error {
	select {
	case <-m.synced:
		return m.startErr
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// awaitStart names all that is in the way, so that one restart is enough.
func (m *Manager) awaitStart(ctx context.Context) error {
	deadline := time.Now().Add(m.options.StartupTimeout)
	lease := m.awaitPermission(ctx, deadline)
	return errors.Join(m.awaitCaches(ctx, deadline), lease)
}

func stoppedWhileStarting(ctx context.Context) error {
	return fmt.Errorf("the Manager was stopped while it started: %w", context.Cause(ctx))
}

func (m *Manager) awaitCaches(ctx context.Context, until time.Time) error {
	deadline := time.NewTimer(time.Until(until))
	defer deadline.Stop()
	kinds := m.cluster.Sources.All()
	for _, k := range kinds {
		ready := k.Health.Synced()
		if k.Options.Optional {
			ready = k.Health.Attempted()
		}
		select {
		case <-ready:
			continue
		case <-k.Released():
			continue
		case <-ctx.Done():
			return stoppedWhileStarting(ctx)
		case <-deadline.C:
		}
		var problems []string
		for _, k := range m.cluster.Sources.All() {
			if _, err := k.Health.Problem(); k.Options.Optional || k.Health.IsSynced() {
				continue
			} else if err != nil {
				problems = append(problems, err.Error())
			} else {
				problems = append(problems, fmt.Sprintf("cannot list kind %s in that time; on a large cluster, raise Options.StartupTimeout", k.Resource.GVK.Kind))
			}
		}
		if len(problems) > 0 {
			return fmt.Errorf("gave up starting after %v: %s", m.options.StartupTimeout, strings.Join(slices.Compact(problems), "; also "))
		}
		break
	}
	return nil
}
