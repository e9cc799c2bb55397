package source

import (
	"github.com/evenkeel-dev/evenkeel/internal/api"
)

// watchGroup is the watches of a Source that have something in common.
type watchGroup struct {
	members map[*watch]struct{}
	// least is what first returns, or nil if that has to be found again.
	least *watch
}

func (g *watchGroup) set(w *watch, member bool) {
	if !member {
		if delete(g.members, w); g.least == w {
			g.least = nil
		}
		return
	}
	if g.members == nil {
		g.members = map[*watch]struct{}{}
	}
	if g.members[w] = struct{}{}; g.least != nil && w.namespace < g.least.namespace {
		g.least = w
	}
}

func (g *watchGroup) size() int { return len(g.members) }

// first returns the member whose namespace sorts first, so that an error keeps naming the same one, or nil.
func (g *watchGroup) first() *watch {
	if g.least == nil && g.size() > 0 {
		for w := range g.members {
			if g.least == nil || w.namespace < g.least.namespace {
				g.least = w
			}
		}
	}
	return g.least
}

// troubles files the watches with which something is wrong, so that neither a read
// nor a change of one watch has to visit those of all other namespaces.
type troubles struct {
	// unready make a read wait or fail, and unsynced keep the whole Source from being synced.
	unready, unsynced watchGroup
	// failing have a problem, and for those that are down it is an outage.
	failing, down watchGroup
	// behind have not caught up after a takeover.
	behind watchGroup
}

// file puts w in the groups that its state calls for or, if it has been removed, in none.
func (t *troubles) file(w *watch, present bool) {
	opts, synced := &w.source.Options, w.health.IsSynced()
	_, problem := w.health.Problem()
	refused := problem != nil && !api.IsServerDown(problem)
	t.unready.set(w, present && (!synced || refused && opts.Optional))
	// One selected namespace without the permission must not keep the others from being served.
	t.unsynced.set(w, present && !synced && (!refused || opts.NamespaceLabels == nil))
	t.failing.set(w, present && problem != nil)
	t.down.set(w, present && problem != nil && !refused)
	t.behind.set(w, present && w.behind.Load() != nil)
}

// refile follows each change of a watch's health, or of whether it is behind.
func (ws *watchSet) refile(w *watch) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.troubles.file(w, ws.byNamespace[w.namespace] == w)
}

// firstOf returns the first watch in one of ws.troubles that covers a namespace, where "" stands for all, or nil.
func (ws *watchSet) firstOf(g *watchGroup, namespace string) *watch {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if namespace == "" {
		return g.first()
	}
	w := ws.watchOf(namespace)
	if _, member := g.members[w]; !member {
		return nil
	}
	return w
}
