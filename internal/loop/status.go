package loop

import (
	"fmt"
	"net/http"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/kind"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
	"github.com/evenkeel-dev/evenkeel/internal/patch"
)

// saveStatus saves the status of obj, the pass's copy or nil, with result
// reported in it. It returns result, joined with any failure to save.
func (t *passRun) saveStatus(obj object.Object, result error) error {
	if errors.Classify(result).Skip || errors.Is(result, pass.ErrOwnerGone) {
		return result
	}
	err := t.pass.Redact(t.store(obj, result))
	if err == nil {
		return result
	}
	again := obj != nil && mayBeContents(err)
	if err = errors.Join(result, err); again {
		_ = t.store(nil, err) // The conditions alone can still say so. If they cannot, err has the cause.
	}
	return err
}

// mayBeContents reports whether a status may have failed for what the reconciler put
// in it. etcd's refusal of a large object, and a webhook's failure, come as a 500.
func mayBeContents(err error) bool {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		code := status.ErrStatus.Code
		return !apierrors.IsConflict(err) && code != http.StatusTooManyRequests && code <= http.StatusInternalServerError
	}
	_, request := errors.AsType[*api.Error](err)
	return !request
}

// store writes the difference that the pass and its report make, in one
// request, so that no version pairs new conditions with old fields.
func (t *passRun) store(obj object.Object, result error) error {
	if t.pass.Standby || t.For.Imaginary() {
		return nil
	}
	found, hadStatus := t.statusBase(), t.For.Resource.Known().HasStatus
	var change statusChange
	err := Protect(func() (err error) {
		change, err = t.statusChange(obj, result)
		return err
	})
	if err != nil {
		return err
	} else if change.ours == nil {
		t.remember(change.decided)
		return nil
	}
	t.mu.Lock()
	t.running.reportsFailure = errors.Classify(result).Failed
	t.mu.Unlock()
	ctx, cancel := t.loopContext()
	defer cancel()
	var named []string
	if change.decided != nil {
		named = change.decided.authors.byValueTypes()
	}
	ctx = kind.NamingConditions(ctx, func() []string { return slices.Concat(named, t.memo.writers.marks()) })
	sentFrom := t.For.Store.Get(t.key, cache.Interest{}).ResourceVersion()
	stored, err := t.For.SetStatusInPlace(ctx, found, change.base, change.ours)
	if stored == nil && err == nil {
		stored, err = t.For.Edit(ctx, found.Object, kind.Status, func(current *cache.Entry) (from, to map[string]any, err error) {
			if sentFrom = current.ResourceVersion(); current == found {
				return change.base, change.ours, nil
			}
			t.sortConditions(current)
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
	t.remember(change.decided)
	// With the subresource added or removed, the report named the wrong generation.
	if change.byReconciler && stored.ResourceVersion() != sentFrom && t.matters(cache.Change{Old: found, New: stored}) || hadStatus != t.For.Resource.Known().HasStatus {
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
	// decided is nil unless the conditions were reported.
	decided *authorship
}

func (t *passRun) statusChange(obj object.Object, result error) (statusChange, error) {
	found := t.statusBase()
	var own tidied
	if obj == nil {
		if obj = found.Copy(); t.Conditions != nil {
			t.sortConditions(t.pass.Object)
			own.authors = t.storedAuthors()
		}
	} else {
		if t.tidied == nil { // Only the first time can tell what the reconciler set.
			t.tidied = new(t.tidyConditions(found, obj))
		}
		own = *t.tidied
	}
	byReconciler, err := t.diffStatus(found.Object, obj)
	if err != nil {
		return byReconciler, err
	}
	generation, lenient := found.Object.GetGeneration(), t.lenient(result)
	decided := t.report(obj, result, own, generation, lenient)
	change, err := t.diffStatus(found.Object, obj)
	if change.ours != nil && !t.For.Resource.Known().HasStatus && generation > 0 {
		// Without the subresource, saving status is what makes the next generation.
		decided = t.report(obj, result, own, generation+1, lenient)
		change, err = t.diffStatus(found.Object, obj)
	}
	change.byReconciler, change.decided = byReconciler.ours != nil, decided
	return change, err
}

// remember keeps who decided the conditions that are now stored, unless they show it.
func (t *passRun) remember(decided *authorship) {
	switch {
	case decided == nil:
	case decided.authors == authors{} && isReport(decided.saved):
		t.memo.authorship = nil
	default:
		decided.saved = slices.Clone(decided.saved)
		t.memo.authorship, t.trialDue = decided, decided.trial != nil
	}
}

// diffStatus encodes only when the Go values differ, which is rare.
func (t *passRun) diffStatus(before, after object.Object) (statusChange, error) {
	if reflect.DeepEqual(object.Status(before), object.Status(after)) {
		return statusChange{}, nil
	}
	base, err := kind.StatusFields(before)
	if err != nil {
		return statusChange{}, err
	}
	ours, err := kind.StatusFields(after)
	if err == nil {
		ours, err = t.keepOthers(base, ours, after)
	}
	if err != nil || reflect.DeepEqual(base, ours) {
		return statusChange{}, err
	}
	return statusChange{base: base, ours: ours}, nil
}
