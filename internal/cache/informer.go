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

// Informer fills a Partition through a client-go reflector.
//
// It replaces client-go's shared informer, whose store cannot take overlays, does not
// report when its resourceVersion advances, and can wait a minute between retries.
type Informer struct {
	Partition  *Partition
	Resource   *api.Resource
	Collection api.Collection
	// Entry converts each object as it arrives, and takes ownership of it.
	Entry func(object.Object) *Entry
	// RunsUserCode reports whether Entry calls a transform or an index function.
	RunsUserCode func() bool
	// DecodeFilter may supply an *Entry for a watch event, which is then not decoded.
	DecodeFilter api.DecodeFilter
	// Listed is called after a list has been stored in the Partition.
	Listed func()
	// Restored is called after a list from a server whose resourceVersion went backwards.
	Restored func()
	// Extend, if set, is tried in place of the initial list. It returns the result of [Partition.AddPartialList].
	Extend func(context.Context) string
	Health *Health
	Log    logr.Logger

	retries Retries
	// relists begins with each list that is stored, and rewatches with each watch.
	relists, rewatches churn
	// streamed is set while the open watch is a streaming list (sendInitialEvents).
	streamed bool
	// listing is set from the start of a list until it is stored.
	listing atomic.Bool
	// stalled is set once slow user code has been reported to Health.
	stalled bool
	last    lastWatch

	mu     sync.Mutex
	closed bool
	lists  sync.WaitGroup
}

// Run lists and watches until ctx ends. Discovery of the resource must have succeeded.
func (i *Informer) Run(ctx context.Context) {
	// Failures are reported through Health, once and with a remedy.
	quiet := i.Log.V(4)
	ctx = logr.NewContext(ctx, quiet)
	if i.Extend != nil {
		i.resume(ctx, i.Extend(ctx), quiet)
	}
	reflector := i.reflector(&toolscache.ListWatch{ListWithContextFunc: i.list, WatchFuncWithContext: i.watch}, sink{i}, quiet)
	defer i.close()
	for known := true; ctx.Err() == nil; known = false {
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
		due := time.Now().Add(i.relists.beforeList())
		if err != nil && !errors.Is(err, errRelist) {
			i.retries.Wait(ctx, i.Health, err)
		}
		idle.Sleep(ctx, time.Until(due))
		i.rewatches = churn{} // These pauses stand for the next watch's too.
	}
}

func (i *Informer) reflector(source toolscache.ListerWatcher, store toolscache.ReflectorStore, log logr.Logger) *toolscache.Reflector {
	return toolscache.NewReflectorWithOptions(source, nil, store, toolscache.ReflectorOptions{
		Name: i.Resource.GVK.Kind, TypeDescription: i.Resource.GVK.Kind, Logger: &log,
		// This applies only to a 429 inside a stream. The reflector's sleep ignores ctx, so it is short.
		Backoff: &wait.Backoff{Duration: 500 * time.Millisecond, Jitter: 1},
	})
}

// resume watches from resourceVersion rv, unless that is empty, until a relist is needed.
func (i *Informer) resume(ctx context.Context, rv string, log logr.Logger) {
	if rv == "" {
		return
	}
	source := noWatchList{&toolscache.ListWatch{
		ListWithContextFunc: func(context.Context, metav1.ListOptions) (runtime.Object, error) {
			return &internalversion.List{ListMeta: metav1.ListMeta{ResourceVersion: rv}}, nil
		},
		WatchFuncWithContext: i.watch,
	}}
	_ = i.reflector(source, resumeSink{sink{i}}, log).ListAndWatchWithContext(ctx) // The relist that follows reports any failure.
}

// noWatchList keeps a reflector from using a streaming list.
type noWatchList struct{ *toolscache.ListWatch }

func (noWatchList) IsWatchListSemanticsUnSupported() bool { return true }

// resumeSink ignores the empty list with which resume gives a reflector its resourceVersion.
type resumeSink struct{ sink }

