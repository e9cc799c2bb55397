// Package kind reads and writes the objects of one kind on behalf of passes:
// reads subscribe, and writes are guarded and laid over the cache.
package kind

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/apply"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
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
	// Recovered is called when a watch works again after a failure.
	Recovered func()
	// MayWrite returns why a write with that context must not be sent, or nil.
	MayWrite func(context.Context) error
}

// Set is the kinds of one Manager.
type Set struct {
	Host

	mu        sync.Mutex
	kinds     []*Kind // Replaced and never edited, so that it can be read unlocked.
	running   context.Context
	stopped   bool
	informers sync.WaitGroup
}

// Kind is one Go type of one resource.
type Kind struct {
	Resource *api.Resource
	Store    *cache.Store
	Health   *cache.Health

	set    *Set
	goType reflect.Type
	log    logr.Logger
	fresh  atomic.Pointer[cache.Health]

	// users and stop are guarded by set.mu.
	users int
	stop  context.CancelFunc

	mu        sync.Mutex
	rewritten map[object.Key]map[string]apply.Fingerprint // by field manager
}

// Declare returns the Kind for goType, the same one while it has users. The
// caller is one, until it calls Release.
func (s *Set) Declare(goType reflect.Type, addToScheme func(*runtime.Scheme) error) (*Kind, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, k := range s.kinds {
		if k.goType == goType {
			k.users++
			return k, nil
		}
	}
	resource, err := s.Client.Resource(goType, addToScheme)
	if err != nil {
		return nil, err
	}
	log := s.Log.WithValues("kind", resource.GVK.Kind)
	k := &Kind{
		Resource: resource, Store: cache.NewStore(), Health: cache.NewHealth(log, s.Recovered),
		set: s, goType: goType, log: log, users: 1, stop: func() {}, rewritten: map[object.Key]map[string]apply.Fingerprint{},
	}
	k.Store.Listen(nil, k.forgetRewrites)
	s.kinds = append(slices.Clip(s.kinds), k)
	if s.running != nil && !s.stopped {
		s.start(k)
	}
	return k, nil
}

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
		s.kinds = slices.DeleteFunc(slices.Clone(s.kinds), func(other *Kind) bool { return other == k })
	}
}

// GoType returns the pointer type that k was declared for.
func (k *Kind) GoType() reflect.Type { return k.goType }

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
		cache.NewInformer(k.Store, k.Resource, k.Health, k.log).Run(ctx)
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

// doubtElsewhere tells the other Go types of k's resource, such as another
// version, that their caches lack a write.
func (s *Set) doubtElsewhere(k *Kind, key object.Key) {
	for _, other := range s.All() {
		if other != k && other.Resource.GVK.GroupKind() == k.Resource.GVK.GroupKind() {
			other.Store.Doubt(key)
		}
	}
}
