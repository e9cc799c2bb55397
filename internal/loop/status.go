package loop

import (
	"fmt"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/kind"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
	"github.com/evenkeel-dev/evenkeel/internal/patch"
)

// saveStatus saves the status of obj, the pass's copy or nil, with result
// reported in it. It returns result, joined with any failure to save.
func (t *turn) saveStatus(obj object.Object, result error) error {
	if errors.Classify(result).Skip || errors.Is(result, pass.ErrOwnerGone) {
		return result
	}
	err := t.store(obj, result)
	if err == nil {
		return result
	}
	refused := apierrors.IsInvalid(err)
	if err = errors.Join(result, err); obj != nil && refused {
		// The server refuses what the reconciler wrote. The conditions can still say so.
		_ = t.store(nil, err) // If this fails too, err has the cause.
	}
	return err
}

// store writes the difference that the pass and its report make, in one
// request, so that no version pairs new conditions with old fields.
func (t *turn) store(obj object.Object, result error) error {
	if t.pass.Standby || t.For.Imaginary() {
		return nil
	}
	found, hadStatus := t.statusBase(), t.For.Resource.Known().HasStatus
	var change statusChange
	err := Protect(func() (err error) {
		change, err = t.statusChange(obj, result)
		return err
	})
	if err != nil || change.ours == nil {
		return err
	}
	t.mu.Lock()
	t.running.reportsFailure = errors.Classify(result).Failed
	t.mu.Unlock()
	ctx, cancel := t.loopContext()
	defer cancel()
	sentFrom := t.For.Store.Get(t.key, cache.Interest{}).Version()
	stored, err := t.For.SetStatusInPlace(ctx, found, change.base, change.ours)
	if stored == nil && err == nil {
		stored, err = t.For.Edit(ctx, found.Object, kind.Status, func(current *cache.Entry) (from, to map[string]any, err error) {
			if sentFrom = current.Version(); current == found {
				return change.base, change.ours, nil
			}
			from, err = kind.StatusFields(current.Object)
			return from, patch.Rebase(change.base, change.ours, from), err
		})
	}
	switch {
	case apierrors.IsNotFound(err) && !t.For.Store.Get(t.key, cache.Interest{}).Is(found.Object):
		return nil
	case err != nil:
		return fmt.Errorf("saving status: %w", err)
	}
	// With the subresource added or removed, the report named the wrong generation.
	if change.byReconciler && stored.Version() != sentFrom && t.matters(cache.Change{Old: found, New: stored}) || hadStatus != t.For.Resource.Known().HasStatus {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.running.ownChange = true
	}
	return nil
}

// statusChange is the status that a pass found and the one to save. Both are
// nil if nothing differs.
type statusChange struct {
	base, ours map[string]any
	// byReconciler is set if there was a difference before the report.
	byReconciler bool
}

func (t *turn) statusChange(obj object.Object, result error) (statusChange, error) {
	found := t.statusBase().Object
	var standing []string
	if obj == nil {
		obj = object.Copy(found)
	} else {
		if !t.tidied { // Only the first time can tell what the reconciler set.
			t.standing, t.tidied = t.tidyConditions(found, obj), true
		}
		standing = t.standing
	}
	own, err := diffStatus(found, obj)
	if err != nil {
		return own, err
	}
	t.report(obj, result, standing, found.GetGeneration())
	change, err := diffStatus(found, obj)
	if change.ours != nil && !t.For.Resource.Known().HasStatus && found.GetGeneration() > 0 {
		// Without the subresource, saving status is what makes the next generation.
		t.report(obj, result, standing, found.GetGeneration()+1)
		change, err = diffStatus(found, obj)
	}
	change.byReconciler = own.ours != nil
	return change, err
}

// diffStatus encodes only when the Go values differ, which is rare.
func diffStatus(before, after object.Object) (statusChange, error) {
	if reflect.DeepEqual(object.Status(before), object.Status(after)) {
		return statusChange{}, nil
	}
	base, err := kind.StatusFields(before)
	if err != nil {
		return statusChange{}, err
	}
	ours, err := kind.StatusFields(after)
	if err != nil || reflect.DeepEqual(base, ours) {
		return statusChange{}, err
	}
	return statusChange{base: base, ours: ours}, nil
}
