package source

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/shard"
)

var (
	// ErrStopped refuses requests once the Manager has stopped.
	ErrStopped = errors.New("the Manager has stopped")

	errNotStarted = errors.New("the Manager has not started; read in a pass, after Manager.WaitForSync, or through Live")
	errReleased   = errors.New("the Kind was closed, or only disabled controllers declared it; call Watch again")
)

// Set is the Sources of one API server. Its exported fields are set before its first use.
type Set struct {
	Client *api.Client
	Log    logr.Logger
	// Namespaces is the default scope.
	Namespaces []string
	// Recovered is called when a watch works again after a failure.
	Recovered func(brokeAt time.Time)
	// Layout is nil without shards. With them, Mislabelled is called for each object
	// whose label names the wrong shard.
	Layout      *shard.Layout
	Mislabelled func(*Source, object.Key)

	mu         sync.Mutex
	sources    []*Source // Replaced and never edited, so that it can be read unlocked.
	running    context.Context
	stopped    bool
	goroutines sync.WaitGroup
	selected   map[string]*selectedNamespaces // by selector
	held       shard.Set
	// primaries are the kinds that sharded controllers reconcile.
	primaries []schema.GroupKind
}

// Declare returns the Source with the given options whose Resource matches, or else
// a new one for what connect returns. The caller is a user until it calls Release.
func (set *Set) Declare(opts Options, matches func(*api.Resource) bool, connect func(*api.Client) (*api.Resource, error)) (*Source, error) {
	invalid := opts.normalise(set.Namespaces)
	var resource *api.Resource
	for {
		if invalid == nil {
			if s := set.findOrAdd(opts, matches, resource); s != nil {
				return s, nil
			}
		}
		var err error
		if resource, err = connect(set.Client); err != nil { // Unlocked, since it calls the user's AddToScheme.
			return nil, err
		} else if invalid != nil {
			return nil, fmt.Errorf("the WatchOptions of %s: %w", resource.GVK.Kind, invalid)
		}
	}
}

// Identify returns the kind of a resource. Before the start, one answer of the server's
// serves all the resources of a group.
func (set *Set) Identify(ctx context.Context, resource schema.GroupVersionResource) (api.Identity, error) {
	var since api.Moment
	set.mu.Lock()
	if set.running != nil {
		since = set.Client.Now()
	}
	set.mu.Unlock()
	return set.Client.Identify(ctx, resource, since)
}

// findOrAdd returns nil if there is no such Source, and no resource to make one from.
func (set *Set) findOrAdd(opts Options, matches func(*api.Resource) bool, resource *api.Resource) *Source {
	set.mu.Lock()
	defer set.mu.Unlock()
	for _, s := range set.sources {
		if matches(s.Resource) && s.Options.equal(opts) {
			s.users++
			return s
		}
	}
	if resource == nil {
		return nil
	}
	resource.Uncached = opts.Mode == Uncached
	s := set.newSource(resource, opts)
	primary := slices.Contains(set.primaries, s.GroupKind())
	if s.Shards.primary.Store(primary); primary && s.Shards.enabled() {
		s.Shards.selection.Store(&selection{set.Layout.ObjectLabel, set.held})
	}
	set.sources = append(slices.Clip(set.sources), s)
	set.keepJSONForSelectors(resource.Identity)
	if set.running != nil && !set.stopped {
		set.start(s)
	}
	return s
}

// keepJSONForSelectors lets a field selector judge the writes through every declaration of its resource. It needs set.mu.
func (set *Set) keepJSONForSelectors(id api.Identity) {
	if !slices.ContainsFunc(set.sources, func(s *Source) bool { return s.Options.Fields != nil && s.Resource.Identity == id }) {
		return
	}
	for _, s := range set.sources {
		if s.Resource.Identity == id {
			s.Resource.KeepJSON()
		}
	}
}

// Singleton returns a Source that no server has, with one object that has no UID.
func (set *Set) Singleton() *Source {
	s := set.newSource(api.Singleton("Singleton"), Options{})
	s.singleton = true
	obj := s.Resource.New()
	obj.SetName("singleton")
	s.Store.AddPartition("").Event(cache.NewEntry(obj, s.Resource.GVK, false), false)
	s.Health.Working()
	return s
}

// Retain adds a user to one of the Set's Sources.
func (set *Set) Retain(s *Source) error {
	if s.set != set {
		return errors.New("its Kind was declared on another Manager")
	}
	set.mu.Lock()
	defer set.mu.Unlock()
	if s.users == 0 {
		return errReleased
	}
	s.users++
	return nil
}

// All returns the Sources that have users. The caller must not modify the list.
func (set *Set) All() []*Source {
	set.mu.Lock()
	defer set.mu.Unlock()
	return set.sources
}

// Start starts the watches, and those of Sources that are declared later. stop ends
// them, and refuses all further reads of the caches.
func (set *Set) Start(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	set.mu.Lock()
	defer set.mu.Unlock()
	set.running = ctx
	set.start(set.sources...)
	return func() {
		set.mu.Lock()
		set.stopped = true
		set.mu.Unlock()
		cancel()
		set.goroutines.Wait()
	}
}

// start needs set.mu. Sources that start together share their discovery.
func (set *Set) start(sources ...*Source) {
	now := set.Client.Now()
	for _, s := range sources {
		ctx, cancel := context.WithCancel(set.running)
		s.stop = cancel
		set.goroutines.Go(func() {
			defer cancel()
			s.watches.run(ctx, now)
			s.Health.Stopped(s.notRunning())
		})
	}
}

// background runs f until the Set stops, unless it has.
func (set *Set) background(f func(context.Context)) {
	set.mu.Lock()
	defer set.mu.Unlock()
	if ctx := set.running; !set.stopped {
		set.goroutines.Go(func() { f(ctx) })
	}
}
