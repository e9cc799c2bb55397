package source

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"k8s.io/utils/ptr"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/shard"
)

// Hold makes the caches follow the shards that this replica holds. It returns once
// each has all that the server has now of those that are gained, or has given up.
func (set *Set) Hold(ctx context.Context, held, gained shard.Set) {
	set.mu.Lock()
	set.held = held
	set.mu.Unlock()
	var running sync.WaitGroup
	for _, s := range set.All() {
		if gained == (shard.Set{}) {
			s.Shards.reselect()
			continue
		}
		goals := map[*watch]goal{}
		for _, w := range s.watches.own() {
			goals[w] = w.informers.owe(gained)
		}
		s.Shards.reselect()
		s.takeovers.Add(1)
		for w, g := range goals {
			running.Go(func() {
				if w.catchUp(ctx, g, cache.NewHealth(nil)) {
					set.background(w.retryCatchUp)
				}
			})
		}
	}
	running.Wait()
}

func (set *Set) heldShards() shard.Set {
	set.mu.Lock()
	defer set.mu.Unlock()
	return set.held
}

// listGained widens the cache to a larger selection. It lists only the shards that are
// new or owed, with the objects that have no label. It returns the resourceVersion
// from which to watch, or "" if everything has to be listed.
func (w *watch) listGained(ctx context.Context, informer *cache.Informer, to selection, owed shard.Set) string {
	s, from := w.source, w.informers.cached.Load()
	if from == nil || to.all() || from.label != to.label || from.held.Minus(to.held) != (shard.Set{}) || w.informers.needsWholeList() {
		return ""
	}
	gained := selection{to.label, to.held.Minus(from.held.Minus(owed))}
	list := &cache.PartialList{
		Selects:       func(e *cache.Entry) bool { return !s.Shards.excludesByLabel(gained, e) },
		WasOtherShard: func(e *cache.Entry) bool { return s.Shards.excludes(*from, e) },
	}
	var err error
	list.ResourceVersion, err = s.Resource.List(ctx, w.collection(gained), func(obj object.Object) {
		list.Entries = append(list.Entries, informer.Entry(obj))
	})
	if err != nil {
		return "" // The whole list meets the same failure, and reports it.
	}
	resumeAt := w.partition.AddPartialList(list)
	if resumeAt == "" || resumeAt == list.ResourceVersion {
		return resumeAt
	}
	gainedAt := map[int]string{}
	maps.Copy(gainedAt, ptr.Deref(w.informers.gainedAt.Load(), nil))
	for i := range s.set.Layout.Count {
		if gained.held.Has(i) {
			gainedAt[i] = list.ResourceVersion
		}
	}
	w.informers.gainedAt.Store(&gainedAt)
	return resumeAt
}

// mayLag reports whether e can be older than what the last holder of the pass's shard
// wrote. That is so for an object of another shard, which listGained left out, until
// the watch has passed that list.
func (sh *Sharding) mayLag(ctx context.Context, e *cache.Entry) bool {
	id := sh.ofPass(ctx)
	if id == nil {
		return false
	}
	if own := id.Value(id.Number); cmp.Or(e.Shard, own) == own && cmp.Or(e.OwnerShard, own) == own {
		return false
	}
	return slices.ContainsFunc(sh.source.watches.covering(e.Object.GetNamespace()), func(w *watch) bool {
		listedAt := ptr.Deref(w.informers.gainedAt.Load(), nil)[id.Number]
		// By what is cached, since the wanted selection changes long before its list arrives.
		return listedAt != "" && !w.partition.Reached(listedAt) &&
			sh.excludesByLabel(selection{w.informers.cached.Load().label, shard.Set{}.With(id.Number, true)}, e)
	})
}
