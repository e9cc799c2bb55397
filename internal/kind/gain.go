package kind

import (
	"cmp"
	"context"
	"maps"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/shard"
)

// extend brings a feed from its last share to a larger one by listing only the
// shards that are new or owed, with the objects that have no label. It returns
// the version from which to watch, or "" if all has to be listed.
func (k *Kind) extend(ctx context.Context, f *feed, informer *cache.Informer, to share, owed shard.Set) string {
	from := f.filled.Load()
	if from == nil || to.whole() || from.label != to.label || from.held.Minus(to.held) != (shard.Set{}) || f.hasLeftOut() || f.relisting() {
		return ""
	}
	asked := share{to.label, to.held.Minus(from.held.Minus(owed))}
	addition := &cache.PartialList{
		Selects:       func(e *cache.Entry) bool { return !k.labelledForOthers(asked, e) },
		WasOtherShard: func(e *cache.Entry) bool { return k.foreign(*from, e) },
	}
	var err error
	addition.ResourceVersion, err = k.Resource.Each(ctx, k.collectionOf(f.namespace, asked), func(obj object.Object) {
		addition.Entries = append(addition.Entries, informer.Entry(obj))
	})
	if err != nil {
		return "" // The whole list meets the same failure, and reports it.
	}
	version := f.cache.Add(addition)
	if version == "" || version == addition.ResourceVersion {
		return version
	}
	addedAt := map[int]string{}
	if earlier := f.addedAt.Load(); earlier != nil {
		maps.Copy(addedAt, *earlier)
	}
	for i := range k.set.Layout.Count {
		if asked.held.Has(i) {
			addedAt[i] = addition.ResourceVersion
		}
	}
	f.addedAt.Store(&addedAt)
	return version
}

// leftOut notes another replica's object that a wrong label has brought here. If
// that cannot be corrected, a list of the object's own shard does not have it.
func (k *Kind) leftOut(f *feed, informer int, e *cache.Entry) {
	if _, valid := k.set.Layout.Index(e.Shard); valid {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.mislabelled = informer
	}
}

// hasLeftOut reports whether there was such an object in or after the last whole list.
func (l *lists) hasLeftOut() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.mislabelled >= l.relisted
}

// mayLag reports whether e, which may be nil, can be older than what the last
// holder of the pass's shard wrote: it is of another shard, which the gain did not list.
func (k *Kind) mayLag(ctx context.Context, e *cache.Entry) bool {
	id := k.shardOf(ctx)
	if id == nil || e == nil {
		return false
	}
	if own := id.Value(id.Number); cmp.Or(e.Shard, own) == own && cmp.Or(e.OwnerShard, own) == own {
		return false
	}
	for _, f := range k.feedsFor(e.Object.GetNamespace()) {
		// By what the feed has, since the kind's share is whole long before that list arrives.
		if addedAt := f.addedAt.Load(); addedAt != nil && (*addedAt)[id.Number] != "" && !f.cache.Reached((*addedAt)[id.Number]) &&
			k.labelledForOthers(share{f.filled.Load().label, shard.Set{}.With(id.Number, true)}, e) {
			return true
		}
	}
	return false
}
