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
)

// lists tracks a feed's informers. Each has one share, and they run one after
// another, so that the Store hears of all changes in their order.
type lists struct {
	// filled is the share of the last list that has arrived, or nil.
	filled atomic.Pointer[share]

	mu sync.Mutex
	// begun counts the informers, and done is the last whose list has arrived.
	begun, done int
	// running is the share of the present informer, which cancel ends.
	running share
	cancel  context.CancelFunc
	// arrived is closed by the next list.
	arrived chan struct{}
}

// inform keeps a feed filled with the kind's share until ctx ends.
func (k *Kind) inform(ctx context.Context, f *feed, log logr.Logger) {
	for ctx.Err() == nil {
		f.mu.Lock()
		f.begun++
		current, cancel := context.WithCancel(ctx)
		number, s := f.begun, k.share()
		f.running, f.cancel = s, cancel
		f.mu.Unlock()
		informer := &cache.Informer{
			Feed: f.cache, Resource: k.Resource, Collection: k.collectionOf(f.namespace, s), Health: f.health, Log: log,
			Entry:  func(obj object.Object) *cache.Entry { return k.watchedIn(s, obj) },
			Keeps:  func(e *cache.Entry) bool { return !k.foreign(s, e) },
			Listed: func() { k.listed(f, number, s) },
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

func (k *Kind) listed(f *feed, number int, s share) {
	f.mu.Lock()
	f.done = number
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

func (l *lists) listsBegun() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.begun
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
	for !f.holds(good) {
		_, _, next := f.state()
		if f.holds(good) {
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
