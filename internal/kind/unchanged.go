package kind

import (
	"cmp"
	"context"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
	"github.com/evenkeel-dev/evenkeel/internal/typed"
)

// Unchanged is the short way through Apply for the commonest case by far: the
// cache has the object, and it is as obj says. It compares Go values and builds
// no request. In any other case it returns nil, and Apply has to decide.
func (r Reader) Unchanged(ctx context.Context, relation Relation, obj object.Object) *cache.Entry {
	p, info := pass.From(ctx), r.Resource.Known()
	if p == nil || info == nil || r.Live || r.Options.Mode != Full || r.Options.Transform != nil || relation.Unowned && relation.Adopt || p.Owner.Object.GetLabels()[object.OwnerLabel] != "" {
		return nil
	}
	if kind := obj.GetObjectKind().GroupVersionKind(); kind != (schema.GroupVersionKind{}) && kind != r.Resource.GVK {
		return nil
	}
	key := object.Key{Namespace: r.namespaceOr(cmp.Or(obj.GetNamespace(), p.Owner.Object.GetNamespace())), Name: obj.GetName()}
	if e := r.Store.Get(key, cache.Interest{}); e == nil || r.readiness(ctx, key.Namespace) != nil || r.Store.Doubted(key) || r.mayLag(ctx, e) {
		return nil
	}
	wish := wishOf(obj)
	// A child in another namespace needs a finalizer on its owner.
	if !relation.Unowned && (!object.Referable(p.Owner.Object, key.Namespace) || r.needChildren(ctx, p, key.Namespace) != nil || r.makeChild(p, key, wish.Metadata, relation) != nil) {
		return nil
	}
	live, manager := r.Store.Get(key, r.interest(ctx, cache.Managed)), managerFor(p, relation)
	if live == nil || !relation.Unowned && !object.Controls(p.Owner.Object, live.Object) || inherits(p, live, relation) || !r.holds(live, manager, wish) {
		return nil
	}
	if r.inCluster(p) {
		p.Keep(r.GroupKind(), key)
	}
	if !relation.Unowned {
		p.Want(r.GroupKind())
		p.Note(func(a *pass.Asked) { a.HasChildren = true })
	}
	r.traceRead(ctx, "apply", object.Name(key), "unchanged")
	p.Saw(live)
	return live
}

func wishOf(obj object.Object) typed.Wish {
	wish := typed.Wish{Object: obj, Metadata: &metav1.ObjectMeta{
		Labels: obj.GetLabels(), Annotations: obj.GetAnnotations(), Finalizers: obj.GetFinalizers(), OwnerReferences: obj.GetOwnerReferences(),
	}}
	dropMarks(wish.Metadata)
	return wish
}

// storedAsWished is the short way to see that an apply of source, which may be
// nil, leaves nothing to remember.
func (k *Kind) storedAsWished(p *pass.Pass, relation Relation, source object.Object, result *cache.Entry) bool {
	if source == nil || k.Options.reduces() {
		return false
	}
	wish := wishOf(source)
	return (relation.Unowned || k.makeChild(p, result.Key(), wish.Metadata, relation) == nil) && k.holds(result, managerFor(p, relation), wish)
}

func (k *Kind) holds(e *cache.Entry, manager string, wish typed.Wish) bool {
	applied, found := e.Applied(manager)
	if !found || e.Reduced || e.Broken != nil {
		return false
	}
	live := typed.Live{Object: e.Object, Mark: cache.OwnerMark, Owner: string(object.ControllerUID(e.Object))}
	if e.OwnerShard != "" {
		live.Labels = with(maps.Clone(e.Object.GetLabels()), k.set.Layout.OwnerLabel, e.OwnerShard)
	}
	return wish.HeldBy(live, k.memory.parse(applied).Paths())
}
