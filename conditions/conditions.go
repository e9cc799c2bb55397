package conditions

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/internal/intent"
)

// The condition types that describe most objects.
const (
	// Ready is true when the object is in the state that its spec asks for.
	Ready = "Ready"
	// Progressing is true while the controller works towards that state.
	Progressing = "Progressing"
	// Degraded is true when something has gone wrong.
	Degraded = "Degraded"
	// Paused is true while the controller leaves the object alone, and otherwise absent.
	Paused = "Paused"
)

// True returns a condition with status True and a formatted message.
func True(conditionType, reason, format string, args ...any) metav1.Condition {
	return build(conditionType, metav1.ConditionTrue, reason, fmt.Sprintf(format, args...))
}

// False returns a condition with status False and a formatted message.
func False(conditionType, reason, format string, args ...any) metav1.Condition {
	return build(conditionType, metav1.ConditionFalse, reason, fmt.Sprintf(format, args...))
}

// Unknown returns a condition with status Unknown and a formatted message.
func Unknown(conditionType, reason, format string, args ...any) metav1.Condition {
	return build(conditionType, metav1.ConditionUnknown, reason, fmt.Sprintf(format, args...))
}

func build(conditionType string, status metav1.ConditionStatus, reason, message string) metav1.Condition {
	return metav1.Condition{Type: conditionType, Status: status, Reason: reason, Message: message}
}

// Set puts c in the place of the condition of its type, or else at the end of
// the list, and reports whether the list changed.
//
// It first makes c valid:
//   - A status other than True or False becomes Unknown.
//   - An invalid reason is rewritten in CamelCase, so "not found" becomes
//     "NotFound". One with no letter or digit becomes "Unspecified".
//   - The message becomes valid text of at most 32 KiB. One that is shortened
//     ends in "...".
//   - A negative observedGeneration becomes 0.
//
// The type is never altered, since readers look for it. It must have the form of
// a label key, such as "Ready" or "example.com/Ready".
//
// While the status stays the same, so does lastTransitionTime. Otherwise that
// becomes the present time, or c's own if it brings a new one, in the whole
// seconds that the server stores.
func Set(list *[]metav1.Condition, c metav1.Condition) (changed bool) {
	c = valid(c)
	c.Type = intent.Tag(c.Type)
	old, found := Get(*list, c.Type)
	c.LastTransitionTime = transitionTime(old, c)
	if !found {
		*list = append(*list, c)
		return true
	}
	// A schema without a list-map key lets another writer repeat a type.
	i := slices.IndexFunc(*list, hasType(c.Type))
	rest := slices.DeleteFunc((*list)[i+1:], hasType(c.Type))
	repeated := i+1+len(rest) < len(*list)
	*list = (*list)[:i+1+len(rest)]
	(*list)[i] = c
	return repeated || c != old
}

func transitionTime(old, c metav1.Condition) metav1.Time {
	if c.Status == old.Status && !old.LastTransitionTime.IsZero() {
		return old.LastTransitionTime
	}
	at := c.LastTransitionTime
	// A condition that came from Get and was edited still has the old time.
	if at.IsZero() || at.Equal(&old.LastTransitionTime) {
		at.Time = time.Now()
	}
	return metav1.Unix(at.Unix(), 0)
}

// Get returns a copy of the condition of the given type, if there is one.
func Get(list []metav1.Condition, conditionType string) (metav1.Condition, bool) {
	if i := slices.IndexFunc(list, hasType(conditionType)); i >= 0 {
		return list[i], true
	}
	return metav1.Condition{}, false
}

// Remove removes the condition of the given type, and reports whether there was one.
// In a pass, it also removes one that another field manager wrote, which a
// condition that is merely left out of the list would not be.
func Remove(list *[]metav1.Condition, conditionType string) (changed bool) {
	intent.Removing(list, conditionType)
	before := len(*list)
	*list = slices.DeleteFunc(*list, hasType(conditionType))
	return len(*list) != before
}

// IsTrue reports whether the condition is present with status True.
func IsTrue(list []metav1.Condition, conditionType string) bool {
	c, _ := Get(list, conditionType)
	return c.Status == metav1.ConditionTrue
}

// IsFalse reports whether the condition is present with status False. A missing
// condition is neither true nor false.
func IsFalse(list []metav1.Condition, conditionType string) bool {
	c, _ := Get(list, conditionType)
	return c.Status == metav1.ConditionFalse
}

func hasType(conditionType string) func(metav1.Condition) bool {
	return func(c metav1.Condition) bool { return c.Type == conditionType }
}
