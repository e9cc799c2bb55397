// Package children decides which objects belong to the object of a pass, and deletes
// those that it no longer wants.
//
// A child has a controller reference to its owner. Where that cannot work, as across
// namespaces, it is a remote child: it has the owner's UID in a label, and the owner
// has a finalizer under which the loop deletes it.
package children

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/kind"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

// Relation says how an object that a pass writes stands to the pass's object.
type Relation struct {
	// Unowned leaves the object's owners as they are.
	Unowned bool
	// Adopt takes an object that has no controller.
	Adopt bool
	// Remote allows a child outside the namespace of its owner.
	Remote bool
	// Shared, with Unowned, changes no value of another writer's, and has the fields taken back as a child would be deleted.
	Shared bool
}

// Children is the children of one kind. It has no state of its own.
type Children struct{ kind kind.Kind }

// Of returns the Children that are read and written through k.
func Of(k kind.Kind) Children { return Children{k} }

// Create stores a copy of obj, as a child if there is a pass.
func (c Children) Create(ctx context.Context, obj object.Object, relation Relation) (*cache.Entry, error) {
	p := pass.From(ctx)
	switch kind := c.kind.Resource.GVK.Kind; {
	case relation.Adopt:
		return nil, errors.Permanent(fmt.Errorf("cannot create a %s with Adopt, since Create takes no existing object; use Apply, or leave Adopt out", kind))
	case relation.Shared:
		return nil, errors.Permanent(fmt.Errorf("cannot create a %s with Shared, since only an apply has a share of an object; use Apply", kind))
	case p == nil || relation.Unowned:
		return c.kind.Create(ctx, obj, nil)
	}
	return c.kind.Create(ctx, obj, func(key object.Key, obj object.Object) error {
		if err := c.kind.Source.Ready(ctx, key.Namespace); err != nil {
			return err
		}
		if err := c.Mark(ctx, p, key, obj, relation); err != nil {
			return err
		}
		if err := p.Owner.Confirm(ctx); err != nil {
			return err
		}
		p.Note(func(n *pass.Notes) { n.HasChildren = true })
		return c.holdOwner(ctx, p, key)
	})
}

// Mark gives meta what ties it to p's object, and what keeps it in the cache.
func (c Children) Mark(ctx context.Context, p *pass.Pass, key object.Key, meta metav1.Object, relation Relation) error {
	owner := p.Found.Object
	refs := slices.DeleteFunc(slices.Clone(meta.GetOwnerReferences()), func(ref metav1.OwnerReference) bool { return ref.UID == owner.GetUID() })
	if why := c.whyNoChild(p, key, refs, relation); why != "" {
		return errors.Permanent(errors.New(c.kind.Resource.Describe(key) + " " + why))
	}
	given := meta.GetLabels()
	if object.Referable(owner, key.Namespace) {
		refs = append(refs, *metav1.NewControllerRef(owner, owner.GetObjectKind().GroupVersionKind()))
	} else {
		given = object.With(maps.Clone(given), object.OwnerLabel, string(owner.GetUID()))
		meta.SetAnnotations(object.With(maps.Clone(meta.GetAnnotations()), object.OwnerAnnotation, object.OwnerName(owner)))
	}
	meta.SetOwnerReferences(refs)
	all, err := c.kind.Source.ChildLabels(ctx, p, key, given)
	meta.SetLabels(all)
	return err
}

func (c Children) whyNoChild(p *pass.Pass, key object.Key, refs []metav1.OwnerReference, relation Relation) string {
	const unowned = "; write it with controller.Unowned"
	owner := p.Found.Object
	switch other := metav1.GetControllerOfNoCopy(&metav1.ObjectMeta{OwnerReferences: refs}); {
	case owner.GetUID() == "":
		return "cannot be a child, since the controller has no object" + unowned
	case !c.kind.Source.Serves(p): // In another cluster, the garbage collector would find no owner.
		return "cannot be a child, since its Kind was declared on another Manager" + unowned
	case key.Namespace != "" && !object.Referable(owner, key.Namespace) && !relation.Remote:
		return "is outside its owner's namespace, " + owner.GetNamespace() +
			"; if the owner's author may put objects there, write it with controller.Remote, and otherwise leave its namespace empty"
	case other != nil:
		return fmt.Sprintf("names %s %s as its controller, so it cannot be a child%s", other.Kind, other.Name, unowned)
	}
	return ""
}

// holdOwner comes before the write of a child. For a remote one it stores the owner's finalizer.
func (c Children) holdOwner(ctx context.Context, p *pass.Pass, key object.Key) error {
	if object.Referable(p.Found.Object, key.Namespace) || api.IsDryRun(ctx) {
		return nil
	}
	return p.Owner.Hold(ctx, c.Finalizer(p, RemoteChildren))
}

// NamespaceFor returns where p writes an object that names the given namespace.
func (c Children) NamespaceFor(p *pass.Pass, given string) string {
	return c.kind.Source.NamespaceOr(cmp.Or(given, p.Found.Object.GetNamespace()))
}
