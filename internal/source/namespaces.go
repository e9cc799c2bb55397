package source

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
)

// selectedNamespaces is the watch of the Namespaces that one NamespaceLabels matches.
// Sources share it, so that a pass in a new namespace finds all of them in scope.
type selectedNamespaces struct {
	namespaces *Source
	users      int // guarded by Set.mu

	mu        sync.Mutex
	followers map[*watchSet]bool
}

// followNamespaces adds and removes watches as Namespaces come to match, until ctx ends.
func (ws *watchSet) followNamespaces(ctx context.Context, running *sync.WaitGroup) {
	selected, release, err := ws.source.set.selectNamespaces(ws.source.Options.NamespaceLabels)
	if err != nil {
		ws.source.Health.Failed(err)
		return
	}
	defer release()
	ws.selected = selected
	add := func(e *cache.Entry) { ws.add(ctx, running, e.Object.GetName()) }
	defer selected.namespaces.Store.Listen(add, func(c cache.Change) {
		if c.Old == nil {
			add(c.New)
		} else if c.New == nil {
			ws.remove(c.Key.Name)
		}
	})()
	defer selected.addFollower(ws)()
	selected.reportHealth()
	<-ctx.Done()
}

// selectNamespaces returns the watch for selector, which runs until its last release.
func (set *Set) selectNamespaces(selector labels.Selector) (n *selectedNamespaces, release func(), err error) {
	set.mu.Lock()
	defer set.mu.Unlock()
	if n = set.selected[selector.String()]; n == nil {
		resource, err := set.Client.Unstructured(schema.GroupVersionKind{Version: "v1", Kind: "Namespace"})
		if err != nil {
			return nil, nil, err
		}
		n = &selectedNamespaces{namespaces: set.newSource(resource, Options{Labels: selector, Mode: MetadataOnly, Unsharded: true}), followers: map[*watchSet]bool{}}
		n.namespaces.Health = cache.NewHealth(func(error, bool) { n.reportHealth() })
		if set.selected == nil {
			set.selected = map[string]*selectedNamespaces{}
		}
		set.selected[selector.String()] = n
		set.start(n.namespaces)
	}
	n.users++
	return n, func() {
		set.mu.Lock()
		defer set.mu.Unlock()
		if n.users--; n.users == 0 {
			n.namespaces.stop()
			delete(set.selected, selector.String())
		}
	}, nil
}

func (n *selectedNamespaces) addFollower(ws *watchSet) (remove func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.followers[ws] = true
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.followers, ws)
	}
}

// reportHealth passes the state of the watch of Namespaces on to the followers.
func (n *selectedNamespaces) reportHealth() {
	n.mu.Lock()
	defer n.mu.Unlock()
	synced := n.namespaces.Health.IsSynced()
	_, problem := n.namespaces.Health.Problem()
	for ws := range n.followers {
		if synced {
			ws.setComplete(problem)
		} else if problem != nil {
			ws.source.Health.Failed(problem)
		}
	}
}

// awaitListeners returns once every follower has been told of the Namespace that has
// just come. They are told with its Store locked, so taking that lock will do. n may be nil.
func (n *selectedNamespaces) awaitListeners() {
	if n != nil {
		n.namespaces.Store.Len()
	}
}
