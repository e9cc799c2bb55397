package status

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/conditions"
	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

// An object that is Ready stays so through temporary failures, within both of these.
const (
	graceTime  = 5 * time.Second
	graceTries = 8
)

// report writes the result of a pass into obj's status, except for the conditions
// that the reconciler keeps. It returns who decided each, or nil if it did not.
// A stop, or a conflict that does not last, says nothing about the object.
func (u *Update) report(obj object.Object, result error, own conditionEdits, generation int64, inGrace bool) (decided *authorship) {
	v := errors.Classify(result)
	if v.Conflict && u.memory.Conflicts+1 < graceTries || result != nil && u.host.Stopping() {
		return nil
	}
	obj.SetGeneration(generation)
	if u.reporter.Conditions != nil {
		list := u.reporter.Conditions(obj)
		decided = &authorship{authors: own.authors}
		if v.Paused {
			reportPause(list, result, generation)
		} else if clearPause(list); !inGrace {
			decided.follow(list, u.conditionsOf(u.statusBase()), result, generation)
		}
		for i, c := range *list {
			j := slices.Index(loopTypes[:], c.Type)
			if j >= 0 && decided.authors[j] != unknown && (!v.Paused || decided.authors[j] == bySet) || own.stamped[c.Type] {
				(*list)[i].ObservedGeneration = generation
			}
		}
		if decided.saved = *list; !v.Paused { // A paused pass has not acted on this generation.
			object.SetObservedGeneration(obj, generation)
		}
	}
	if u.reporter.Report != nil && !v.Conflict {
		u.reporter.Report(obj, result)
	}
	return decided
}

// follow sets the conditions that are the loop's to decide.
func (a *authorship) follow(list *[]metav1.Condition, stored []metav1.Condition, result error, generation int64) {
	for i, want := range conditionsFor(result) {
		want.ObservedGeneration = generation
		c, _ := conditions.Get(*list, want.Type)
		// A Ready=True that was set by value is visible only when it changes, so letting it stand then would flap.
		falselyReady := want.Type == conditions.Ready && c.Status == metav1.ConditionTrue && result != nil
		switch author := a.authors[i]; {
		case author == bySet:
		case author == byLoop, falselyReady, sameStatement(c, want):
			a.authors[i] = byLoop
			conditions.Set(list, want)
			if was, _ := conditions.Get(stored, want.Type); was.Status == want.Status { // The reconciler's value made no transition.
				meta.FindStatusCondition(*list, want.Type).LastTransitionTime = was.LastTransitionTime
			}
		case author == unknown:
			a.trial = append(a.trial, want)
		}
	}
}

// inGrace reports whether a failure is too fresh to show in the conditions of an
// object that is Ready: the retry comes soon, and may well mend it.
func (u *Update) inGrace(result error) bool {
	v := errors.Classify(result)
	if u.reporter.Conditions == nil || !v.Failed || v.Poll || errors.Is(result, pass.ErrTimeout) || u.pass.Finalizing || u.pass.Attempt >= graceTries || partlyPermanent(result) {
		return false
	}
	found := u.pass.Found
	ready, _ := conditions.Get(u.conditionsOf(found), conditions.Ready)
	delay := v.After
	if backoff := u.reporter.Backoff.Delay(u.pass.Attempt); v.RetryAfter > 0 {
		delay = max(backoff, v.RetryAfter)
	} else if v.Backoff && (delay == 0 || backoff < delay) {
		delay = backoff
	}
	return ready.Status == metav1.ConditionTrue && ready.ObservedGeneration == found.Object.GetGeneration() &&
		delay <= graceTime-time.Since(u.memory.FailingSince)
}

// partlyPermanent reports whether err is permanent, or joins an error that is.
func partlyPermanent(err error) bool {
	if v := errors.Classify(err); !v.Failed || !v.Retries() {
		return v.Failed
	}
	switch e := err.(type) { //nolint:errorlint // Walks the tree as errors.Classify does.
	case *errors.ReconcileError:
		return e != nil && e.Class == 0 && partlyPermanent(e.Err)
	case interface{ Unwrap() []error }:
		return slices.ContainsFunc(e.Unwrap(), partlyPermanent)
	case interface{ Errors() []error }:
		return slices.ContainsFunc(e.Errors(), partlyPermanent)
	}
	return partlyPermanent(errors.Unwrap(err))
}

// conditionsFor returns the row for a result of the table in docs/errors.md, in the order of loopTypes.
func conditionsFor(result error) [len(loopTypes)]metav1.Condition {
	if result == nil {
		return reportOf("Reconciled", "", true, false, false)
	}
	v := errors.Classify(result)
	return reportOf(cmp.Or(v.Reason, defaultReason(v)), result.Error(), false, v.Retries(), v.Failed)
}

func reportOf(reason, message string, ready, progressing, degraded bool) (report [len(loopTypes)]metav1.Condition) {
	for i, holds := range [...]bool{ready, progressing, degraded} {
		report[i] = metav1.Condition{Type: loopTypes[i], Status: metav1.ConditionFalse, Reason: reason}
		if holds {
			report[i].Status = metav1.ConditionTrue
		}
		if holds || loopTypes[i] == conditions.Ready {
			report[i].Message = message
		}
	}
	return report
}

// isReport reports whether the loop's three conditions are a row of that table.
func isReport(list []metav1.Condition) bool {
	ready, _ := conditions.Get(list, conditions.Ready)
	progressing, degraded := conditions.IsTrue(list, conditions.Progressing), conditions.IsTrue(list, conditions.Degraded)
	row := conditionsFor(nil)
	if progressing || degraded {
		row = reportOf(ready.Reason, ready.Message, false, progressing, degraded)
	}
	return !slices.ContainsFunc(row[:], func(want metav1.Condition) bool {
		c, _ := conditions.Get(list, want.Type)
		return !sameStatement(c, want)
	})
}

func defaultReason(v errors.Verdict) string {
	switch {
	case v.Conflict:
		return "Conflict"
	case !v.Failed:
		return "Waiting"
	case v.Retries():
		return "Retrying"
	}
	return "Failed"
}
