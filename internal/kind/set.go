// Package kind reads and writes the objects of one kind on behalf of passes:
// reads subscribe, and writes are guarded and laid over the cache.
package kind

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/apply"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
)

var (
	errNotStarted = errors.New("the Manager has not started; read in a pass, after Manager.WaitForSync, or through Live")
	errStopped    = errors.New("the Manager has stopped")
)

// Set is the kinds of one Manager.
type Set struct {
	client *api.Client
	log    logr.Logger
	// recovered is called when a watch works again after a failure.
	recovered func()

	mu        sync.Mutex
	kinds     []*Kind
	running   context.Context
	stopped   bool
	informers sync.WaitGroup
}

// NewSet returns an empty Set.
func NewSet(client *api.Client, log logr.Logger, recovered func()) *Set {
	return &Set{client: client, log: log, recovered: recovered}
}

// Kind is one Go type of one resource.
type Kind struct {
	Resource *api.Resource
	Store    *cache.Store
	Health   *cache.Health

	set    *Set
	goType reflect.Type
	log    logr.Logger

	mu        sync.Mutex
	rewritten map[object.Key]map[string]apply.Fingerprint // by field manager
}

// Declare returns the Kind for goType, the same one each time.
func (s *Set) Declare(goType reflect.Type, addToScheme func(*runtime.Scheme) error) (*Kind, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, k := range s.kinds {
		if k.goType == goType {
			return k, nil
		}
	}
	resource, err := s.client.Resource(goType, addToScheme)
	if err != nil {
		return nil, err
	}
	log := s.log.WithValues("kind", resource.GVK.Kind)
	k := &Kind{
		Resource: resource, Store: cache.NewStore(), Health: cache.NewHealth(log, s.recovered),
		set: s, goType: goType, log: log, rewritten: map[object.Key]map[string]apply.Fingerprint{},
	}
	k.Store.Listen(nil, k.forgetRewrites)
	s.kinds = append(s.kinds, k)
	if s.running != nil && !s.stopped {
		s.start(k)
	}
	return k, nil
}

// GoType returns the pointer type that k was declared for.
func (k *Kind) GoType() reflect.Type { return k.goType }

// Has reports whether k was declared in s.
func (s *Set) Has(k *Kind) bool { return k.set == s }

// All returns the kinds declared so far.
func (s *Set) All() []*Kind {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.kinds)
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
	ctx := s.running
	s.informers.Go(func() {
		cache.NewInformer(k.Store, k.Resource, k.Health, k.log).Run(ctx)
		k.Health.Stopped(errStopped)
	})
}

// state returns nil while the informers run.
func (s *Set) state() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.stopped:
		return errStopped
	case s.running == nil:
		return errNotStarted
	}
	return nil
}

// doubtElsewhere tells the other Go types of k's resource, such as another
// version, that their caches lack a write.
func (s *Set) doubtElsewhere(k *Kind, key object.Key) {
	s.mu.Lock()
	kinds := s.kinds // Only ever appended to.
	s.mu.Unlock()
	for _, other := range kinds {
		if other != k && other.Resource.GVK.GroupKind() == k.Resource.GVK.GroupKind() {
			other.Store.Doubt(key)
		}
	}
}
