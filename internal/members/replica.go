package members

import (
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/evenkeel-dev/evenkeel/internal/idle"
	"github.com/evenkeel-dev/evenkeel/internal/shard"
	"github.com/evenkeel-dev/evenkeel/leader"
)

// replica campaigns for this replica's share of the shards during one session.
type replica struct {
	*Group
	lease, id string
	work      Work
}

// campaign is a running elector.
type campaign struct {
	stop context.CancelFunc
	done chan struct{}
	err  error
}

func (c *campaign) ended() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

// replicaOf strips the suffix that an elector adds to a replica's identity.
func replicaOf(holder string) string { return holder[:max(strings.LastIndexByte(holder, '_'), 0)] }

func (g *Group) holders(seen map[string]observation) []string {
	holders := make([]string, g.layout.Count)
	for i := range holders {
		holders[i] = replicaOf(seen[g.shardLease(i)].holder)
	}
	return holders
}

// replicas returns those of this layout that want shards.
func (g *Group) replicas(seen map[string]observation, dropSilent bool) (ids []string) {
	for name, s := range seen {
		if strings.HasPrefix(name, g.replicaPrefix()) && s.holder != "" && !s.leaving && (!dropSilent || !s.silentFor(s.duration)) {
			ids = append(ids, s.holder)
		}
	}
	slices.Sort(ids)
	return ids
}

// serve holds this replica's share of the shards until halt ends.
func (r *replica) serve(halt context.Context, within *Tenure) error {
	var running sync.WaitGroup
	campaigns := map[string]*campaign{}
	run := func(lease string, work func(context.Context, *Tenure) error) {
		if campaigns[lease] != nil {
			return
		}
		ctx, stop := context.WithCancel(halt)
		c := &campaign{stop: stop, done: make(chan struct{})}
		campaigns[lease] = c
		running.Go(func() {
			defer idle.Wake(r.leases.changed)
			defer close(c.done)
			defer stop()
			c.err = r.elector(lease, r.id, false).Run(ctx, func(halt context.Context, term *leader.Term) error { return work(halt, within.nest(term)) })
		})
	}

	for began := time.Now(); halt.Err() == nil; {
		seen := r.leases.snapshot()
		own := seen[r.lease]
		maps.DeleteFunc(campaigns, func(lease string, c *campaign) bool {
			ended := c.ended() && halt.Err() == nil
			if ended && c.err != nil {
				r.log.Error(c.err, "Work has outlived its Lease; its writes are refused", "lease", lease)
			}
			return ended
		})
		run(r.leaderLease(), r.work.Lead)
		for i, holder := range r.plan(seen, time.Since(began)) {
			if lease := r.shardLease(i); holder == r.id {
				r.freeIfExpired(halt, seen[lease])
				run(lease, func(halt context.Context, t *Tenure) error { return r.work.Hold(halt, i, t) })
			} else if c := campaigns[lease]; c != nil {
				c.stop()
			}
		}
		r.deleteDeadReplicas(halt, seen)
		idle.Await(halt, max(own.duration/30, 50*time.Millisecond), r.leases.changed)
	}

	// Marked as leaving, we let others take each shard as it is released, and not after the slowest.
	if within.Check() == nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(halt), leaveTime)
		_ = r.leases.markLeaving(ctx, r.lease) // They also notice when the Lease is deleted.
		cancel()
	}
	running.Wait()
	var errs []error
	for _, c := range campaigns {
		errs = append(errs, c.err)
	}
	return errors.Join(errs...)
}

// plan returns who should hold each shard.
func (r *replica) plan(seen map[string]observation, serving time.Duration) []string {
	own, holders := seen[r.lease], r.holders(seen)
	replicas := r.replicas(seen, r.watchIsAlive(seen))
	// Wait briefly for other replicas, or those that start together would each first list every shard.
	if own.holder != r.id || len(replicas) == 1 && serving < own.duration/15 {
		return holders
	}
	return shard.Assign(holders, replicas)
}

// watchIsAlive reports whether the watch still delivers this replica's own renewals. If
// not, the missing renewals of others mean nothing.
func (r *replica) watchIsAlive(seen map[string]observation) bool {
	own := seen[r.lease]
	return !own.silentFor(own.duration * 2 / 3)
}

// freeIfExpired clears the holder of a Lease that this replica has seen expire, so that a new elector need
// not wait again. A resourceVersion precondition protects a renewal that comes in between.
func (r *replica) freeIfExpired(ctx context.Context, s observation) {
	if s.holder != "" && s.duration > 0 && s.silentFor(s.duration) && r.leases.unchanged(ctx, s) {
		_ = r.leases.vacate(ctx, s.name, s.resourceVersion) // Otherwise the elector waits.
	}
}

var replicaLease = regexp.MustCompile(`^-\d+(ns)?-replica-[a-z0-9]{10}$`)

// deleteDeadReplicas deletes the Leases of dead replicas, of any layout.
func (r *replica) deleteDeadReplicas(ctx context.Context, seen map[string]observation) {
	if !r.watchIsAlive(seen) {
		return
	}
	for name, s := range seen {
		if s.silentFor(max(s.duration, seen[r.lease].duration)) && replicaLease.MatchString(strings.TrimPrefix(name, r.layout.Name)) && r.leases.unchanged(ctx, s) {
			_ = r.leases.delete(ctx, name, &s.resourceVersion) // The next round tries again.
		}
	}
}
