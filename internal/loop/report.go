package loop

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/conditions"
	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/untouched"
)

func keptByLoop(conditionType string) bool {
	return conditionType == conditions.Ready || conditionType == conditions.Progressing || conditionType == conditions.Degraded
}

// report writes the result of a pass into obj's status, except for the
// standing conditions. A conflict or a stop says nothing about the object.
func (t *turn) report(obj object.Object, result error, standing []string, generation int64) {
	v := errors.Classify(result)
	if v.Conflict || result != nil && t.host.Work.Err() != nil {
		return
	}
	obj.SetGeneration(generation)
	if t.Conditions != nil {
		list := t.Conditions(obj)
		for _, c := range conditionsFor(result, v) {
			if c.ObservedGeneration = generation; !slices.Contains(standing, c.Type) {
				conditions.Set(list, c)
			}
		}
		for i, c := range *list {
			if slices.Contains(standing, c.Type) {
				(*list)[i].ObservedGeneration = generation
			}
		}
		object.SetObservedGeneration(obj, generation)
	}
	if t.Report != nil {
		t.Report(obj, result)
	}
}

// conditionsFor is the table in package errors.
func conditionsFor(result error, v errors.Verdict) [3]metav1.Condition {
	reason, message := "Reconciled", ""
	if result != nil {
		reason, message = cmp.Or(v.Reason, defaultReason(v)), result.Error()
	}
	condition := func(conditionType string, holds bool) metav1.Condition {
		c := metav1.Condition{Type: conditionType, Status: metav1.ConditionFalse, Reason: reason}
		if holds {
			c.Status = metav1.ConditionTrue
		}
		if holds || conditionType == conditions.Ready {
			c.Message = message
		}
		return c
	}
	return [...]metav1.Condition{
		condition(conditions.Ready, result == nil),
		condition(conditions.Progressing, v.Retries()),
		condition(conditions.Degraded, v.Failed),
	}
}

func defaultReason(v errors.Verdict) string {
	switch {
	case !v.Failed:
		return "Waiting"
	case v.Retries():
		return "Retrying"
	}
	return "Failed"
}

// markUntouched prepares the pass's copy for tidyConditions.
func (t *turn) markUntouched(obj object.Object) {
	if t.Conditions == nil {
		return
	}
	list := *t.Conditions(obj)
	t.marked, t.unmarked = t.pass.Owner.Object, slices.Clone(list)
	for i, c := range list {
		if keptByLoop(c.Type) {
			list[i].Message = untouched.Mark(c.Message)
		}
	}
}

// tidyConditions returns the conditions that the reconciler set, and whose
// generation the loop keeps. It also passes every changed condition through conditions.Set, so
// that one set by other means is valid, and keeps its time if its status stays.
func (t *turn) tidyConditions(found, obj object.Object) (standing []string) {
	if t.Conditions == nil {
		return nil
	}
	before := t.unmarked
	if found != t.marked {
		before = *t.Conditions(object.Copy(found)) // A copy, since the accessor may allocate.
	}
	list := t.Conditions(obj)
	tidy := slices.Grow((*list)[:0:0], len(*list))
	for _, c := range *list {
		var unset bool
		c.Message, unset = untouched.Unmark(c.Message)
		was, existed := conditions.Get(before, c.Type)
		if unset && c == was {
			tidy = append(tidy, c)
			continue
		}
		if _, repeated := conditions.Get(tidy, c.Type); existed && !repeated {
			tidy = append(tidy, was)
		}
		if keptByLoop(c.Type) || c != was && c.ObservedGeneration == 0 {
			standing = append(standing, c.Type)
			c.ObservedGeneration = was.ObservedGeneration // report moves it on.
		}
		if c != was {
			conditions.Set(&tidy, c)
		}
	}
	// A reconciler that builds its status afresh has not asked for the loop's part to change.
	for _, was := range before {
		if _, kept := conditions.Get(tidy, was.Type); !kept && keptByLoop(was.Type) {
			tidy = append(tidy, was)
		}
	}
	place := func(c metav1.Condition) uint { // New ones, at -1, go last.
		return uint(slices.IndexFunc(before, func(was metav1.Condition) bool { return was.Type == c.Type }))
	}
	slices.SortStableFunc(tidy, func(a, b metav1.Condition) int { return cmp.Compare(place(a), place(b)) })
	*list = tidy
	object.CopyObservedGeneration(obj, found)
	return standing
}
