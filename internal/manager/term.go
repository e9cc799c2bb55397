package manager

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/evenkeel-dev/evenkeel/internal/loop"
	"github.com/evenkeel-dev/evenkeel/internal/members"
	"github.com/evenkeel-dev/evenkeel/internal/shard"
)

// term is a stretch of time in which controllers and tasks run: the life of
// the process for those on every replica, and one leadership or one hold of
// a shard for the rest.
// Its fields are guarded by m.mu.
type term struct {
	m *Manager
	// ctx ends only when nothing more may be done, not at a graceful stop.
	ctx context.Context
	// halt ends when no further pass may begin.
	halt    context.Context
	workers []worker
	// firstRoundDone has a channel for each controller, which is closed once every
	// object that it found at its start has had a pass.
	firstRoundDone map[string]chan struct{}
	// These are set for a shard.
	shard  *shard.ID
	tenure *members.Tenure
}

func (m *Manager) newTerm(ctx, halt context.Context) *term {
	return &term{m: m, ctx: ctx, halt: halt, firstRoundDone: map[string]chan struct{}{}}
}

// termsOf returns the present terms in which a controller runs.
func (m *Manager) termsOf(c loop.Config) []*term {
	if m.Sharded(c) {
		return slices.Collect(maps.Values(m.shards))
	} else if t := m.termFor(c.EveryReplica); t != nil {
		return []*term{t}
	}
	return nil
}

func (m *Manager) termFor(everyReplica bool) *term {
	if everyReplica {
		return m.everyReplica
	}
	return m.leading
}

// begin starts the controllers and tasks of one sort. No pass begins once halt
// has ended, and all are cancelled when ctx has.
func (m *Manager) begin(ctx, halt context.Context, everyReplica bool) {
	t := m.newTerm(ctx, halt)
	m.mu.Lock()
	defer m.mu.Unlock()
	if everyReplica {
		m.everyReplica = t
	} else {
		m.leading = t
	}
	t.startControllers(slices.DeleteFunc(slices.Clone(m.controllers), func(c *Controller) bool { return c.Config.EveryReplica != everyReplica || m.Sharded(c.Config) })...)
	for _, c := range m.controllers {
		if c.Config.EveryReplica && !everyReplica {
			t.wakeWhenElected(c)
		}
	}
	for _, task := range m.tasks {
		if task.EveryReplica == everyReplica {
			t.startTask(task)
		}
	}
}

// wakeWhenElected gives every object of a controller that runs on every replica a pass
// that may write, once its cache has caught up.
func (t *term) wakeWhenElected(c *Controller) {
	fresh := c.Config.For.Source.UpToDate()
	if t.m.options.Election == nil {
		return
	}
	t.startWorker(t.halt, worker{controller: c, running: func() []string { return nil }}, func(ctx context.Context) {
		select {
		case <-fresh.Synced():
			for _, l := range c.Loops() {
				l.WakeAll("elected")
			}
		case <-ctx.Done():
		}
	})
}

// startWorker runs f until ctx ends or w is stopped.
func (t *term) startWorker(ctx context.Context, w worker, f func(context.Context)) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	w.done, w.stop, w.cancel, w.abandon = done, cancel, func(error) {}, func(error) {}
	t.workers = append(t.workers, w)
	go func() {
		defer close(done)
		defer cancel()
		f(ctx)
	}()
}

// end takes a term's workers, so that nothing is added to it any more.
func (m *Manager) end(t **term) []worker {
	m.mu.Lock()
	defer m.mu.Unlock()
	ended := *t
	if *t = nil; ended == nil {
		return nil
	}
	for i := range ended.workers {
		ended.workers[i].termEnded = time.Now()
	}
	m.lingering = append(slices.DeleteFunc(m.lingering, worker.ended), ended.workers...)
	return ended.workers
}

func (t *term) startControllers(controllers ...*Controller) {
	for _, c := range controllers {
		t.firstRoundDone[c.Config.Name] = make(chan struct{})
	}
	for _, c := range controllers {
		after := []<-chan struct{}{c.Config.For.Source.Health.Synced()}
		if !c.Config.EveryReplica && t.shard == nil {
			after = append(after, c.Config.For.Source.UpToDate().Synced())
		}
		for _, name := range c.Config.StartAfter {
			for _, in := range []*term{t, t.m.everyReplica} {
				if in != nil && in.firstRoundDone[name] != nil {
					after = append(after, in.firstRoundDone[name])
				}
			}
		}
		t.startController(c, after)
	}
}

func (t *term) startController(c *Controller, after []<-chan struct{}) {
	m, firstRoundDone, done := t.m, t.firstRoundDone[c.Config.Name], make(chan struct{})
	saving, abandon := context.WithCancelCause(t.ctx)
	work, cancel := context.WithCancelCause(saving)
	halt, stop := context.WithCancel(t.halt)
	l := loop.New(c.Config, loop.Host{
		Log: m.options.Log, Events: m.events, Observers: m.passObservers.all, Hooks: m.hooks,
		Shared: c.shared, Shard: t.shard, Term: m.cluster.Fence.Leading, Halt: halt, Work: work, Saving: saving,
	})
	t.workers = append(t.workers, worker{
		controller: c, done: done, stop: stop, cancel: cancel, abandon: abandon,
		running: func() (passes []string) {
			for _, p := range l.Running() {
				passes = append(passes, fmt.Sprintf("controller %s on %s, for %v", l.Name, l.For.Resource.Describe(p.Key), time.Since(p.Since).Round(time.Second)))
			}
			return passes
		},
	})
	select {
	case <-c.removed:
		stop()
	default:
	}
	c.loops.Store(new(append(c.Loops(), l)))
	go func() {
		defer close(done)
		defer abandon(nil)
		defer stop()
		l.Run(after, firstRoundDone)
		m.mu.Lock()
		defer m.mu.Unlock()
		c.loops.Store(new(c.Loops()))
	}()
}

func (t *term) workersOf(c *Controller) []worker {
	return slices.DeleteFunc(slices.Clone(t.workers), func(w worker) bool { return w.controller != c })
}

func (t *term) forget(c *Controller) {
	t.workers = slices.DeleteFunc(t.workers, func(w worker) bool { return w.controller == c })
	delete(t.firstRoundDone, c.Config.Name)
}

// terms returns all present terms.
func (m *Manager) terms() []*term {
	return slices.DeleteFunc(slices.AppendSeq([]*term{m.everyReplica, m.leading}, maps.Values(m.shards)), func(t *term) bool { return t == nil })
}
