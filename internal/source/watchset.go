package source

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
)

var errUnwatched = errors.New("its watch was stopped before the first list")

// watchSet is the watches of a Source: one for the cluster, or one for each namespace.
type watchSet struct {
	source *Source
	// selected is set before the first watch starts, if NamespaceLabels applies.
	selected *selectedNamespaces
	// added counts the watches that have been added.
	added atomic.Int64

	mu          sync.Mutex
	byNamespace map[string]*watch
	troubles    troubles

	// healthMu orders the changes of the Source's Health, and guards the rest.
	healthMu sync.Mutex
	// complete is set once all the first watches have been added.
	complete bool
	// namespacesErr is what is wrong with the watch of Namespaces.
	namespacesErr error

	// discovery is the Health of the search for the resource, which comes before any watch.
	discovery atomic.Pointer[cache.Health]
}

// retryNow ends the pauses of all that has failed.
func (ws *watchSet) retryNow() {
	if discovery := ws.discovery.Load(); discovery != nil {
		discovery.RetryNow()
	}
	for _, w := range ws.own() {
		w.health.RetryNow()
	}
}

// discover returns what the server has said of the resource after since, or nil if ctx ends first.
func (ws *watchSet) discover(ctx context.Context, since api.Moment, health *cache.Health) *api.Info {
	var retries cache.Retries
	for {
		info, err := ws.source.Resource.DiscoverSince(ctx, since)
		if err == nil {
			return info
		}
		if retries.Wait(ctx, health, err); ctx.Err() != nil {
			return nil
		}
		if errors.Is(err, api.ErrNotServed) {
			since = ws.source.set.Client.Now()
		}
	}
}

// run keeps the cache filled until ctx ends.
func (ws *watchSet) run(ctx context.Context, started api.Moment) {
	s := ws.source
	discovery := s.loggingHealth(s.log, func(problem error) {
		if problem != nil {
			s.Health.Failed(problem)
		}
	})
	ws.discovery.Store(discovery)
	info := ws.discover(ctx, started, discovery)
	if info == nil {
		return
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
	w.health = s.loggingHealth(w.log, func(error) {
		ws.refile(w)
		ws.updateHealth()
	})
	if s.Options.Mode != Uncached {
		w.partition = s.Store.AddPartition(namespace)
	}
	ws.mu.Lock()
	ws.byNamespace[namespace] = w
	ws.added.Add(1)
	ws.troubles.file(w, true)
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
	ws.troubles.file(w, false)
	ws.mu.Unlock()
	if w.stop(); w.partition != nil {
		w.partition.Close()
	}
	ws.updateHealth()
}

// watchOf returns the one watch that covers a namespace, or nil. It needs ws.mu.
func (ws *watchSet) watchOf(namespace string) *watch {
	return cmp.Or(ws.byNamespace[""], ws.byNamespace[namespace])
}

// covers reports whether covering would return any.
func (ws *watchSet) covers(namespace string) bool {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	return ws.watchOf(namespace) != nil || namespace == "" && len(ws.byNamespace) > 0
}

// covering returns the watch that covers a namespace, if any, or all for "".
func (ws *watchSet) covering(namespace string) []*watch {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if w := ws.watchOf(namespace); w != nil {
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
