// Package rebalance moves a replica's caches along as it gains and loses shards, and
// keeps the shard labels of objects correct. Package members decides who holds which.
package rebalance

import (
	"context"
	"sync"
	"time"

	"github.com/evenkeel-dev/evenkeel/internal/cluster"
	"github.com/evenkeel-dev/evenkeel/internal/idle"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/shard"
	"github.com/evenkeel-dev/evenkeel/internal/source"
	"github.com/evenkeel-dev/evenkeel/queue"
)

// Shards come and go in batches, and each change of a cache's selector costs a list.
// A loss only frees memory, so it can wait longer.
const (
	gainDelay = 30 * time.Millisecond
	lossDelay = time.Second
)

// Rebalancer follows the shards that one replica holds.
type Rebalancer struct {
	cluster     *cluster.Cluster
	changed     chan struct{}
	mislabelled *queue.Queue[mislabelled]

	mu   sync.Mutex
	held shard.Set
	// gained are the shards of the Gains that the caches have not been told of. caughtUp
	// is closed once the caches have those, and is nil while there are none.
	gained   shard.Set
	caughtUp chan struct{}
}

// New makes c's caches follow a layout. It must be called before the first is declared.
func New(c *cluster.Cluster, layout *shard.Layout) *Rebalancer {
	r := &Rebalancer{cluster: c, changed: make(chan struct{}, 1), mislabelled: queue.New(queue.Options[mislabelled]{})}
	c.Sources.Layout = layout
	c.Sources.Mislabelled = func(s *source.Source, key object.Key) { r.mislabelled.AddRateLimited(mislabelled{s, key}) }
	return r
}

// Gain adds a shard. The channel is closed once every cache has all that the
// server has of it now, so that nothing that the last holder wrote is missed.
func (r *Rebalancer) Gain(number int) <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.held, r.gained = r.held.With(number, true), r.gained.With(number, true); r.caughtUp == nil {
		r.caughtUp = make(chan struct{})
	}
	idle.Wake(r.changed)
	return r.caughtUp
}

// Lose takes a shard away, whose passes have ended.
func (r *Rebalancer) Lose(number int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.held = r.held.With(number, false)
	idle.Wake(r.changed)
}

// Run carries out Gain and Lose until ctx ends.
func (r *Rebalancer) Run(ctx context.Context) {
	for r.awaitBatch(ctx) {
		r.mu.Lock()
		held, gained, caughtUp := r.held, r.gained, r.caughtUp
		r.gained, r.caughtUp = shard.Set{}, nil
		r.mu.Unlock()
		if r.cluster.Sources.Hold(ctx, held, gained); caughtUp != nil && ctx.Err() == nil {
			close(caughtUp)
		}
	}
}

// awaitBatch returns true when there are changes, and no more have come for a moment.
func (r *Rebalancer) awaitBatch(ctx context.Context) bool {
	var due <-chan time.Time
	for {
		select {
		case <-r.changed:
		case <-due:
			return true
		case <-ctx.Done():
			return false
		}
		r.mu.Lock()
		gaining := r.caughtUp != nil
		r.mu.Unlock()
		if due = time.After(lossDelay); gaining {
			due = time.After(gainDelay)
		}
	}
}
