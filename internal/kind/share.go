package kind

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
	"github.com/evenkeel-dev/evenkeel/internal/shard"
)

// share is the part of a kind that one replica caches. The zero share is the whole.
type share struct {
	// label is the one that the watch filters by.
	label string
	held  shard.Set
}

func (s share) whole() bool { return s.label == "" }

// covers reports whether s has all that the passes of a shard own. id may be nil.
func (s share) covers(id *shard.ID) bool { return s.whole() || id == nil || s.held.Has(id.Number) }

// sharing decides a kind's share. Nothing declares which kinds are children, so
// a kind is whole until a child's label shows up in it, and it is whole for good
// once it is read in a way that a share cannot answer.
type sharing struct {
	wanted atomic.Pointer[share]
	// primary is set if a sharded controller is for the resource.
	primary, hasChildren, pinned atomic.Bool
	// mu orders the changes of wanted.
	mu sync.Mutex
}

func (k *Kind) share() share {
	if s := k.sharing.wanted.Load(); s != nil {
		return *s
	}
	return share{}
}

// Split reports whether the cache leaves out the objects of other replicas.
func (k *Kind) Split() bool { return !k.share().whole() }

// labelled reports whether the objects that are written through k get a shard's label.
func (k *Kind) labelled() bool {
	return k.set.Layout != nil && !k.imaginary && !k.Options.Unsharded && k.Options.Informer == nil && k.Options.Mode != Uncached
}

// reshare works out the share again, and has the feeds list it if it changed.
func (k *Kind) reshare() {
	if !k.labelled() {
		return
	}
	s := &k.sharing
	s.mu.Lock()
	defer s.mu.Unlock()
	var next share
	switch layout := k.set.Layout; {
	case s.pinned.Load():
	case s.primary.Load():
		next = share{layout.ObjectLabel, k.set.heldShards()}
	case s.hasChildren.Load():
		next = share{layout.OwnerLabel, k.set.heldShards()}
	}
	was := k.share()
	if next == was {
		return
	}
	s.wanted.Store(&next)
	for _, f := range k.feedsFor("") {
		f.restart()
	}
	if was.whole() {
		k.Store.WakeReaders() // The watch no longer covers what they read.
	}
}

// MarkPrimary tells the declarations of k's resource, later ones too, that a
// sharded controller is for it.
func (k *Kind) MarkPrimary() {
	s := k.set
	s.mu.Lock()
	s.primaries = append(s.primaries, k.GroupKind())
	s.mu.Unlock()
	for _, other := range s.All() {
		if other.GroupKind() == k.GroupKind() && !other.sharing.primary.Swap(true) {
			if other.sharing.hasChildren.Load() {
				other.KeepWhole("it holds both children and a controller's own objects")
			}
			other.reshare()
		}
	}
}

// KeepWhole makes the cache whole for good.
func (k *Kind) KeepWhole(why string) {
	if !k.labelled() || k.sharing.pinned.Load() && !k.Split() {
		return
	}
	wasSplit := k.Split()
	if !k.sharing.pinned.Swap(true) && (wasSplit || k.sharing.primary.Load()) {
		k.log.Info("Caching the whole kind and not this replica's share, since " + why)
	}
	k.reshare()
}

// needWhole is KeepWhole for a read, which it holds until the cache can answer.
func (k *Kind) needWhole(ctx context.Context, namespace, why string) error {
	if !k.labelled() {
		return nil
	}
	k.KeepWhole(why)
	for _, f := range k.feedsFor(namespace) {
		if err := f.awaitList(ctx, share.whole); err != nil {
			k.Store.AwaitReady(pass.From(ctx).Interest(cache.Managed))
			return k.unavailable(fmt.Errorf("listing all of it: %w", err))
		}
	}
	return nil
}

// awaitShard waits until a feed has the objects of a shard, unless that is lost.
func (k *Kind) awaitShard(ctx context.Context, f *feed, id *shard.ID) error {
	err := f.awaitList(ctx, func(s share) bool { return s.covers(id) || !k.share().covers(id) })
	if err == nil && !k.share().covers(id) {
		return fmt.Errorf("this replica no longer holds shard %d", id.Number)
	}
	return err
}

// partial reports whether the cache may lack an object of its scope because that
// is another replica's. Shares change, so ask both before and after a read.
func (k *Kind) partial(namespace string) bool {
	if !k.labelled() {
		return false
	}
	for _, f := range k.feedsFor(namespace) {
		if filled := f.filled.Load(); filled != nil && !filled.whole() {
			return true
		}
	}
	return k.Split()
}

