// Package source keeps the cache of one kind filled, and decides for each read
// whether that cache can answer it or the API server has to.
//
// It is the only package that knows cache modes, selectors and which shards a
// cache holds. Its callers get [cache.Entry] values, whichever way they came.
package source

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

// Source is the cache of one resource, with one Go type and one set of Options,
// and the watches that fill it. Declarations that are equal share one.
type Source struct {
	Resource *api.Resource
	Options  Options
	Store    *cache.Store
	// Health sums up all of its watches.
	Health *cache.Health
	Shards *Sharding

	set       *Set
	log       logr.Logger
	entries   *converter
	mode      mode
	watches   *watchSet
	singleton bool
	released  chan struct{}
	// unselected is nil without a field selector.
	unselected *unselected
	// catchingUp is the state of a new leader's catch-up, while that lasts.
	catchingUp          atomic.Pointer[cache.Health]
	restores, takeovers atomic.Int64
	locals              sync.Map

	// users and stop are guarded by set.mu.
	users int
	stop  context.CancelFunc
}

func (set *Set) newSource(resource *api.Resource, opts Options) *Source {
	opts.kind = resource.GVK.GroupKind()
	s := &Source{
		Resource: resource, Options: opts, Store: cache.NewStore(),
		set: set, log: set.Log.WithValues("kind", resource.GVK.Kind), released: make(chan struct{}), users: 1, stop: func() {},
	}
	s.Health, s.Shards, s.entries = s.wakingHealth(), &Sharding{source: s, layout: set.Layout}, &converter{source: s}
	s.mode, s.watches = modeOf(s), &watchSet{source: s, byNamespace: map[string]*watch{}}
	s.unselected = newUnselected(s)
	return s
}

// wakingHealth returns a Health that, once it works, wakes the passes whose reads it refused.
func (s *Source) wakingHealth() *cache.Health {
	return cache.NewHealth(func(problem error, _ bool) {
		if problem == nil {
			s.Store.WakeUnready()
		}
	})
}

// Local returns the one T that belongs to s, which the first call makes with create.
// Higher packages keep their state for a kind there, so that it goes when s does.
func Local[T any](s *Source, create func() *T) *T {
	key := reflect.TypeFor[T]()
	get, known := s.locals.Load(key)
	if !known {
		get, _ = s.locals.LoadOrStore(key, sync.OnceValue(create))
	}
	return get.(func() *T)()
}

// Epoch counts the events after which what was learnt about a kind may be out of date.
type Epoch struct {
	// Restores counts the times that the server's resourceVersion went back.
	Restores int64
	// Takeovers counts the times that this replica took over from another.
	Takeovers int64
}

// Epoch returns the present Epoch.
func (s *Source) Epoch() Epoch { return Epoch{s.restores.Load(), s.takeovers.Load()} }

// GroupKind is the same for every Source of a kind, whatever its API version.
func (s *Source) GroupKind() schema.GroupKind { return s.Options.kind }

// IsSingleton reports whether s came from [Set.Singleton].
func (s *Source) IsSingleton() bool { return s.singleton }

// Serves reports whether p's object came from the same API server as s. Only then
// can s hold its children, and only then does p's shard say anything about s.
func (s *Source) Serves(p *pass.Pass) bool { return p.Client == s.set.Client }

// Complete reports whether the cache holds every object of the namespaces that it
// watches, so that an object that leaves it has been deleted.
func (s *Source) Complete() bool {
	return s.Options.Mode != Uncached && !s.Options.Selective() && !s.Shards.Split()
}

// KeepsAllFields reports whether cached objects have every field of the Go type.
func (s *Source) KeepsAllFields() bool { return !s.Options.partial() }

// Covers reports whether a full object belongs in the cache as things stand.
func (s *Source) Covers(obj object.Object) bool {
	return s.Options.Mode != Uncached && s.Watches(obj.GetNamespace()) && s.selects(obj, nil) &&
		(!s.Shards.Split() || !s.Shards.excludes(s.Shards.wanted(), s.entries.wrap(object.ShallowCopy(obj))))
}

// Watches reports whether a namespace is in the scope.
func (s *Source) Watches(namespace string) bool { return s.watches.covers(namespace) }

// OpenWatches returns how many watches of its own s keeps open when all is well.
func (s *Source) OpenWatches() int { return len(s.watches.own()) }

// Release takes a user away. The watches stop with the last one.
func (s *Source) Release() {
	set := s.set
	set.mu.Lock()
	defer set.mu.Unlock()
	if s.users--; s.users == 0 {
		s.stop()
		close(s.released)
		set.sources = slices.DeleteFunc(slices.Clone(set.sources), func(other *Source) bool { return other == s })
	}
}

// Released is closed when the last user has gone.
func (s *Source) Released() <-chan struct{} { return s.released }

// notRunning returns why the watches do not run, or nil.
func (s *Source) notRunning() error {
	set := s.set
	set.mu.Lock()
	defer set.mu.Unlock()
	switch {
	case set.stopped:
		return ErrStopped
	case s.users == 0:
		return errReleased
	case set.running == nil:
		return errNotStarted
	}
	return nil
}
