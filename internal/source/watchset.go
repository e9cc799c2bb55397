package source

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
)

var errUnwatched = errors.New("its watch was stopped before the first list")

// watchSet is the watches of a Source: one for the cluster, or one for each namespace.
type watchSet struct {
	source *Source
	// selected is set before the first watch starts, if NamespaceLabels applies.
	selected *selectedNamespaces

	mu          sync.Mutex
	byNamespace map[string]*watch

	// healthMu orders the changes of the Source's Health, and guards the rest.
	healthMu sync.Mutex
	// complete is set once all the first watches have been added.
	complete bool
	// namespacesErr is what is wrong with the watch of Namespaces.
	namespacesErr error
}

// run keeps the cache filled until ctx ends.
func (ws *watchSet) run(ctx context.Context) {
	s := ws.source
	discovery := s.loggingHealth(s.log, func(problem error) {
		if problem != nil {
			s.Health.Failed(problem)
		}
	})
	var retries cache.Retries
	info, err := s.Resource.Discover(ctx)
	for ; err != nil; info, err = s.Resource.Discover(ctx) {
		if retries.Wait(ctx, discovery, err); ctx.Err() != nil {
			return
		}
	}

	var running sync.WaitGroup
	defer running.Wait()
	switch {
	case !info.Namespaced && s.Options.ownNamespaces:
		discovery.Failed(fmt.Errorf("%s is cluster-scoped, so Namespaces and NamespaceLabels cannot narrow it; in its WatchOptions, use Labels or Fields", s.Resource.GVK.Kind))
	case info.Namespaced && s.Options.NamespaceLabels != nil:
		ws.followNamespaces(ctx, &running)
	default:
		for _, namespace := range s.namespaces() {
			ws.add(ctx, &running, namespace)
		}
		ws.setComplete(nil)
		<-ctx.Done()
	}
}

func (ws *watchSet) add(ctx context.Context, running *sync.WaitGroup, namespace string) {
	s := ws.source
	ctx, cancel := context.WithCancel(ctx)
	w := &watch{source: s, namespace: namespace, log: s.log, stop: cancel, stopped: ctx.Done()}
	if namespace != "" {
		w.log = w.log.WithValues("namespace", namespace)
	}
	w.health = s.loggingHealth(w.log, func(error) { ws.updateHealth() })
	if s.Options.Mode != Uncached {
		w.partition = s.Store.AddPartition(namespace)
	}
	ws.mu.Lock()
	ws.byNamespace[namespace] = w
	ws.mu.Unlock()
	running.Go(func() {
		defer w.health.Stopped(errUnwatched)
		ws.selected.awaitListeners()
		switch {
		case s.Options.Mode == Uncached:
			w.health.Working()
		case s.Options.Informer != nil:
			w.borrow(ctx)
		default:
			w.run(ctx)
		}
	})
}

func (ws *watchSet) remove(namespace string) {
	ws.mu.Lock()
	w := ws.byNamespace[namespace]
	delete(ws.byNamespace, namespace)
	ws.mu.Unlock()
	if w.stop(); w.partition != nil {
		w.partition.Close()
	}
	ws.updateHealth()
}

// covering returns the watch that covers a namespace, if any, or all for "".
func (ws *watchSet) covering(namespace string) []*watch {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if w := cmp.Or(ws.byNamespace[""], ws.byNamespace[namespace]); w != nil {
		return []*watch{w}
	} else if namespace != "" {
		return nil
	}
	return slices.SortedFunc(maps.Values(ws.byNamespace), func(a, b *watch) int { return strings.Compare(a.namespace, b.namespace) })
}

// areOwn reports whether the watches send requests of their own. Those of an uncached kind
// or a borrowed informer do not.
func (ws *watchSet) areOwn() bool {
	return ws.source.Options.Mode != Uncached && ws.source.Options.Informer == nil
}

func (ws *watchSet) own() []*watch {
	if !ws.areOwn() {
		return nil
	}
	return ws.covering("")
}