// shardOf returns the shard of the pass that ctx carries, or nil. Another Manager's shards say nothing of k.
func (k *Kind) shardOf(ctx context.Context) *shard.ID {
	if p := pass.From(ctx); p != nil && k.inCluster(p) {
		return p.Shard
	}
	return nil
}

// inShard reports whether any object with that key, once its label is right, is in the pass's own
// shard. An empty name stands for a whole namespace.
func (k *Kind) inShard(ctx context.Context, key object.Key) bool {
	id := k.shardOf(ctx)
	if id == nil || key == (object.Key{}) {
		return false
	}
	return (id.ByNamespace || k.sharing.primary.Load() && key.Name != "") && id.Has(key)
}

// needChildren returns once the cache has the children of the pass's object in a
// namespace or, if that is empty, in all.
func (k *Kind) needChildren(ctx context.Context, p *pass.Pass, namespace string) error {
	switch {
	case k.set.Layout == nil:
		return nil
	case p.Shard == nil:
		return k.needWhole(ctx, namespace, "controller "+p.Controller+" is not sharded, and has children of it")
	case k.sharing.primary.Load() && (namespace == "" || !k.inShard(ctx, object.Key{Namespace: namespace})):
		return k.needWhole(ctx, namespace, "it holds both children and a controller's own objects")
	}
	return nil
}

// ownerShard returns the value of the owner label that a child should have, if any.
func (k *Kind) ownerShard(p *pass.Pass, key object.Key) string {
	id := p.Shard
	// By namespace, a label must not hide anything from the holder of its namespace.
	if id == nil || !k.labelled() || k.sharing.primary.Load() || id.ByNamespace && (key == object.Key{} || !id.Has(key)) {
		return ""
	}
	return id.Value(id.Number)
}

// hideShardLabels moves them out of a new entry's object. A reconciler that copies
// labels into a selector or a Pod template must not pass those on.
func (k *Kind) hideShardLabels(e *cache.Entry) {
	var rest map[string]string
	for key, value := range e.Object.GetLabels() {
		if !shard.IsLabel(key) {
			continue
		}
		if rest == nil {
			rest = maps.Clone(e.Object.GetLabels()) // A borrowed informer shares its map.
		}
		delete(rest, key)
		if layout := k.set.Layout; layout != nil && key == layout.ObjectLabel {
			e.Shard = value
		} else if layout != nil && key == layout.OwnerLabel {
			e.OwnerShard = value
		}
	}
	if rest != nil && len(rest) == 0 {
		e.Object.SetLabels(nil)
	} else if rest != nil {
		e.Object.SetLabels(rest)
	}
}

// MissingShardLabel returns the label that e should be given, if any.
func (k *Kind) MissingShardLabel(e *cache.Entry) (key, value string) {
	if layout := k.set.Layout; k.labelled() && k.sharing.primary.Load() {
		if value := layout.Value(layout.Of(e.Key())); value != e.Shard {
			return layout.ObjectLabel, value
		}
	}
	return "", ""
}

// foreign reports whether e is outside the share.
func (k *Kind) foreign(s share, e *cache.Entry) bool {
	layout := k.set.Layout
	return !s.whole() && (s.label == layout.ObjectLabel && !s.held.Has(layout.Of(e.Key())) || k.labelledForOthers(s, e))
}

// labelledForOthers reports whether the selector of a share that is not whole leaves e out.
func (k *Kind) labelledForOthers(s share, e *cache.Entry) bool {
	layout, value := k.set.Layout, e.Shard
	if s.label == layout.OwnerLabel {
		value = e.OwnerShard
	}
	i, valid := layout.Index(value)
	return valid && !s.held.Has(i)
}

// watchedIn is entry for an object of a list or watch with the given share, in its cached form.
func (k *Kind) watchedIn(s share, obj object.Object) *cache.Entry {
	e := k.entry(obj)
	if k.inspectLabels(e); k.foreign(s, e) {
		stub := foreignEntry(e.Key(), e.ResourceVersion())
		stub.Shard = e.Shard
		return stub
	}
	return k.taken(e)
}

func (k *Kind) inspectLabels(e *cache.Entry) {
	if !k.labelled() {
		return
	}
	layout := k.set.Layout
	if _, isChild := layout.Index(e.OwnerShard); isChild && !k.sharing.primary.Load() && !k.sharing.hasChildren.Swap(true) {
		k.reshare()
	}
	if label, _ := k.misplaced(e); label != "" {
		k.set.mislabelled.AddRateLimited(misfit{k, e.Key()})
	}
}
