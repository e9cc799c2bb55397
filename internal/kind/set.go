// Package kind reads and writes the objects of one kind on behalf of passes:
// reads subscribe, and writes are guarded and laid over the cache.
package kind

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/shard"
	"github.com/evenkeel-dev/evenkeel/queue"
)

var (
	// ErrStopped refuses requests once the Manager has stopped.
	ErrStopped = errors.New("the Manager has stopped")

	errNotStarted = errors.New("the Manager has not started; read in a pass, after Manager.WaitForSync, or through Live")
	errReleased   = errors.New("the Kind was closed, or only disabled controllers declared it; call Watch again")
)

// Host is what kinds need from their Manager.
type Host struct {
	Client *api.Client
	Log    logr.Logger
	// Namespaces is the default scope.
	Namespaces []string
	// Recovered is called when a watch works again after a failure.
	Recovered func()
	// MayWrite returns why a write with that context must not be sent, or nil.
	MayWrite func(context.Context) error
}

// Set is the kinds of one Manager.
type Set struct {
	Host
	// Layout is nil without shards.
	Layout *shard.Layout
	// resharded gets a token at each Gain and Lose.
	resharded   chan struct{}
	mislabelled *queue.Queue[misfit]

	mu        sync.Mutex
	kinds     []*Kind // Replaced and never edited, so that it can be read unlocked.
	running   context.Context
	stopped   bool
	informers sync.WaitGroup
	tenants   map[string]*tenants // by selector
	holdings  holdings
	// primaries are the resources that sharded controllers are for.
	primaries []schema.GroupKind
}

// Kind is one Go type of one resource, with one scope.
type Kind struct {
	Resource *api.Resource
	Options  Options
	Store    *cache.Store
	// Health sums up all of the kind's watches.
	Health *cache.Health

	set       *Set
	log       logr.Logger
	imaginary bool
	released  chan struct{}
	fresh     atomic.Pointer[cache.Health]
	memory    memory
	orphaned  orphaned
	hidden    atomic.Pointer[hidden]
	defaults  defaults
	sharing   sharing
	// latest is what the next entry shares its equal parts with.
	latest atomic.Pointer[cache.Entry]

	// users and stop are guarded by set.mu.
	users int
	stop  context.CancelFunc

	// tenants is set before the first feed starts, if NamespaceLabels applies.
	tenants *tenants

	feedsMu sync.Mutex
	feeds   map[string]*feed // by namespace

	reviewMu     sync.Mutex
	hasScope     bool
	scopeProblem error
}

// Declare returns a Kind with the given options, shared if there is one whose
// Resource is the right one. The caller is a user until it calls Release.
func (s *Set) Declare(opts Options, is func(*api.Resource) bool, connect func(*api.Client) (*api.Resource, error)) (*Kind, error) {
	invalid := opts.normalise(s.Namespaces)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, k := range s.kinds {
		if invalid == nil && is(k.Resource) && k.Options.shares(opts) {
			k.users++
			return k, nil
		}
	}
	resource, err := connect(s.Client)
	if err != nil {
		return nil, err
	} else if invalid != nil {
		return nil, fmt.Errorf("the WatchOptions of %s: %w", resource.GVK.Kind, invalid)
	}
	resource.Uncached = opts.Mode == Uncached
	k := s.newKind(resource, opts)
	if k.labelled() && slices.Contains(s.primaries, k.GroupKind()) {
		k.sharing.wanted.Store(&share{s.Layout.ObjectLabel, s.holdings.held})
	}
	k.sharing.primary.Store(slices.Contains(s.primaries, k.GroupKind()))
	s.kinds = append(slices.Clip(s.kinds), k)
	if s.running != nil && !s.stopped {
		s.start(k)
	}
	return k, nil
}

func (s *Set) newKind(resource *api.Resource, opts Options) *Kind {
	k := &Kind{
		Resource: resource, Options: opts, Store: cache.NewStore(),
		set: s, log: s.Log.WithValues("kind", resource.GVK.Kind), released: make(chan struct{}), users: 1, stop: func() {},
		memory: memory{of: map[object.Key]map[string]verdict{}}, feeds: map[string]*feed{},
	}
	k.Health = cache.NewHealth(func(problem error, _ bool) {
		if problem == nil {
			k.Store.WakeUnready()
		}
	})
	k.hidden.Store(newHidden())
	k.Store.Listen(nil, k.memory.forget)
	k.Store.Listen(nil, k.orphaned.note)
	return k
}

// Singleton returns a Kind that no server has, with one object that has no UID.
func (s *Set) Singleton() *Kind {
	k := s.newKind(api.Singleton("Singleton"), Options{})
	k.imaginary = true
	obj := k.Resource.New()
	obj.SetName("singleton")
	k.Store.AddPartition("").Event(cache.NewEntry(obj, k.Resource.GVK, false), false)
	k.Health.Working()
	return k
}

// Imaginary reports whether k came from Singleton.
func (k *Kind) Imaginary() bool { return k.imaginary }

// Optional reports whether the Manager runs without k.
func (k *Kind) Optional() bool { return k.Options.Optional }

// Retain adds a user to a Kind of s.
func (s *Set) Retain(k *Kind) error {
	if k.set != s {
		return errors.New("its Kind was declared on another Manager")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if k.users == 0 {
		return errReleased
	}
	k.users++
	return nil
}

// Release takes a user away. The informer stops with the last one.
func (k *Kind) Release() {
	s := k.set
	s.mu.Lock()
	defer s.mu.Unlock()
	if k.users--; k.users == 0 {
		k.stop()
		close(k.released)
		s.kinds = slices.DeleteFunc(slices.Clone(s.kinds), func(other *Kind) bool { return other == k })
	}
}

// Released is closed when the last user has gone.
func (k *Kind) Released() <-chan struct{} { return k.released }

// GoType returns the pointer type that k was declared for.
func (k *Kind) GoType() reflect.Type { return k.Resource.GoType() }

// All returns the kinds that have users. The caller must not modify the list.
func (s *Set) All() []*Kind {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.kinds
}

// Start starts the informers, and those of kinds declared later. stop ends
// them, and refuses all further requests.
func (s *Set) Start(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running = ctx
	for _, k := range s.kinds {
		s.start(k)
	}
	return func() {
		s.mu.Lock()
		s.stopped = true
		s.mu.Unlock()
		cancel()
		s.informers.Wait()
	}
}

func (s *Set) start(k *Kind) {
	ctx, cancel := context.WithCancel(s.running)
	k.stop = cancel
	s.informers.Go(func() {
		defer cancel()
		k.run(ctx)
		k.Health.Stopped(k.state())
	})
}

// state returns nil while the informer runs.
func (k *Kind) state() error {
	s := k.set
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.stopped:
		return ErrStopped
	case k.users == 0:
		return errReleased
	case s.running == nil:
		return errNotStarted
	}
	return nil
}
