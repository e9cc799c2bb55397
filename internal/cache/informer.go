package cache

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/idle"
	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// Informer fills a Feed through a client-go reflector.
//
// It stands in for a shared informer, whose store neither takes overlays nor
// tells when its version moves, and whose retries can wait a minute.
type Informer struct {
	Feed       *Feed
	Resource   *api.Resource
	Collection api.Collection
	// Entry takes over each object as it arrives.
	Entry func(object.Object) *Entry
	// Sieve, if set, gives entries in place of objects.
	Sieve api.Sieve
	// Keeps, if set, says whether an entry of an earlier informer still belongs.
	Keeps func(*Entry) bool
	// Listed, if set, is called when a list has gone into the Feed.
	Listed func()
	// Extend, if set, is tried in place of the first list. It returns what Feed.Add did.
	Extend func(context.Context) string
	Health *Health
	Log    logr.Logger

	retries Retries
	// streamed is set while the open watch is one that begins with the list.
	streamed bool

	mu     sync.Mutex
	closed bool
	lists  sync.WaitGroup
}

// Run lists and watches until ctx ends. The resource has been discovered.
func (i *Informer) Run(ctx context.Context) {
	// Failures are reported through Health, once and with a remedy.
	quiet := i.Log.V(4)
	ctx = logr.NewContext(ctx, quiet)
	if i.Extend != nil {
		i.resume(ctx, i.Extend(ctx), quiet)
	}
	reflector := i.reflector(&toolscache.ListWatch{ListWithContextFunc: i.list, WatchFuncWithContext: i.watch}, sink{i}, quiet)
	defer i.close()
	for short, known := 0, true; ctx.Err() == nil; known = false {
		started := time.Now()
		var err error
		if !known { // The CRD may have changed.
			_, err = i.Resource.Discover(ctx)
		}
		if err == nil {
			err = reflector.ListAndWatchWithContext(ctx)
		}
		switch {
		case err != nil:
			i.retries.Wait(ctx, i.Health, err)
		case time.Since(started) < time.Second:
			// A watch that breaks at once must not make us list without pause.
			short++
			idle.Sleep(ctx, refused().Delay(short))
		default:
			short = 0
		}
	}
}

func (i *Informer) reflector(source toolscache.ListerWatcher, store toolscache.ReflectorStore, log logr.Logger) *toolscache.Reflector {
	return toolscache.NewReflectorWithOptions(source, nil, store, toolscache.ReflectorOptions{
		Name: i.Resource.GVK.Kind, TypeDescription: i.Resource.GVK.Kind, Logger: &log,
		// Only a 429 inside a stream gets here. That sleep ignores ctx, so it is short.
		Backoff: &wait.Backoff{Duration: 500 * time.Millisecond, Jitter: 1},
	})
}

// resume watches from a version, if there is one, until a list is needed.
func (i *Informer) resume(ctx context.Context, version string, log logr.Logger) {
	if version == "" {
		return
	}
	source := unstreamed{&toolscache.ListWatch{
		ListWithContextFunc: func(context.Context, metav1.ListOptions) (runtime.Object, error) {
			return &internalversion.List{ListMeta: metav1.ListMeta{ResourceVersion: version}}, nil
		},
		WatchFuncWithContext: i.watch,
	}}
	_ = i.reflector(source, resumed{sink{i}}, log).ListAndWatchWithContext(ctx) // The list that follows reports a failure.
}

// unstreamed keeps a reflector from asking the watch for the list.
type unstreamed struct{ *toolscache.ListWatch }

func (unstreamed) IsWatchListSemanticsUnSupported() bool { return true }

// resumed is the store of a reflector whose list is only a version.
type resumed struct{ sink }

func (resumed) Replace([]any, string) error { return nil }

func (i *Informer) working() {
	i.retries = Retries{}
	i.Health.Working()
}

// list ignores the reflector's options: its version "0" would take any server's
// cache, however old, and it would hold all pages untransformed.
func (i *Informer) list(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	// The reflector lists on a goroutine that it does not wait for.
	i.mu.Lock()
	if i.closed {
		i.mu.Unlock()
		return nil, fmt.Errorf("the informer has stopped: %w", context.Canceled)
	}
	i.lists.Add(1)
	i.mu.Unlock()
	defer i.lists.Done()

	i.streamed = false
	list := &internalversion.List{}
	var err error
	list.ResourceVersion, err = i.Resource.Each(ctx, i.Collection, func(obj object.Object) { list.Items = append(list.Items, i.listed(obj)) })
	return list, err
}

// listed reuses the entry of an object that has not changed, or a relist would
// hold the cache twice.
func (i *Informer) listed(obj object.Object) *Entry {
	s, key := i.Feed.store, object.KeyOf(obj)
	s.mu.RLock()
	e, overlaid := s.get(key), s.overlays[key] != nil
	s.mu.RUnlock()
	if !overlaid && e.Is(obj) && e.Version() == obj.GetResourceVersion() && (i.Keeps == nil || i.Keeps(e)) {
		return e
	}
	return i.Entry(obj)
}

func (i *Informer) close() {
	i.mu.Lock()
	i.closed = true
	i.mu.Unlock()
	i.lists.Wait()
}

// watch sits out an outage itself, because the reflector would do so in
// silence, and deaf to ctx.
func (i *Informer) watch(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
	for {
		w, err := i.Resource.Watch(ctx, i.Collection, opts, i.Sieve)
		if err == nil {
			if i.streamed = opts.SendInitialEvents != nil; !i.streamed {
				i.working()
			}
			return w, nil
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if !resumable(err) {
			return nil, err
		}
		i.retries.Wait(ctx, i.Health, err)
	}
}

// resumable reports whether the same watch is worth trying again. A 500 is not:
// it is how a server on an old etcd refuses a streaming list.
func resumable(err error) bool {
	var status apierrors.APIStatus
	return api.Unavailable(err) && !errors.As(err, &status) || apierrors.IsTooManyRequests(err) || apierrors.IsServiceUnavailable(err)
}
