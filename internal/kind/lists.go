package kind

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"

	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/shard"
)

// lists tracks a feed's informers. Each has one share, and they run one after
// another, so that the Store hears of all changes in their order.
type lists struct {
	// filled is the share of the last list that has arrived, or nil.
	filled atomic.Pointer[share]
	// addedAt has the version at which a shard was listed apart from the rest, since the last whole list.
	addedAt atomic.Pointer[map[int]string]

	mu sync.Mutex
	// begun counts the informers, and done is the last whose list has arrived.
	begun, done int
	// relisted is the last that has listed its whole share.
	relisted int
	// relistAfter is the last whose list relist has declared out of date.
	relistAfter int
	// mislabelled is the last that has left out an object whose label named a held shard.
	mislabelled int
	// owed are the shards that were gained, and that no informer after owedAfter has listed.
	owed      shard.Set
	owedAfter int
	// running is the share of the present informer, which cancel ends.
	running share
	cancel  context.CancelFunc
	// arrived is closed by the next list.
	arrived chan struct{}
}

// inform keeps a feed filled with the kind's share until ctx ends.
func (k *Kind) inform(ctx context.Context, f *feed, log logr.Logger) {
	var refreshing sync.WaitGroup
	defer refreshing.Wait()
	for ctx.Err() == nil {
		f.mu.Lock()
		f.begun++
		current, cancel := context.WithCancel(ctx)
		number, s, owed := f.begun, k.share(), f.owed
		f.running, f.cancel = s, cancel
		f.mu.Unlock()
		informer := &cache.Informer{
			Partition: f.cache, Resource: k.Resource, Collection: k.collectionOf(f.namespace, s), Health: f.health, Log: log,
			Entry: func(obj object.Object) *cache.Entry {
				e := k.watchedIn(s, obj)
				if e.OtherShard && e.Shard != "" {
					k.leftOut(f, number, e)
				}
				return e
			},
			RunsUserCode: func() bool { return k.Options.Transform != nil || k.Store.HasIndexes() },
			Listed: func() {
				// Before the waiting reads go on, since what they fetch is fresh.
				if kept := k.Store.FullObjectKeys(f.namespace); len(kept) > 0 {
					refreshing.Go(func() { k.refreshWhole(ctx, kept) })
				}
				k.listed(f, number, s, true)
			},
			Restored: k.wentBack,
		}
		informer.DecodeFilter = sieve{k, s, informer.Listing}
		informer.Extend = func(ctx context.Context) string {
			version := k.extend(ctx, f, informer, s, owed)
			if version != "" {
				k.listed(f, number, s, false)
			}
			return version
		}
		informer.Run(current)
		cancel()
	}
}

func (k *Kind) collectionOf(namespace string, s share) api.Collection {
	c := k.collection(namespace)
	if !s.whole() {
		c.Labels = strings.Trim(c.Labels+","+k.set.Layout.Selector(s.label, s.held), ",")
	}
	return c
}

func (k *Kind) listed(f *feed, number int, s share, whole bool) {
	f.mu.Lock()
	if number > f.owedAfter {
		f.owed = shard.Set{}
	}
	if f.done = number; whole {
		f.relisted = number
		f.addedAt.Store(nil)
	}
	f.filled.Store(&s)
	if f.arrived != nil {
		close(f.arrived)
		f.arrived = nil
	}
	f.mu.Unlock()
	if number > 1 {
		k.Store.WakeUnready()
	}
}

// restart ends the present informer, so that one with a new share follows.
func (l *lists) restart() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cancel != nil {
		l.cancel()
	}
}

// relist has the feed list all of its share again.
func (l *lists) relist() {
	l.mu.Lock()
	l.relistAfter = l.begun
	l.mu.Unlock()
	l.restart()
}

// relisting reports whether the list that relist asked for has yet to arrive.
func (l *lists) relisting() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.relistAfter > 0 && l.relisted <= l.relistAfter
}

// goal says which list makes a census needless.
type goal struct {
	// after is the last informer whose list is too early.
	after int
	// gainsOnly is set if a list of the gained shards will do.
	gainsOnly bool
}

// present is the goal of having all that the server has now.
func (l *lists) present() goal {
	l.mu.Lock()
	defer l.mu.Unlock()
	return goal{after: l.begun}
}

// owe returns the goal of having all that the server has now of the given shards.
func (l *lists) owe(gained shard.Set) goal {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.owed = l.owed.Plus(gained)
	l.owedAfter = l.begun
	return goal{after: l.begun, gainsOnly: true}
}

func (l *lists) reached(g goal) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.relisted > g.after || g.gainsOnly && l.done > g.after
}

// state returns the numbers of the present informer and of the last that has
// listed, and a channel that the next list closes.
func (l *lists) state() (begun, done int, next <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.arrived == nil {
		l.arrived = make(chan struct{})
	}
	return l.begun, l.done, l.arrived
}

// holds reports whether the feed has a good share, and is not about to get
// another. Before a first list it does, since reads wait for that themselves.
func (l *lists) holds(good func(share) bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	filled := l.filled.Load()
	return filled == nil || good(*filled) && good(l.running)
}

// awaitList waits until the feed holds a good share, but not through a failure.
func (f *feed) awaitList(ctx context.Context, good func(share) bool) error {
	return f.await(ctx, func() bool { return f.holds(good) })
}

// await waits for the list that makes done true, but not through a failure.
func (f *feed) await(ctx context.Context, done func() bool) error {
	for !done() {
		_, _, next := f.state()
		if done() {
			break
		}
		if _, problem := f.health.Problem(); problem != nil {
			return problem
		}
		select {
		case <-next:
		case <-f.stopped:
			return nil
		case <-time.After(time.Second):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}
