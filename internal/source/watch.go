package source

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"

	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// watch fills the Store's partition for one namespace, or for the cluster.
type watch struct {
	source    *Source
	namespace string
	log       logr.Logger
	health    *cache.Health
	// partition is nil for an uncached kind.
	partition *cache.Partition
	stop      context.CancelFunc
	stopped   <-chan struct{}
	informers informers
	// behind is set while a new leader, or a shard's new holder, cannot catch up with it.
	behind atomic.Pointer[error]
}

// run runs one informer after another until ctx ends. A new one starts whenever the
// selection of shards changes, or a relist is asked for.
func (w *watch) run(ctx context.Context) {
	s := w.source
	var refetching sync.WaitGroup
	defer refetching.Wait()
	for ctx.Err() == nil {
		current, cancel := context.WithCancel(ctx)
		number, shards, owed := w.informers.begin(s.Shards.wanted, cancel)
		listed := func(whole bool) {
			if w.informers.listed(number, shards, whole); number > 1 {
				s.Store.WakeUnready()
			}
		}
		informer := &cache.Informer{
			Partition: w.partition, Resource: s.Resource, Collection: w.collection(shards), Health: w.health, Log: w.log,
			Entry:        func(obj object.Object) *cache.Entry { return w.entry(number, shards, obj) },
			RunsUserCode: func() bool { return s.Options.Transform != nil || s.Store.HasIndexes() },
			Listed: func() {
				// Before the waiting reads go on, since what they fetch needs no refetch.
				if kept := s.Store.FullObjectKeys(w.namespace); len(kept) > 0 {
					refetching.Go(func() { s.refetchFull(ctx, kept) })
				}
				listed(true)
			},
			Restored: func() {
				s.log.Info("The server's resourceVersion went back, as after a restore of etcd; the cache was listed again")
				s.restores.Add(1)
			},
		}
		informer.DecodeFilter = decodeFilter{s, shards, informer.Listing}
		informer.Extend = func(ctx context.Context) string {
			resourceVersion := w.listGained(ctx, informer, shards, owed)
			if resourceVersion != "" {
				listed(false)
			}
			return resourceVersion
		}
		informer.Run(current)
		cancel()
	}
}

func (w *watch) collection(shards selection) api.Collection {
	c := w.source.collection(w.namespace)
	if !shards.all() {
		c.Labels = and(c.Labels, w.source.set.Layout.Selector(shards.label, shards.held))
	}
	return c
}

// entry returns the form to store of an object that the numbered informer has received.
func (w *watch) entry(informer int, shards selection, obj object.Object) *cache.Entry {
	s := w.source
	e := s.entries.wrap(obj)
	if s.Shards.inspect(e); !s.Shards.excludes(shards, e) {
		return s.mode.fromWatch(e)
	}
	// Its label names one of our shards by mistake, so a list of its own shard would miss it.
	if _, labelled := s.set.Layout.Index(e.Shard); labelled {
		w.informers.sawMislabelled(informer)
	}
	return otherShardEntry(e.Key(), e.ResourceVersion())
}

// awaitList waits for the list that makes done true, but not through a failure.
func (w *watch) awaitList(ctx context.Context, done func() bool) error {
	for !done() {
		_, _, next := w.informers.progress()
		if done() {
			break
		}
		if _, problem := w.health.Problem(); problem != nil {
			return problem
		}
		select {
		case <-next:
		case <-w.stopped:
			return nil
		case <-time.After(time.Second):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}
