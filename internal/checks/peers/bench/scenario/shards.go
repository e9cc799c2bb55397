package scenario

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/evenkeel-dev/evenkeel/internal/checks/peers/bench/child"
	"github.com/evenkeel-dev/evenkeel/internal/checks/peers/bench/load"
	"github.com/evenkeel-dev/evenkeel/internal/checks/peers/bench/results"
)

const shardCount = 16

// alone has plain leader election, so that what sharding itself costs counts against it.
func (r *run) alone() {
	p := r.candidate()
	r.until("the leader", quiet, func() bool { return p.Ready(r.ctx) && r.total(p, "leader_election_master_status") == 1 })
	r.record("shards", "one", foos(r.Foos), r.share("shards-one", p))
}

func (r *run) sharded() {
	leases := r.client.WatchLeases(r.ctx)
	var replicas []*child.Process
	for range 4 {
		replicas = append(replicas, r.candidate(fmt.Sprint("--shards=", shardCount)))
	}
	r.balance(replicas)
	r.record("shards", "four", foos(r.Foos), r.share("shards-four", replicas...))
	r.record("shards", "four", foos(r.Foos), r.leave(replicas[3], leases))
	r.balance(replicas[:3])
	r.record("shards", "four", foos(r.Foos), r.crash(replicas[2]))
}

func (r *run) held(p *child.Process) (shards []int) {
	values := r.metric(p, "evenkeel_shard_held")
	for shard := range shardCount {
		if values[fmt.Sprintf(`{name="foo-controller",shard="%d"}`, shard)] == 1 {
			shards = append(shards, shard)
		}
	}
	return shards
}

func (r *run) balance(replicas []*child.Process) {
	r.until("the shards to be divided evenly", quiet, func() bool {
		var counts []int
		total := 0
		for _, p := range replicas {
			if !p.Ready(r.ctx) {
				return false
			}
			n := len(r.held(p))
			counts, total = append(counts, n), total+n
		}
		return total == shardCount && slices.Max(counts)-slices.Min(counts) <= 1
	})
}

// share creates the Foos, and measures each replica and the one that needs most.
func (r *run) share(name string, replicas ...*child.Process) results.Figures {
	var empty []float64
	for _, p := range replicas {
		empty = append(empty, r.liveHeap(p))
	}
	figures := r.work(name, r.foos.Create, replicas...)
	for i, p := range replicas {
		figures.Add("heap", r.liveHeap(p)-empty[i])
		figures.Add("cached", r.total(p, "evenkeel_cache_objects"))
	}
	figures.Add("most-cpu", slices.Max(figures["cpu"]))
	figures.Add("most-heap", slices.Max(figures["heap"]))
	return figures
}

// leave stops p cleanly. It edits a Foo of each of p's shards once p has let go
// of that shard, so that only the next holder can act on it.
func (r *run) leave(p *child.Process, leases *load.Watch) results.Figures {
	lease := func(shard int) string { return fmt.Sprint("foo-controller-shard-", shard) }
	shards := r.held(p)
	fooOf := map[string]int{}
	for i := range r.Foos {
		fooOf[r.foos.State(load.Name(i)).Shard] = i
	}
	foo := func(shard int) (int, bool) {
		i, found := fooOf[fmt.Sprintf("%d-of-%d", shard, shardCount)]
		return i, found
	}
	if !slices.ContainsFunc(shards, func(shard int) bool { _, found := foo(shard); return found }) {
		r.fail(errors.New("no Foo is in the shards of the replica that is to stop; use more Foos"))
		return nil
	}
	holder, start := leases.State(lease(shards[0])).Holder, time.Now()
	p.Signal(syscall.SIGTERM)
	for _, shard := range shards {
		_, err := leases.Await(r.ctx, lease(shard), func(s load.State) bool { return s.Holder != holder })
		if i, found := foo(shard); r.ok(err) && found {
			r.ok(r.foos.Edit(r.ctx, i))
		}
	}
	var moved time.Duration
	for _, shard := range shards {
		at, err := leases.Await(r.ctx, lease(shard), func(s load.State) bool { return s.Holder != holder && s.Holder != "" })
		r.ok(err)
		moved = max(moved, at.Sub(start))
	}
	acted := r.converge().Sub(start)
	p.Wait(r.ctx)
	r.verify()
	return results.Figures{"stop-moved": {moved.Seconds()}, "stop-acted": {acted.Seconds()}}
}

// crash kills p halfway through a stream of edits, deletions and new Foos.
func (r *run) crash(p *child.Process) results.Figures {
	n := max(1, min(r.Foos/2, 1000))
	var killed time.Time
	r.each(n, func(ctx context.Context, i int) error {
		if i == n/2 {
			killed = time.Now()
			p.Kill()
		}
		return errors.Join(r.foos.Edit(ctx, i), r.foos.Delete(ctx, r.Foos-1-i), r.foos.Create(ctx, r.Foos+i))
	})
	converged := r.converge().Sub(killed)
	lost, err := r.foos.Wrong(r.ctx)
	r.ok(err)
	return results.Figures{"kill-converged": {converged.Seconds()}, "kill-lost": {float64(lost)}}
}
