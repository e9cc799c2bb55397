package kind

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

// DeleteOptions is controller.DeleteOptions.
type DeleteOptions struct {
	PropagationPolicy  metav1.DeletionPropagation
	GracePeriodSeconds *int64
}

// of returns the options for the object that current is a version of.
func (o DeleteOptions) of(current *cache.Entry, resourceVersion *string) metav1.DeleteOptions {
	opts := metav1.DeleteOptions{
		Preconditions:      &metav1.Preconditions{UID: new(current.Object.GetUID()), ResourceVersion: resourceVersion},
		GracePeriodSeconds: o.GracePeriodSeconds,
	}
	if o.PropagationPolicy != "" {
		opts.PropagationPolicy = &o.PropagationPolicy
	} else if !current.Terminating() { // Else it would replace the policy of the first delete.
		opts.PropagationPolicy = new(metav1.DeletePropagationBackground) // The server's default orphans a Job's Pods.
	}
	return opts
}

// Delete deletes target, and never another object of its name. It is no error if target is gone.
func (k Kind) Delete(ctx context.Context, target object.Object, options DeleteOptions) error {
	current, _, err := k.locate(ctx, target)
	if apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return err
	}
	if current.Terminating() && options.PropagationPolicy == "" && !shortensGrace(options.GracePeriodSeconds, current) {
		return nil // Asking again would change nothing.
	}
	p := pass.From(ctx)
	if p == nil || !p.Found.Terminating() || !object.Controls(p.Found.Object, target) {
		_, err := k.DeleteEntry(ctx, current, options, nil)
		return err
	}
	// An orphaning delete of the owner may have let go of this child since it was read.
	for attempt := 1; current.Is(target) && object.Controls(p.Found.Object, current.Object); attempt++ {
		if _, err = k.DeleteEntry(ctx, current, options, new(current.ResourceVersion())); !apierrors.IsConflict(err) || attempt == MaxAttempts {
			return err
		}
		Pause(ctx, attempt)
		if current, _, err = k.locate(ctx, target); apierrors.IsNotFound(err) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

// shortensGrace reports whether a delete with that grace period would get a terminating object any further.
func shortensGrace(grace *int64, e *cache.Entry) bool {
	// A server that fails between the two steps of a delete leaves an object that looks gone.
	return grace != nil && (*grace < ptr.Deref(e.Object.GetDeletionGracePeriodSeconds(), 0) || goneAfterDelete(e))
}

// DeleteEntry deletes the object that current is a version of, with resourceVersion
// as a precondition unless that is nil. It reports false and no error if it had gone already.
func (k Kind) DeleteEntry(ctx context.Context, current *cache.Entry, options DeleteOptions, resourceVersion *string) (deleted bool, _ error) {
	opts := options.of(current, resourceVersion)
	_, err := k.send(ctx, write{
		verb: "delete", key: current.Key(), base: current, removed: goneAfterDelete,
		do: func(string) (object.Object, error) { return k.Resource.Delete(ctx, current.Key(), opts) },
	})
	if !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return err == nil, err
	}
	now, fetchErr := k.Source.Fetch(ctx, current.Key())
	if fetchErr != nil || !now.Is(current.Object) {
		return false, fetchErr
	}
	return false, err
}

// goneAfterDelete tells the last state of a deleted object, which some kinds
// return, from an object that waits for finalizers or a grace period.
func goneAfterDelete(e *cache.Entry) bool {
	if e == nil || !e.Terminating() {
		return true
	}
	grace := e.Object.GetDeletionGracePeriodSeconds()
	return len(e.Object.GetFinalizers()) == 0 && grace != nil && *grace == 0
}
