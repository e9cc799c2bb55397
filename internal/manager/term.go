package manager

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/evenkeel-dev/evenkeel/internal/loop"
)

// returnTime is how long a cancelled pass has to return and save its status.
const returnTime = 2 * time.Second

var errGraceOver = errors.New("the Manager is stopping, and its grace period is over")

// term is a stretch of time in which controllers run.
type term struct {
	host                   loop.Host
	work, saving           context.Context
	cancelWork, stopSaving context.CancelCauseFunc
	ending                 chan struct{}
	starting               sync.WaitGroup
}

// beginTerm starts the controllers. Passes keep ctx's values but not its end,
// so that a stop lets them finish.
func (m *Manager) beginTerm(ctx context.Context) *term {
	t := &term{host: loop.Host{Log: m.options.Log, Events: m.events, Observers: m.currentObservers, Hooks: m.hooks}, ending: make(chan struct{})}
	t.saving, t.stopSaving = context.WithCancelCause(context.WithoutCancel(ctx))
	t.work, t.cancelWork = context.WithCancelCause(t.saving)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.term = t
	for _, c := range m.controllers {
		t.start(c)
	}
	return t
}

func (t *term) start(c *Controller) {
	begin := func() { loop.Start(t.work, t.saving, c.Config, t.host, c.loop.Store) }
	health := c.Config.For.Health
	if health.IsSynced() {
		begin()
		return
	}
	t.starting.Go(func() {
		select {
		case <-health.Synced():
			begin()
		case <-t.ending:
		}
	})
}

// endTerm lets running passes finish within the grace period. Its error names
// those that then ignore their context.
func (m *Manager) endTerm(t *term) error {
	m.mu.Lock()
	m.term = nil
	m.mu.Unlock()
	close(t.ending)
	t.starting.Wait()
	defer t.stopSaving(errGraceOver)

	var loops []*loop.Loop
	for _, c := range m.Controllers() {
		if l := c.Loop(); l != nil {
			l.Stop()
			loops = append(loops, l)
		}
	}
	if allDone(loops, m.options.GracePeriod) {
		return nil
	}
	t.cancelWork(errGraceOver)
	if allDone(loops, returnTime) {
		return nil
	}
	// A pass that has returned may still be saving, to a server that does not answer.
	t.stopSaving(errGraceOver)
	if allDone(loops, returnTime/4) {
		return nil
	}
	var stuck []string
	for _, l := range loops {
		for _, pass := range l.Running() {
			stuck = append(stuck, fmt.Sprintf("controller %s on %s, for %v", l.Name, l.For.Resource.Describe(pass.Key), time.Since(pass.Since).Round(time.Second)))
		}
	}
	if len(stuck) == 0 {
		return nil
	}
	return fmt.Errorf("stopped with passes still running (%s): they ignore their context, so pass it to every call that can block", strings.Join(stuck, "; "))
}

func allDone(loops []*loop.Loop, within time.Duration) bool {
	limit := time.NewTimer(within)
	defer limit.Stop()
	for _, l := range loops {
		select {
		case <-l.Done():
		case <-limit.C:
			return false
		}
	}
	return true
}
