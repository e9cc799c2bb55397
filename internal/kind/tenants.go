package kind

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
)

// tenants is the watch of the Namespaces that one selector matches. Kinds share
// it, so that a pass over a new tenant's object finds them all in scope.
type tenants struct {
	namespaces *Kind
	users      int // guarded by Set.mu

	mu        sync.Mutex
	followers map[*Kind]bool
}

// followNamespaces adds and removes feeds as Namespaces come to match, until ctx ends.
func (k *Kind) followNamespaces(ctx context.Context, running *sync.WaitGroup) {
	t, release, err := k.set.watchTenants(k.Options.NamespaceLabels)
	if err != nil {
		k.Health.Failed(err)
		return
	}
	defer release()
	k.tenants = t
	add := func(e *cache.Entry) { k.addFeed(ctx, running, e.Object.GetName()) }
	defer t.namespaces.Store.Listen(add, func(c cache.Change) {
		if c.Old == nil {
			add(c.New)
		} else if c.New == nil {
			k.removeFeed(c.Key.Name)
		}
	})()
	defer t.follow(k)()
	t.tell()
	<-ctx.Done()
}

// watchTenants returns the watch for selector, which runs until its last release.
func (s *Set) watchTenants(selector labels.Selector) (t *tenants, release func(), err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t = s.tenants[selector.String()]; t == nil {
		resource, err := s.Client.Unstructured(schema.GroupVersionKind{Version: "v1", Kind: "Namespace"})
		if err != nil {
			return nil, nil, err
		}
		t = &tenants{namespaces: s.newKind(resource, Options{Labels: selector, Mode: MetadataOnly, Unsharded: true}), followers: map[*Kind]bool{}}
		t.namespaces.Health = cache.NewHealth(func(error, bool) { t.tell() })
		if s.tenants == nil {
			s.tenants = map[string]*tenants{}
		}
		s.tenants[selector.String()] = t
		s.start(t.namespaces)
	}
	t.users++
	return t, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if t.users--; t.users == 0 {
			t.namespaces.stop()
			delete(s.tenants, selector.String())
		}
	}, nil
}

func (t *tenants) follow(k *Kind) (stop func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.followers[k] = true
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.followers, k)
	}
}

// tell passes the state of the watch on to the followers.
func (t *tenants) tell() {
	t.mu.Lock()
	defer t.mu.Unlock()
	synced := t.namespaces.Health.IsSynced()
	_, problem := t.namespaces.Health.Problem()
	for k := range t.followers {
		if synced {
			k.scopeKnown(problem)
		} else if problem != nil {
			k.Health.Failed(problem)
		}
	}
}

// awaitFollowers returns once every follower has heard of the change that is
// being told, which happens with the Store locked. t may be nil.
func (t *tenants) awaitFollowers() {
	if t != nil {
		t.namespaces.Store.Len()
	}
}
