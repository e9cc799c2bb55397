package children

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/api"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/resource"
)

// Kind is a declared kind of child.
type Kind struct {
	resource.Kind
	api.UpdateStrategy
	orphans *controller.Index[*unstructured.Unstructured, orphanKey]
}

// orphanKey files an object with no controller under each of its labels, and under
// none. A list by selector would cost each pass a scan of the namespace.
type orphanKey struct{ namespace, label, value string }

// IndexOrphans lets parents of the given scope adopt objects of this kind.
func (k *Kind) IndexOrphans(namespacedParents bool) {
	k.orphans = controller.NewIndex(k.Kind.Kind, func(obj *unstructured.Unstructured) []orphanKey {
		if !orphan(obj) {
			return nil
		}
		keys := []orphanKey{{}}
		if namespacedParents {
			keys[0].namespace = obj.GetNamespace()
		}
		for label, value := range obj.GetLabels() {
			keys = append(keys, orphanKey{keys[0].namespace, label, value})
		}
		return keys
	})
}

func orphan(obj metav1.Object) bool {
	return metav1.GetControllerOfNoCopy(obj) == nil && obj.GetDeletionTimestamp() == nil
}

// Claim finds the children, adopting and releasing as the selector says.
func (f *Family) Claim(ctx context.Context) error {
	for _, k := range f.Kinds {
		kept, err := f.keep(ctx, k)
		if err != nil {
			return err
		}
		adopted, err := f.Adopt(ctx, k, f.Selector)
		if err != nil {
			return err
		}
		all := slices.Concat(kept, adopted)
		if len(adopted) > 0 {
			slices.SortFunc(all, func(a, b *unstructured.Unstructured) int { return cmp.Compare(f.id(k, a).Name, f.id(k, b).Name) })
		}
		for _, child := range all {
			f.Observed[f.id(k, child)] = child
		}
		f.Groups = append(f.Groups, resource.Group{Info: k.Info, Objects: all})
	}
	return nil
}

// keep returns the owned objects that are this controller's, and releases those
// that no longer match.
func (f *Family) keep(ctx context.Context, k *Kind) (kept []*unstructured.Unstructured, err error) {
	owned, err := k.Owned(ctx)
	if err != nil {
		return nil, err
	}
	for _, child := range owned {
		decorator := child.GetAnnotations()[decoratorAnnotation]
		switch {
		case !metav1.IsControlledBy(child, f.Parent):
		case f.Selector == nil && decorator == f.Decorator, f.Selector != nil && f.Selector.Matches(labels.Set(child.GetLabels())):
			kept = append(kept, child)
		case f.Selector != nil && decorator == "" && f.Parent.GetDeletionTimestamp() == nil:
			_, err := k.edit(ctx, child, func(obj *unstructured.Unstructured) { obj.SetOwnerReferences(f.otherOwners(obj)) })
			if err != nil {
				return nil, fmt.Errorf("cannot release %s: %w", f.id(k, child), err)
			}
		}
	}
	return kept, nil
}

func (f *Family) otherOwners(obj metav1.Object) []metav1.OwnerReference {
	refs := slices.DeleteFunc(obj.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return ref.UID == f.Parent.GetUID() })
	if len(refs) == 0 {
		return nil
	}
	return refs
}

// Adopt takes the orphans that match selector, which may be nil, and returns them.
func (f *Family) Adopt(ctx context.Context, k *Kind, selector labels.Selector) (adopted []*unstructured.Unstructured, err error) {
	if selector == nil || f.Parent.GetDeletionTimestamp() != nil {
		return nil, nil
	}
	key := orphanKey{namespace: f.Parent.GetNamespace()}
	requirements, _ := f.Selector.Requirements()
	for _, r := range requirements {
		if values := r.ValuesUnsorted(); len(values) == 1 && r.Operator() != selection.NotIn {
			key.label, key.value = r.Key(), values[0]
		}
	}
	orphans, err := k.orphans.Lookup(ctx, key)
	if err != nil {
		return nil, err
	}
	for _, child := range orphans {
		if child.GetUID() == f.Parent.GetUID() || !selector.Matches(labels.Set(child.GetLabels())) {
			continue
		}
		if err := f.confirm(ctx); err != nil {
			return nil, err
		}
		stored, err := k.edit(ctx, child, func(obj *unstructured.Unstructured) {
			obj.SetOwnerReferences(append(f.otherOwners(obj), *metav1.NewControllerRef(f.Parent, f.parents.GVK)))
		})
		if err != nil {
			return nil, fmt.Errorf("cannot adopt %s: %w", f.id(k, child), err)
		}
		adopted = append(adopted, stored)
	}
	return adopted, nil
}

// confirm asks the server, since the orphan may be one that the parent's own
// deletion has just left, and the garbage collector would delete it if it were taken back.
func (f *Family) confirm(ctx context.Context) error {
	if f.confirmed {
		return nil
	}
	now, err := f.parents.Live().Untracked().Get(ctx, f.Parent.GetNamespace(), f.Parent.GetName())
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	} else if err != nil || now.GetUID() != f.Parent.GetUID() || now.GetDeletionTimestamp() != nil {
		return f.parents.Overtaken(f.Parent)
	}
	f.confirmed = true
	return nil
}

// edit changes only the version that the pass has judged.
func (k *Kind) edit(ctx context.Context, seen *unstructured.Unstructured, change func(*unstructured.Unstructured)) (*unstructured.Unstructured, error) {
	stored, err := k.Update(ctx, seen, func(obj *unstructured.Unstructured) error {
		if obj.GetResourceVersion() != seen.GetResourceVersion() {
			return k.Overtaken(seen)
		}
		change(obj)
		return nil
	})
	if apierrors.IsNotFound(err) {
		err = k.Overtaken(seen)
	}
	return stored, err
}
