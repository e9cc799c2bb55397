package controller

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/children"
	"github.com/evenkeel-dev/evenkeel/internal/kind"
	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// Create stores obj, which may have a generateName, and returns it as stored.
// In a pass it becomes a child, in the owner's namespace by default. Prune
// leaves it alone.
//
// Create does not subscribe: look for the object with Get or Owned first. They
// see it from then on, also if its response is lost.
func (k *Kind[T]) Create(ctx context.Context, obj T, ownership ...Ownership) (T, error) {
	return k.write(ctx, func(ctx context.Context) (*cache.Entry, error) {
		return children.Of(k.inner).Create(ctx, obj, relation(ownership))
	})
}

// Update calls mutate on a copy of the newest known version of obj, and saves
// the difference, if there is one. After a conflict it calls mutate again on a
// newer version. It returns the object as stored, and does not modify obj.
//
// Fields that T does not know are kept, also in list items that move or change.
// An item is known by its name, uid, id or key, or as a condition by its type.
// One with none of those must stay equal, or keep its place and strings that no
// other item has. If an item with unknown fields is gone and a new one has come,
// they may be the same, so Update fails and sends nothing.
//
// Only the name, namespace and UID of obj count. If that object is gone, the
// error is a NotFound, also if another has its name now. With no UID, it means
// whichever object has the name.
func (k *Kind[T]) Update(ctx context.Context, obj T, mutate func(T) error) (T, error) {
	return k.write(ctx, func(ctx context.Context) (*cache.Entry, error) {
		return k.inner.Update(ctx, obj, func(obj object.Object) error { return mutate(obj.(T)) })
	})
}

// UpdateStatus is [Kind.Update] for the status. The pass's own object does not
// need it, except to save something before the pass ends. If obj is that object,
// it gets the saved change too. Where Update would fail over a list item's unknown
// fields, UpdateStatus replaces the item.
func (k *Kind[T]) UpdateStatus(ctx context.Context, obj T, mutate func(T) error) (T, error) {
	return k.write(ctx, func(ctx context.Context) (*cache.Entry, error) {
		return k.inner.UpdateStatus(ctx, obj, func(obj object.Object) error { return mutate(obj.(T)) })
	})
}

// Patch sends a JSON, merge or strategic merge patch, and returns the object as
// stored. It finds obj as [Kind.Update] does, but always sends a request.
func (k *Kind[T]) Patch(ctx context.Context, obj T, patchType types.PatchType, patch []byte) (T, error) {
	return k.write(ctx, func(ctx context.Context) (*cache.Entry, error) { return k.inner.Patch(ctx, obj, patchType, patch) })
}

// DeleteOptions adjusts [Kind.Delete].
type DeleteOptions struct {
	// PropagationPolicy defaults to deleting the dependents in the background.
	// An object that is terminating already keeps the policy that it had.
	PropagationPolicy metav1.DeletionPropagation
	// GracePeriodSeconds replaces a Pod's own, or shortens one that has begun.
	// With 0, the Pod goes without waiting for its kubelet.
	GracePeriodSeconds *int64

	_ [0]func() // not comparable, so that a field of any type can be added
}

// Delete deletes obj, found as by [Kind.Update], and never another object of its name. It is no
// error if obj is gone already. It takes at most one DeleteOptions.
func (k *Kind[T]) Delete(ctx context.Context, obj T, options ...DeleteOptions) error {
	return k.remove(ctx, k.inner.Delete, obj, options)
}

// Evict is [Kind.Delete] for a Pod, within its disruption budget. If that allows no
// disruption now, the error is an errors.Waiting, which apimachinery's errors.IsTooManyRequests
// matches. It needs the permission to create pods/eviction.
func (k *Kind[T]) Evict(ctx context.Context, pod T, options ...DeleteOptions) error {
	return k.remove(ctx, k.inner.Evict, pod, options)
}

func (k *Kind[T]) remove(ctx context.Context, do func(context.Context, object.Object, kind.DeleteOptions) error, obj T, options []DeleteOptions) error {
	switch {
	case k.err != nil:
		return k.err
	case len(options) > 1:
		return errors.New("a delete takes at most one DeleteOptions")
	}
	var o kind.DeleteOptions
	if len(options) == 1 {
		o = kind.DeleteOptions{PropagationPolicy: options[0].PropagationPolicy, GracePeriodSeconds: options[0].GracePeriodSeconds}
	}
	return do(k.writing(ctx), obj, o)
}

// Scale sets the replica count of obj, found as by [Kind.Update], through its scale subresource,
// on which it needs get and patch. It reads the count from the server, and writes only if that differs.
// In a pass it subscribes to obj, as Apply does.
func (k *Kind[T]) Scale(ctx context.Context, obj T, replicas int32) error {
	if k.err != nil {
		return k.err
	}
	return k.inner.Scale(k.writing(ctx), obj, replicas)
}

// DryRun returns a handle on the same kind whose writes the server judges, with its validation
// and admission, and does not store. They return what would have been stored, and need the same
// permissions. No read sees them. The handle prunes nothing, and its Apply spares the object from pruning.
func (k *Kind[T]) DryRun() *Kind[T] {
	dry := *k
	dry.dryRun = true
	return &dry
}

// writing returns the context for a write through k.
func (k *Kind[T]) writing(ctx context.Context) context.Context {
	if k.dryRun {
		return api.WithDryRun(ctx)
	}
	return ctx
}

func (k *Kind[T]) write(ctx context.Context, do func(context.Context) (*cache.Entry, error)) (T, error) {
	var none T
	if k.err != nil {
		return none, k.err
	}
	stored, err := do(k.writing(ctx))
	if err != nil {
		return none, err
	} else if stored.Err != nil {
		return none, stored.Err
	}
	return stored.Copy().(T), nil
}
