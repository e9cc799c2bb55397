package status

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

// Save saves the status of obj, the pass's copy or nil, with result
// reported in it. It returns result, joined with any failure to save.
func (u *Update) Save(obj object.Object, result error) error {
	if v := errors.Classify(result); v.Skip && !v.Paused || errors.Is(result, pass.ErrOwnerGone) {
		return result
	}
	err := u.pass.Redact(u.Store(obj, result))
	if err == nil {
		return result
	}
	again := obj != nil && mayBeContents(err)
	if err = errors.Join(result, err); again {
		_ = u.Store(nil, err) // The conditions alone can still say so. If they cannot, err has the cause.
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

// Store writes the difference that the pass and its report make, in one
// request, so that no version pairs new conditions with old fields.
func (u *Update) Store(obj object.Object, result error) error {
	if u.pass.Standby || u.kind.Source.IsSingleton() {
		return nil
	}
	found, hadStatus := u.statusBase(), u.kind.Resource.Known().HasStatus
	var change statusChange
	err := pass.Protect(func() (err error) {
		change, err = u.statusChange(obj, result)
		return err
	})
	if err != nil {
		return err
	} else if change.ours == nil {
		u.remember(change.decided)
		return nil
	}
	u.host.Saving(errors.Classify(result).Failed)
	ctx, cancel := u.host.LoopContext()
	defer cancel()
	var named []string
	if change.decided != nil {
		named = change.decided.authors.byValueTypes()
	}
	ctx = pass.NamingConditions(ctx, func() []string { return slices.Concat(named, u.foreignMarks()) })
	sentFrom := u.kind.Source.Peek(found.Key()).ResourceVersion()
	stored, err := u.kind.SetStatusInPlace(ctx, found, change.base, change.ours)
	if stored == nil && err == nil {
		stored, err = u.kind.EditStatus(ctx, found.Object, func(current *cache.Entry) (from, to map[string]any, err error) {
			if sentFrom = current.ResourceVersion(); current == found {
				return change.base, change.ours, nil
			}
			u.attributeConditions(current)
			from, err = kind.StatusFields(current.Object)
			return from, patch.Rebase(change.base, change.ours, from), err
		})
	}
	switch {
	case apierrors.IsNotFound(err) && !u.kind.Source.Peek(found.Key()).Is(found.Object):
		return nil
	case err != nil:
		return fmt.Errorf("saving status: %w", err)
	}
	u.remember(change.decided)
	if hadStatus != u.kind.Resource.Known().HasStatus { // Then the report named the wrong generation.
		u.host.Changed(cache.Change{})
	} else if change.byReconciler && stored.ResourceVersion() != sentFrom {
		u.host.Changed(cache.Change{Old: found, New: stored})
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

func (u *Update) statusChange(obj object.Object, result error) (statusChange, error) {
	found := u.statusBase()
	var own conditionEdits
	if obj == nil {
		if obj = found.Copy(); u.reporter.Conditions != nil {
			u.attributeConditions(u.pass.Found)
			own.authors = u.storedAuthors()
		}
	} else {
		if u.edits == nil { // Only the first time can tell what the reconciler set.
			u.edits = new(u.normalizeConditions(found, obj))
		}
		own = *u.edits
	}
	byReconciler, err := u.diffStatus(found.Object, obj)
	if err != nil {
		return byReconciler, err
	}
	generation, inGrace := found.Object.GetGeneration(), u.inGrace(result)
	decided := u.report(obj, result, own, generation, inGrace)
	change, err := u.diffStatus(found.Object, obj)
	if change.ours != nil && !u.kind.Resource.Known().HasStatus && generation > 0 {
		// Without the subresource, saving status is what makes the next generation.
		decided = u.report(obj, result, own, generation+1, inGrace)
		change, err = u.diffStatus(found.Object, obj)
	}
	if change.ours != nil {
		u.noteOwnTypes(change.base, change.ours)
	}
	change.byReconciler, change.decided = byReconciler.ours != nil, decided
	return change, err
}

// remember keeps who decided the conditions that are now stored, unless they show it.
func (u *Update) remember(decided *authorship) {
	switch {
	case decided == nil:
	case decided.authors == authors{} && isReport(decided.saved):
		u.memory.authorship = nil
	default:
		decided.saved = slices.Clone(decided.saved)
		u.memory.authorship, u.trialDue = decided, decided.trial != nil
	}
}

// diffStatus encodes only when the Go values differ, which is rare.
func (u *Update) diffStatus(before, after object.Object) (statusChange, error) {
	if reflect.DeepEqual(object.Status(before), object.Status(after)) {
		return statusChange{}, nil
	}
	base, err := kind.StatusFields(before)
	if err != nil {
		return statusChange{}, err
	}
	ours, err := kind.StatusFields(after)
	if err == nil {
		ours, err = u.keepOthers(base, ours, after)
	}
	if err != nil || reflect.DeepEqual(base, ours) {
		return statusChange{}, err
	}
	return statusChange{base: base, ours: ours}, nil
}
