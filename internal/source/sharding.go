package source

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/utils/ptr"

	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
	"github.com/evenkeel-dev/evenkeel/internal/shard"
)

// selection is the shards of a kind that one replica caches. The zero selection is all of them.
type selection struct {
	// label is the one that the watch filters by: that of an object's own shard, or of its owner's.
	label string
	held  shard.Set
}

func (s selection) all() bool { return s.label == "" }

// covers reports whether s has all that the passes of a shard own.
func (s selection) covers(id *shard.ID) bool { return s.all() || s.held.Has(id.Number) }

// Sharding decides which shards a Source caches. Nothing declares which kinds are
// children, so a Source caches all until it sees an object with a child's shard label.
// It caches all for good once it is read in a way that some shards cannot answer.
type Sharding struct {
	source *Source
	// layout is nil without shards.
	layout    *shard.Layout
	selection atomic.Pointer[selection]
	// settled is the last value of selection that every watch was seen to have listed.
	settled atomic.Pointer[selection]
	// primary is set if a sharded controller reconciles the kind, and pinned by CacheAll.
	primary, hasChildren, pinned atomic.Bool
	// mu orders the changes of selection.
	mu sync.Mutex
}

// enabled reports whether the objects that are written through the Source get a shard label.
func (sh *Sharding) enabled() bool {
	s := sh.source
	return sh.layout != nil && !s.singleton && !s.Options.Unsharded && s.watches.areOwn()
}

// wanted is the selection that the watches have, or are about to get.
func (sh *Sharding) wanted() selection { return ptr.Deref(sh.selection.Load(), selection{}) }

// Split reports whether the cache leaves out the objects of other replicas.
func (sh *Sharding) Split() bool { return !sh.wanted().all() }

// reselect works out the selection again, and restarts the informers if it has changed.
func (sh *Sharding) reselect() {
	if !sh.enabled() {
		return
	}
	sh.mu.Lock()
	defer sh.mu.Unlock()
	var next selection
	switch set := sh.source.set; {
	case sh.pinned.Load():
	case sh.primary.Load():
		next = selection{sh.layout.ObjectLabel, set.heldShards()}
	case sh.hasChildren.Load():
		next = selection{sh.layout.OwnerLabel, set.heldShards()}
	}
	was := sh.wanted()
	if next == was {
		return
	}
	sh.selection.Store(&next)
	for _, w := range sh.source.watches.covering("") {
		w.informers.restart()
	}
	if was.all() {
		sh.source.Store.WakeReaders() // The watch no longer covers what they read.
	}
}

const whyBoth = "it holds both children and a controller's own objects"

// MarkPrimary tells all Sources of the kind, later ones too, that a sharded controller reconciles it.
func (sh *Sharding) MarkPrimary() {
	set, kind := sh.source.set, sh.source.GroupKind()
	set.mu.Lock()
	set.primaries = append(set.primaries, kind)
	set.mu.Unlock()
	for _, s := range set.All() {
		if s.GroupKind() == kind && !s.Shards.primary.Swap(true) {
			if s.Shards.hasChildren.Load() {
				s.Shards.CacheAll(whyBoth)
			}
			s.Shards.reselect()
		}
	}
}

// CacheAll has the Source cache all shards from now on.
func (sh *Sharding) CacheAll(why string) {
	wasSplit := sh.Split()
	if !sh.enabled() || sh.pinned.Load() && !wasSplit {
		return
	}
	if !sh.pinned.Swap(true) && (wasSplit || sh.primary.Load()) {
		sh.source.log.Info("Caching the whole kind and not this replica's share, since " + why)
	}
	sh.reselect()
}

// awaitAll is CacheAll for a read, which it holds up until the cache can answer.
func (sh *Sharding) awaitAll(ctx context.Context, namespace, why string) error {
	if !sh.enabled() {
		return nil
	}
	sh.CacheAll(why)
	for _, w := range sh.unsettled(namespace) {
		if err := w.awaitList(ctx, func() bool { return w.informers.selects(selection.all) }); err != nil {
			sh.source.wakeWhenReady(ctx)
			return sh.source.unavailable(fmt.Errorf("listing all of it: %w", err))
		}
	}
	return nil
}

// unsettled returns the watches of a namespace, where "" stands for all, that have yet to list the wanted selection.
func (sh *Sharding) unsettled(namespace string) []*watch {
	wanted := sh.selection.Load()
	if sh.settled.Load() == wanted {
		return nil
	}
	watches := slices.DeleteFunc(sh.source.watches.covering(namespace), func(w *watch) bool {
		return w.informers.settledOn(ptr.Deref(wanted, selection{}))
	})
	if namespace == "" && len(watches) == 0 {
		sh.settled.Store(wanted) // A watch that is added later begins with it.
	}
	return watches
}

// await waits until the watches of a namespace, where "" stands for all, have the objects of a shard, unless that is lost.
func (sh *Sharding) await(ctx context.Context, namespace string, id *shard.ID) error {
	for _, w := range sh.unsettled(namespace) {
		if err := w.awaitList(ctx, func() bool {
			return w.informers.selects(func(s selection) bool { return s.covers(id) || !sh.wanted().covers(id) })
		}); err != nil {
			return err
		}
	}
	if !sh.wanted().covers(id) {
		return fmt.Errorf("this replica no longer holds shard %d", id.Number)
	}
	return nil
}

// awaitChildren returns once the cache has the shards in which p's object can have
// children in a namespace or, if that is empty, in any.
func (sh *Sharding) awaitChildren(ctx context.Context, p *pass.Pass, namespace string) error {
	switch {
	case sh.layout == nil:
		return nil
	case p.Shard == nil:
		return sh.awaitAll(ctx, namespace, "controller "+p.Controller+" is not sharded, and has children of it")
	case sh.primary.Load() && !sh.inOwn(ctx, object.Key{Namespace: namespace}):
		return sh.awaitAll(ctx, namespace, whyBoth)
	}
	return nil
}

// lacksSome reports whether the cache may lack an object because that is another replica's.
func (sh *Sharding) lacksSome(namespace string) bool {
	return sh.enabled() && (slices.ContainsFunc(sh.source.watches.covering(namespace), func(w *watch) bool {
		return !ptr.Deref(w.informers.cached.Load(), selection{}).all()
	}) || sh.Split())
}

// ofPass returns the shard of the pass that ctx carries, or nil.
func (sh *Sharding) ofPass(ctx context.Context) *shard.ID {
	if p := pass.From(ctx); p != nil && sh.source.Serves(p) {
		return p.Shard
	}
	return nil
}

// inOwn reports whether any object with that key, once its label is correct, is in the
// pass's own shard. An empty name stands for a whole namespace.
func (sh *Sharding) inOwn(ctx context.Context, key object.Key) bool {
	id := sh.ofPass(ctx)
	return id != nil && key != (object.Key{}) && (id.ByNamespace || sh.primary.Load() && key.Name != "") && id.Has(key)
}