func (resumeSink) Replace([]any, string) error { return nil }

func (i *Informer) working() {
	i.retries, i.stalled = Retries{}, false
	i.Health.Working()
}

// list ignores the reflector's options. Their resourceVersion "0" would accept an arbitrarily stale
// watch cache, and its pager would hold all pages in memory before any transform.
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

	i.awaitRetryAfter(ctx)
	i.streamed = false
	i.beginList()
	list := &internalversion.List{}
	var err error
	restart := func() { list.Items = nil }
	list.ResourceVersion, err = i.Resource.ListPatiently(ctx, i.Collection, restart, func(obj object.Object) { list.Items = append(list.Items, i.listedEntry(obj)) })
	return list, err
}

func (i *Informer) beginList() {
	i.last = lastWatch{}
	i.listing.Store(true)
	i.Partition.beginList()
}

// Listing reports whether the objects that arrive are those of a list.
func (i *Informer) Listing() bool { return i.listing.Load() }

func (i *Informer) listedEntry(obj object.Object) *Entry {
	return i.Partition.store.reuse(i.entry(obj))
}

func (i *Informer) close() {
	i.mu.Lock()
	i.closed = true
	i.mu.Unlock()
	i.lists.Wait()
}

// watch retries through an outage itself, because the reflector would neither report the
// outage nor stop when ctx ends.
func (i *Informer) watch(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
	began, unreachable, broke := time.Now(), false, i.last.broke()
	if broke {
		i.Partition.interrupt()
	}
	i.pauseBeforeWatch(ctx)
	defer i.rewatches.begin()
	for ; ; broke = true {
		var w watch.Interface
		var err error
		switch {
		case opts.SendInitialEvents != nil:
			w, err = i.streamList(ctx, opts)
		case opts.ResourceVersion == "" || opts.ResourceVersion == "0":
			w, err = i.openUnversioned(ctx, opts)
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

// pauseBeforeWatch is needed because the reflector asks again at once after most ways in
// which a watch or a streaming list can end.
func (i *Informer) pauseBeforeWatch(ctx context.Context) {
	pause := i.rewatches.beforeWatch
	if i.Listing() {
		pause = i.rewatches.afterBrokenList
	}
	due := time.Now().Add(pause())
	i.awaitRetryAfter(ctx)
	if d := time.Until(due); d > 0 {
		idle.Sleep(ctx, d)
	}
}

// awaitRetryAfter waits for as long as the error that ended the latest watch asks, which the reflector ignores.
func (i *Informer) awaitRetryAfter(ctx context.Context) {
	err := api.EndedWith(i.last.stream)
	i.last.stream = nil
	if d := api.RetryDelay(err, 0); d > 0 {
		if d > rejectionBackoff().Max { // A short one is routine, as from a watch cache that lags.
			i.Health.Failed(err)
		}
		idle.Sleep(ctx, d)
	}
}

func (i *Informer) open(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
	opened := time.Now()
	w, err := i.Resource.Watch(ctx, i.Collection, opts, i.DecodeFilter)
	if err == nil {
		i.last = lastWatch{opened, time.Duration(ptr.Deref(opts.TimeoutSeconds, 0)) * time.Second, w}
	}
	return w, err
}

// streamList opens a streaming list at the latest resourceVersion. The reflector would
// ask for one no older than its last event, which a restored server cannot serve.
func (i *Informer) streamList(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
	opts.ResourceVersion = ""
	i.beginList()
	return i.open(ctx, opts)
}

// reopen resumes a broken watch, or returns errRelist. It opens the watch before it checks for a
// restore, so that a server that refuses only watches is not listed again and again.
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

// resumable reports whether the same watch is worth retrying. After a 500 it is not:
// that is how a server on an old etcd refuses a streaming list.
func resumable(err error) bool {
	var status apierrors.APIStatus
	return api.IsServerDown(err) && !errors.As(err, &status) || apierrors.IsTooManyRequests(err) || apierrors.IsServiceUnavailable(err)
}
