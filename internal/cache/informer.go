package cache

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/idle"
	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// Informer fills a Feed through a client-go reflector.
//
// It stands in for a shared informer, whose store neither takes overlays nor
// tells when its version moves, and whose retries can wait a minute.
type Informer struct {
	Partition  *Partition
	Resource   *api.Resource
	Collection api.Collection
	// Entry takes over each object as it arrives.
	Entry func(object.Object) *Entry
	// RunsUserCode reports whether Entry does.
	RunsUserCode func() bool
	// DecodeFilter gives entries in place of objects.
	DecodeFilter api.DecodeFilter
	// Listed is called when a list has gone into the Feed.
	Listed func()
	// Restored is called when a list has come from a server whose resourceVersion went back.
	Restored func()
	// Extend, if set, is tried in place of the first list. It returns what Feed.Add did.
	Extend func(context.Context) string
	Health *Health
	Log    logr.Logger

	retries Retries
	// streamed is set while the open watch is one that begins with the list.
	streamed bool
	// listing is set from the start of a list until it is in the Feed.
	listing atomic.Bool
	// stalled is set once the user's code has been reported as a failure.
	stalled bool
	last    lastWatch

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
		if ctx.Err() == nil {
			i.Partition.interrupt()
		}
		switch {
		case err != nil && !errors.Is(err, errRelist):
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
	i.retries, i.stalled = Retries{}, false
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
	i.beginList()
	list := &internalversion.List{}
	var err error
	list.ResourceVersion, err = i.Resource.Each(ctx, i.Collection, func(obj object.Object) { list.Items = append(list.Items, i.listed(obj)) })
	return list, err
}

func (i *Informer) beginList() {
	i.last = lastWatch{}
	i.listing.Store(true)
	i.Partition.beginList()
}

// Listing reports whether the objects that arrive are those of a list.
func (i *Informer) Listing() bool { return i.listing.Load() }

func (i *Informer) listed(obj object.Object) *Entry { return i.Partition.store.reuse(i.entry(obj)) }

func (i *Informer) close() {
	i.mu.Lock()
	i.closed = true
	i.mu.Unlock()
	i.lists.Wait()
}

// watch sits out an outage itself, because the reflector would do so in
// silence, and deaf to ctx.
func (i *Informer) watch(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
	began, unreachable := time.Now(), false
	for broke := i.last.broke(); ; broke = true {
		var w watch.Interface
		var err error
		switch {
		case opts.SendInitialEvents != nil:
			w, err = i.streamList(ctx, opts)
		case broke:
			w, err = i.reopen(ctx, opts, unreachable && time.Since(began) > restartTime)
		default:
			w, err = i.open(ctx, opts)
		}
		if err == nil {
			if i.streamed = opts.SendInitialEvents != nil; !i.streamed {
				i.working()
			}
			return w, nil
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if errors.Is(err, errRelist) || !resumable(err) {
			return nil, err
		}
		i.Partition.interrupt()
		unreachable = unreachable || !apierrors.IsTooManyRequests(err)
		i.retries.Wait(ctx, i.Health, err)
	}
}

func (i *Informer) open(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
	opened := time.Now()
	w, err := i.Resource.Watch(ctx, i.Collection, opts, i.DecodeFilter)
	if err == nil {
		i.last = lastWatch{opened, time.Duration(ptr.Deref(opts.TimeoutSeconds, 0)) * time.Second}
	}
	return w, err
}

// streamList opens a watch that begins with a consistent list. The reflector asks
// for one that is no older than its last event, which a restored server cannot give.
func (i *Informer) streamList(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
	opts.ResourceVersion = ""
	i.beginList()
	return i.open(ctx, opts)
}

// reopen opens a watch after a break, or returns errRelist. It opens the watch
// first, so that a server that refuses only watches is not listed again and again.
func (i *Informer) reopen(ctx context.Context, opts metav1.ListOptions, afterOutage bool) (watch.Interface, error) {
	i.Partition.interrupt()
	w, err := i.open(ctx, opts)
	if err != nil {
		return nil, err
	}
	if err = i.checkHistory(ctx); err == nil && (afterOutage || !i.Partition.confirm()) {
		err = errRelist
	}
	if err != nil {
		w.Stop()
		return nil, err
	}
	return w, nil
}

// resumable reports whether the same watch is worth trying again. A 500 is not:
// it is how a server on an old etcd refuses a streaming list.
func resumable(err error) bool {
	var status apierrors.APIStatus
	return api.IsServerDown(err) && !errors.As(err, &status) || apierrors.IsTooManyRequests(err) || apierrors.IsServiceUnavailable(err)
}
