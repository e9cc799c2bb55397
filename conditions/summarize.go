package conditions

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Want names the conditions that a summary is derived from, most important first.
type Want struct {
	// True lists types that should be True. One that is missing counts as Unknown.
	True []string
	// False lists types that report trouble, such as [Degraded], and should be
	// False. One that is missing counts as False, as is usual for such types.
	False []string
}

// Summarize returns a condition of the given type, for [Set], that says whether
// the conditions in list are as wanted. It is False if any has the opposite
// status, else Unknown if any is unknown, and else True, with reason "AsExpected".
//
// Otherwise its reason comes from the first condition that decided its status, taking want.True before
// want.False, and its message lists every condition that is not as wanted. Its observedGeneration is the
// lowest of theirs. It ignores its own type, which would keep a False summary False.
func Summarize(list []metav1.Condition, conditionType string, want Want) metav1.Condition {
	var wrong, unknown []metav1.Condition
	var generations []int64
	byType := make(map[string]int, len(list))
	for i, c := range slices.Backward(list) { // As in Get, the first of a repeated type counts.
		byType[c.Type] = i
	}
	for i, name := range slices.Concat(want.True, want.False) {
		good, bad := metav1.ConditionTrue, metav1.ConditionFalse
		if i >= len(want.True) {
			good, bad = bad, good
		}
		at, found := byType[name]
		if name == conditionType || !found && good == metav1.ConditionFalse {
			continue
		}
		var c metav1.Condition
		if found {
			c = list[at]
			generations = append(generations, c.ObservedGeneration)
		} else {
			c = Unknown(name, "NotReported", "not reported yet")
		}
		if c.Status == bad {
			wrong = append(wrong, c)
		} else if c.Status != good {
			unknown = append(unknown, c)
		}
	}

	summary := build(conditionType, metav1.ConditionTrue, "AsExpected", "")
	if len(wrong) > 0 {
		summary = build(conditionType, metav1.ConditionFalse, wrong[0].Reason, explain(append(wrong, unknown...)))
	} else if len(unknown) > 0 {
		summary = build(conditionType, metav1.ConditionUnknown, unknown[0].Reason, explain(unknown))
	}
	if len(generations) > 0 {
		summary.ObservedGeneration = slices.Min(generations)
	}
	return summary
}

func explain(list []metav1.Condition) string {
	parts := make([]string, len(list))
	for i, c := range list {
		parts[i] = c.Type + ": " + cmp.Or(c.Message, c.Reason, string(c.Status))
	}
	return strings.Join(parts, "; ")
}
