package children

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/api"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/form"
)

// Prune deletes the children that are not wanted. One failure stops no other write.
func (f *Family) Prune(ctx context.Context, wanted []Child) error {
	keep := make(map[ID]bool, len(wanted))
	for _, child := range wanted {
		keep[child.ID] = true
	}
	var errs []error
	for i, k := range f.Kinds {
		for _, live := range f.Groups[i].Objects {
			if !keep[f.id(k, live)] {
				errs = append(errs, f.delete(ctx, k, live, "the hook does not list it"))
			}
		}
	}
	return errors.Join(errs...)
}

func (f *Family) delete(ctx context.Context, k *Kind, child *unstructured.Unstructured, why string) error {
	if child.GetDeletionTimestamp() != nil {
		return nil
	}
	logr.FromContextOrDiscard(ctx).Info("Deleting a child", "child", f.id(k, child).String(), "why", why)
	return k.Delete(ctx, child)
}

// Write creates and updates the wanted children. usual is the method for kinds
// that name none. taken are those whose name belongs to another object.
func (f *Family) Write(ctx context.Context, wanted []Child, usual api.Method) (taken []string, err error) {
	var errs []error
	for _, child := range wanted {
		method := child.Kind.method(usual)
		if live := f.Observed[child.ID]; live != nil {
			errs = append(errs, f.update(ctx, child, live, method))
			continue
		}
		// The read subscribes, so the pass is repeated when the name comes free.
		if _, err := child.Kind.Get(ctx, child.Form.GetNamespace(), child.Form.GetName()); err == nil {
			taken = append(taken, child.ID.String())
		} else if apierrors.IsNotFound(err) {
			errs = append(errs, f.create(ctx, child, method))
		} else {
			errs = append(errs, err)
		}
	}
	return taken, errors.Join(errs...)
}

// Matches reports whether a child exists in the form that is wanted.
func (f *Family) Matches(child Child) bool {
	live := f.Observed[child.ID]
	return live != nil && len(child.Form.Compare(live, f.FieldManager).Paths) == 0
}

func (f *Family) create(ctx context.Context, child Child, method api.Method) (err error) {
	var stored *unstructured.Unstructured
	if f.ServerSide {
		stored, _, err = child.Kind.Apply(ctx, child.Form.New())
	} else if stored, err = child.Kind.Create(ctx, child.Form.New()); apierrors.IsAlreadyExists(err) {
		err = child.Kind.Overtaken(child.Form)
	}
	if err != nil || method == api.OnDelete {
		return err
	}
	return record(ctx, child, stored)
}

func (f *Family) update(ctx context.Context, child Child, live *unstructured.Unstructured, method api.Method) (err error) {
	if method == api.OnDelete || live.GetDeletionTimestamp() != nil {
		return nil
	}
	difference := child.Form.Compare(live, f.FieldManager)
	if len(difference.Paths) > 0 {
		logr.FromContextOrDiscard(ctx).V(1).Info("A child differs", "child", child.ID.String(), "method", method, "fields", difference.Paths)
	}
	switch {
	case len(difference.Paths) == 0:
	case method == api.Recreate:
		if difference.Applied {
			if same, err := f.reapplies(ctx, child, live); err != nil {
				return err
			} else if same {
				break
			}
		}
		return f.delete(ctx, child.Kind, live, "it differs, and its method recreates")
	case f.ServerSide && !f.needsMerge(live, difference):
		live, _, err = child.Kind.Apply(ctx, child.Form.New())
	default:
		live, err = child.Kind.edit(ctx, live, func(obj *unstructured.Unstructured) { obj.Object = difference.Merged })
	}
	if err != nil {
		return err
	}
	return record(ctx, child, live)
}

// reapplies reports whether upstream's apply would leave a child as it is.
func (f *Family) reapplies(ctx context.Context, child Child, live *unstructured.Unstructured) (bool, error) {
	sent := &unstructured.Unstructured{Object: form.Clean(child.Form.Object).(map[string]any)}
	sent.SetOwnerReferences(append(sent.GetOwnerReferences(), *metav1.GetControllerOf(live)))
	stored, err := child.Kind.Rehearse(ctx, sent, f.FieldManager)
	switch {
	case apierrors.IsInvalid(err): // Such as an immutable field.
		return false, nil
	case err != nil:
		return false, fmt.Errorf("cannot find out whether %s differs: %w", child.ID, err)
	case stored.GetResourceVersion() != live.GetResourceVersion():
		return false, child.Kind.Overtaken(live)
	}
	seen := live.DeepCopy()
	seen.SetManagedFields(nil)
	stored.SetManagedFields(nil)
	return reflect.DeepEqual(form.Clean(stored.Object), form.Clean(seen.Object)), nil
}

// needsMerge reports whether an apply could leave a dropped field behind, because
// an earlier update owns it too. Config.InheritFields would take too much: under
// that name, other controllers have put their finalizers and labels on the child.
func (f *Family) needsMerge(live *unstructured.Unstructured, difference form.Difference) bool {
	return difference.Drops && slices.ContainsFunc(live.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool {
		return e.Operation == metav1.ManagedFieldsOperationUpdate && e.Subresource == "" && (e.Manager == upstreamManager || e.Manager == f.FieldManager)
	})
}

// record brings a child's record up to date. That takes a request only after an
// adoption, or when the server has stored something else than it was sent.
func record(ctx context.Context, child Child, stored *unstructured.Unstructured) error {
	r, current := child.Form.Record(stored)
	if current {
		return nil
	}
	_, err := child.Kind.Update(ctx, stored, func(obj *unstructured.Unstructured) error {
		r.Store(obj)
		return nil
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
