package loop

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/finalizer"
	"github.com/evenkeel-dev/evenkeel/internal/apply"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// mustFinalize reports whether it is time for obj's cleanup.
func (l *Loop) mustFinalize(obj object.Object, claimed bool) bool {
	if obj.GetDeletionTimestamp() != nil {
		return slices.ContainsFunc(obj.GetFinalizers(), l.shared.finalizers.Removes)
	}
	// A finalizer for children alone may be that of another instance with our name.
	return !claimed && l.CleanupUnclaimed && slices.ContainsFunc(obj.GetFinalizers(), l.shared.finalizers.IsUsers)
}

// finalize runs the cleanup, deletes the remote children, withdraws the shares, and removes our finalizers.
// An object that is not claimed gets no status, which may be another controller's by now.
func (r *passRun) finalize(claimed bool) error {
	r.pass.Finalizing = true
	l, held, ours := r.loop, r.pass.Found.Object.GetFinalizers(), r.owner.Finalizers
	obj, err := r.call(claimed, func(ctx context.Context, obj object.Object) error {
		if slices.ContainsFunc(held, ours.IsUsers) && l.Finalizer.Cleanup != nil {
			if err := r.callAndPrune(ctx, obj, l.Finalizer.Cleanup); err != nil {
				return err
			}
		}
		if err := apply.EndReplacements(ctx, r.owner); err != nil {
			return err
		}
		return errors.Join(r.owner.Finalize(ctx), apply.WithdrawShares(ctx, r.owner))
	})
	if err == nil {
		var saveErr error
		if claimed && slices.ContainsFunc(held, func(name string) bool { return !ours.Removes(name) }) {
			// The object stays for a while, and should not look Ready, or still failing.
			saveErr = r.status.Store(obj, errors.Waiting("Deleting", "cleanup is done; other finalizers remain"))
		}
		if err = r.request(r.removeFinalizers); err == nil {
			return saveErr
		}
	}
	if !claimed {
		return err
	}
	return r.status.Save(obj, err)
}

// addFinalizer stores the user's finalizer in the place of any retired ones.
func (r *passRun) addFinalizer(ctx context.Context) error {
	l := r.loop
	stored, err := l.For.EditFinalizers(ctx, r.pass, func(current *cache.Entry) ([]string, error) {
		names := l.Finalizer.After(finalizer.StepAdd, current.Object)
		for _, held := range current.Object.GetFinalizers() {
			// A retired one for children is replaced now, since a child that is made only once brings no later write.
			if name := r.owner.Finalizers.Own(held); name != "" && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
		return names, r.pass.CheckUnchanged(current)
	})
	if err != nil {
		return err
	}
	if l.Finalizer.Next(stored.Object) == finalizer.StepAdd {
		return fmt.Errorf("finalizer %s was not stored: an admission webhook may be removing it", l.Finalizer.Name)
	}
	r.pass.Found = l.For.Source.AsRead(stored)
	return nil
}

func (r *passRun) removeFinalizers(ctx context.Context) error {
	_, err := r.loop.For.EditFinalizers(ctx, r.pass, func(current *cache.Entry) ([]string, error) {
		return slices.DeleteFunc(slices.Clone(current.Object.GetFinalizers()), r.owner.Finalizers.Removes), nil
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
