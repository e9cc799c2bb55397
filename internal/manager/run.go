package manager

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// flushTime bounds the sending of Events at a stop.
const flushTime = 3 * time.Second

// Run runs the Manager until ctx ends.
func (m *Manager) Run(ctx context.Context) error {
	m.mu.Lock()
	ran, mistakes := m.ran, errors.Join(m.mistakes...)
	m.ran = true
	m.mu.Unlock()
	if ran {
		return errors.New("a Manager runs only once; make a new one")
	}
	if mistakes != nil {
		m.started(mistakes)
		return mistakes
	}

	defer m.client.Close()
	defer m.kinds.Start(ctx)()
	defer m.events.Start(ctx)(flushTime)
	if err := m.awaitCaches(ctx); err != nil {
		m.started(err)
		if ctx.Err() != nil {
			return nil //nolint:nilerr // A stop during the start-up is a clean stop.
		}
		return err
	}
	term := m.beginTerm(ctx)
	m.started(nil)
	m.options.Log.Info("Started", "controllers", len(m.Controllers()))
	<-ctx.Done()
	m.options.Log.Info("Stopping")
	return m.endTerm(term)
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

func (m *Manager) awaitCaches(ctx context.Context) error {
	deadline := time.NewTimer(m.options.StartupTimeout)
	defer deadline.Stop()
	kinds := m.kinds.All()
	for _, k := range kinds {
		select {
		case <-k.Health.Synced():
			continue
		case <-ctx.Done():
			return fmt.Errorf("the Manager was stopped while it started: %w", context.Cause(ctx))
		case <-deadline.C:
		}
		var problems []string
		for _, k := range kinds {
			if _, err := k.Health.Problem(); err != nil {
				problems = append(problems, err.Error())
			} else if !k.Health.IsSynced() {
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
