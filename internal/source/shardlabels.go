package source

import (
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
	"github.com/evenkeel-dev/evenkeel/internal/shard"
)

// hideLabels moves the shard labels out of a new entry's object. A reconciler that
// copies labels into a selector or a Pod template must not pass those on.
func (sh *Sharding) hideLabels(e *cache.Entry) {
	var rest map[string]string
	for key, value := range e.Object.GetLabels() {
		if !shard.IsLabel(key) {
			continue
		}
		if rest == nil {
			rest = maps.Clone(e.Object.GetLabels()) // A borrowed informer shares its map.
		}
		if delete(rest, key); sh.layout != nil && key == sh.layout.ObjectLabel {
			e.Shard = value
		} else if sh.layout != nil && key == sh.layout.OwnerLabel {
			e.OwnerShard = value
		}
	}
	if rest != nil && len(rest) == 0 {
		e.Object.SetLabels(nil)
	} else if rest != nil {
		e.Object.SetLabels(rest)
	}
}

// excludes reports whether e is outside a selection.
func (sh *Sharding) excludes(s selection, e *cache.Entry) bool {
	return !s.all() && (s.label == sh.layout.ObjectLabel && !s.held.Has(sh.layout.Of(e.Key())) || sh.excludesByLabel(s, e))
}

// excludesByLabel reports whether the label selector for s, which is not all, leaves e out.
func (sh *Sharding) excludesByLabel(s selection, e *cache.Entry) bool {
	value := e.Shard
	if s.label == sh.layout.OwnerLabel {
		value = e.OwnerShard
	}
	i, valid := sh.layout.Index(value)
	return valid && !s.held.Has(i)
}

// ownerLabel returns the value of the shard label for a child of p's object, or "" for none.
func (sh *Sharding) ownerLabel(p *pass.Pass, key object.Key) string {
	id := p.Shard
	// By namespace, a label must not hide anything from the holder of its namespace.
	if id == nil || !sh.enabled() || sh.primary.Load() || id.ByNamespace && (key == object.Key{} || !id.Has(key)) {
		return ""
	}
	return id.Value(id.Number)
}

// LabelsDue returns the label that e, a version of p's object, lacks and should be given, or nil.
func (s *Source) LabelsDue(p *pass.Pass, e *cache.Entry) map[string]*string {
	if sh := s.Shards; p.Shard != nil && !e.Terminating() && sh.enabled() && sh.primary.Load() {
		if value := sh.layout.Value(sh.layout.Of(e.Key())); value != e.Shard {
			return map[string]*string{sh.layout.ObjectLabel: &value}
		}
	}
	return nil
}

// inspect learns from the labels of each object that a watch delivers.
func (sh *Sharding) inspect(e *cache.Entry) {
	if !sh.enabled() {
		return
	}
	if _, isChild := sh.layout.Index(e.OwnerShard); isChild && !sh.primary.Load() && !sh.hasChildren.Swap(true) {
		sh.reselect()
	}
	if sh.Correction(e) != nil {
		sh.source.set.Mislabelled(sh.source, e.Key())
	}
}

// Correction returns the change to a label that hides the untransformed e from its
// own shard, as in a copy of another object's manifest, or nil. A nil value removes the label.
func (sh *Sharding) Correction(e *cache.Entry) map[string]*string {
	layout := sh.layout
	label, value, subject := layout.ObjectLabel, e.Shard, e.Key()
	if !sh.primary.Load() {
		label, value = layout.OwnerLabel, e.OwnerShard
	}
	named, valid := layout.Index(value)
	if !valid {
		return nil // Every replica sees it.
	}
	if label == layout.OwnerLabel && !layout.ByNamespace {
		// Other controllers copy labels to objects of their own, and would put them back.
		var ours bool
		if subject, ours = sh.source.set.shardedOwner(e.Object); !ours {
			return nil
		}
	}
	switch own := layout.Of(subject); {
	case own == named:
		return nil
	case label == layout.OwnerLabel && layout.ByNamespace: // Its owner may be in any shard.
		return map[string]*string{label: nil}
	default:
		return map[string]*string{label: new(layout.Value(own))}
	}
}

// shardedOwner returns the key of child's owner, if a sharded controller reconciles that.
func (set *Set) shardedOwner(child object.Object) (object.Key, bool) {
	kind, key := object.RemoteOwner(child)
	if ref := metav1.GetControllerOfNoCopy(child); ref != nil {
		kind, key = schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind(), object.Key{Namespace: child.GetNamespace(), Name: ref.Name}
	}
	for _, s := range set.All() {
		if s.GroupKind() == kind && s.Shards.primary.Load() && s.Resource.Known() != nil {
			key.Namespace = s.NamespaceOr(key.Namespace)
			return key, true
		}
	}
	return key, false
}
