package manager

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/evenkeel-dev/evenkeel/internal/elect"
	"github.com/evenkeel-dev/evenkeel/internal/loop"
	"github.com/evenkeel-dev/evenkeel/internal/members"
	"github.com/evenkeel-dev/evenkeel/internal/rebalance"
	"github.com/evenkeel-dev/evenkeel/internal/shard"
)

// Group returns the replica's part among the others, or nil without shards.
func (m *Manager) Group() *members.Group { return m.group }

// Rebalancer returns what moves the caches along with the shards, or nil without those.
func (m *Manager) Rebalancer() *rebalance.Rebalancer { return m.rebalancer }

// Sharded reports whether a controller's objects are divided among the replicas.
func (m *Manager) Sharded(c loop.Config) bool {
	return m.options.Layout != nil && !c.Unsharded && !c.EveryReplica && !c.For.Source.IsSingleton()
}

// HeldShards returns the shards whose objects get their passes here, in order.
func (m *Manager) HeldShards() []int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.shards)), func(i int) bool { return m.shards[i].tenure.Check() != nil })
}

// runSharded works on this replica's share until ctx ends, and stops. detached
// outlives ctx.
func (m *Manager) runSharded(ctx, detached context.Context, scope elect.Scope) error {
	var background sync.WaitGroup
	background.Go(func() { m.rebalancer.Run(ctx) })
	background.Go(func() { m.rebalancer.CorrectLabels(ctx, m.anyShard) })
	var everywhere error
	stopped := make(chan struct{})
	background.Go(func() { // Within the same grace period as the shards.
		<-ctx.Done()
		m.options.Log.Info("Stopping")
		everywhere = drain(detached, m.end(&m.everyReplica), m.options.GracePeriod)
		close(stopped)
	})
	m.group.Run(ctx, members.Work{
		Scope: scope,
		Hold: func(halt context.Context, i int, tenure *members.Tenure) error {
			return m.holdShard(ctx, halt, detached, i, tenure)
		},
		Lead: func(halt context.Context, tenure *members.Tenure) error {
			defer m.catchUp(tenure)()
			m.options.Log.Info("Became the leader of what is not sharded")
			m.lead(halt, tenure)
			err := m.handOver(detached, tenure, m.end(&m.leading))
			if ctx.Err() != nil { // What runs on every replica writes in this term too.
				<-stopped
				err = errors.Join(err, everywhere)
			}
			return err
		},
	})
	background.Wait()
	flushed := m.flushEvents(detached)
	m.mu.Lock()
	workers := slices.Clone(m.lingering)
	m.mu.Unlock()
	return errors.Join(stillRunning(workers), flushed)
}

// holdShard gives a shard's objects their passes, from when the caches have caught up
// until halt ends. ctx ends at a stop.
func (m *Manager) holdShard(ctx, halt, detached context.Context, i int, tenure *members.Tenure) error {
	defer m.rebalancer.Lose(i)
	select {
	case <-m.rebalancer.Gain(i):
	case <-halt.Done():
		return context.Cause(detached)
	}
	t := m.newTerm(m.cluster.Fence.Within(tenure), halt)
	t.shard, t.tenure = &shard.ID{Layout: m.options.Layout, Number: i}, tenure
	m.mu.Lock()
	m.shards[i] = t
	t.startControllers(slices.DeleteFunc(slices.Clone(m.controllers), func(c *Controller) bool { return !m.Sharded(c.Config) })...)
	m.mu.Unlock()
	m.options.Log.Info("Took a shard", "shard", i, "term", tenure.Term.Number())

	<-halt.Done()
	m.mu.Lock()
	delete(m.shards, i)
	m.mu.Unlock()
	workers := m.end(&t)
	err := m.handOver(detached, tenure, workers)
	if err != nil && ctx.Err() == nil && tenure.Check() == nil {
		// Its writes are refused, but its outside calls would overlap with the next holder's.
		m.options.Log.Error(err, "Keeping a shard, and giving its objects no passes, until that has returned", "shard", i)
		waiting, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(tenure.Context(), cancel)()
		if await(waiting, workers) {
			err = nil
		}
	}
	if lost := tenure.Check(); lost != nil {
		m.options.Log.Info("Lost a shard, and dropped its passes", "shard", i, "cause", lost.Error())
	} else if err == nil {
		m.options.Log.Info("Gave up a shard", "shard", i)
	}
	return err
}

// handOver ends the work of a tenure. After an error, its Lease must not be released.
func (m *Manager) handOver(detached context.Context, tenure *members.Tenure, workers []worker) error {
	grace := m.options.GracePeriod
	if tenure.Check() != nil {
		grace = 0
	}
	return errors.Join(drain(detached, workers, grace), context.Cause(detached))
}

// anyShard returns a context that may write while one of the held shards lasts, or nil.
func (m *Manager) anyShard() context.Context {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, t := range m.shards {
		if t.tenure.Check() == nil {
			return t.ctx
		}
	}
	return nil
}
