package cache

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/queue"
)

// Informer fills a Store through a client-go reflector.
//
// It stands in for a shared informer, whose store neither takes overlays nor
// tells when its version moves, and whose retries can wait a minute.
type Informer struct {
	store    *Store
	resource *api.Resource
	health   *Health
	log      logr.Logger
}

// NewInformer returns an Informer that reports to health.
func NewInformer(store *Store, resource *api.Resource, health *Health, log logr.Logger) *Informer {
	return &Informer{store: store, resource: resource, health: health, log: log}
}

// Run lists and watches until ctx ends.
func (i *Informer) Run(ctx context.Context) {
	// Failures are reported through health, once and with a remedy.
	quiet := i.log.V(4)
	ctx = logr.NewContext(ctx, quiet)
	source := &source{Informer: i}
	reflector := toolscache.NewReflectorWithOptions(
		&toolscache.ListWatch{ListWithContextFunc: source.list, WatchFuncWithContext: source.watch},
		nil, &sink{source},
		toolscache.ReflectorOptions{
			Name: i.resource.GVK.Kind, TypeDescription: i.resource.GVK.Kind, Logger: &quiet,
			// Only a 429 inside a stream gets here. That sleep ignores ctx, so it is short.
			Backoff: &wait.Backoff{Duration: 500 * time.Millisecond, Jitter: 1},
		})
	defer source.close()
	for ctx.Err() == nil {
		started := time.Now()
		_, err := i.resource.Discover(ctx)
		if err == nil {
			err = reflector.ListAndWatchWithContext(ctx)
		}
		switch {
		case err != nil:
			source.retry(ctx, err)
		case time.Since(started) < time.Second:
			// A watch that breaks at once must not make us list without pause.
			source.short++
			Sleep(ctx, refused().Delay(source.short))
		default:
			source.short = 0
		}
	}
}

// An outage is polled often, so that work resumes soon after it. A refusal
// waits for a person, and each retry may cost the server a whole list.
func unavailable() queue.Backoff {
	return queue.Backoff{Base: 100 * time.Millisecond, Max: 2 * time.Second}
}

func refused() queue.Backoff {
	return queue.Backoff{Base: 100 * time.Millisecond, Max: 15 * time.Second}
}

// Sleep waits for d, or until ctx ends.
func Sleep(ctx context.Context, d time.Duration) {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-timer.C:
	}
}

// source is the reflector's ListerWatcher.
type source struct {
	*Informer
	outages, refusals, short int

	// streamed is set while the open watch is one that begins with the list.
	streamed bool

	mu     sync.Mutex
	closed bool
	lists  sync.WaitGroup
}

// retry reports err and waits until the next attempt is due.
func (s *source) retry(ctx context.Context, err error) {
	if ctx.Err() != nil {
		return
	}
	if cause, ok := errors.AsType[*api.Error](err); ok {
		err = cause // Without the reflector's prefix.
	}
	s.health.Failed(err)
	var delay time.Duration
	if api.Unavailable(err) {
		s.outages, s.refusals = s.outages+1, 0
		delay = unavailable().Delay(s.outages)
	} else {
		s.outages, s.refusals = 0, s.refusals+1
		delay = refused().Delay(s.refusals)
	}
	if seconds, ok := apierrors.SuggestsClientDelay(err); ok {
		delay = max(delay, time.Duration(seconds)*time.Second)
	}
	Sleep(ctx, delay)
}

func (s *source) working() {
	s.outages, s.refusals = 0, 0
	if s.health.Working() {
		s.store.WakeAll() // Passes that could not read so far.
	}
}

func (s *source) list(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
	// The reflector lists on a goroutine that it does not wait for.
	s.mu.Lock()
	if s.closed {
		s.mu.Unlock()
		return nil, fmt.Errorf("the informer has stopped: %w", context.Canceled)
	}
	s.lists.Add(1)
	s.mu.Unlock()
	defer s.lists.Done()

	s.streamed = false
	if opts.ResourceVersion == "0" {
		opts.ResourceVersion = "" // "0" takes any server's cache, however old.
	}
	return s.resource.List(ctx, "", opts)
}

func (s *source) close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.lists.Wait()
}

// watch sits out an outage itself, because the reflector would do so in
// silence, and deaf to ctx.
func (s *source) watch(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
	for {
		w, err := s.resource.Watch(ctx, "", opts)
		if err == nil {
			if s.streamed = opts.SendInitialEvents != nil; !s.streamed {
				s.working()
			}
			return w, nil
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if !resumable(err) {
			return nil, err
		}
		s.retry(ctx, err)
	}
}

// resumable reports whether the same watch is worth trying again. A 500 is not:
// it is how a server on an old etcd refuses a streaming list.
func resumable(err error) bool {
	var status apierrors.APIStatus
	return api.Unavailable(err) && !errors.As(err, &status) || apierrors.IsTooManyRequests(err) || apierrors.IsServiceUnavailable(err)
}
