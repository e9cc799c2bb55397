package status

import (
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/conditions"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/intent"
)

// author says who decides one of the loop's three conditions in a pass.
//
// Only conditions.Set can be seen when it changes nothing. So a condition that the
// reconciler has set by other means stays its own until it is changed or removed.
// The loop remembers that, and for a restart it saves the status under a field
// manager that names those conditions.
type author uint8

const (
	// byLoop: it follows the result.
	byLoop author = iota
	// bySet: this pass called conditions.Set.
	bySet
	// byValue: this pass or an earlier one changed it by other means.
	byValue
	// unknown: another program or an older release wrote it, and the reconciler may be
	// setting it unseen. Before the loop changes it, a trial pass is shown the new value.
	unknown
)

var loopTypes = [...]string{conditions.Ready, conditions.Progressing, conditions.Degraded}

// authors has one for each of loopTypes.
type authors [len(loopTypes)]author

// authorship is what the last save of an object's status left, unless all was plainly the loop's.
type authorship struct {
	authors authors
	saved   []metav1.Condition
	// trial is what the next pass is shown in place of the conditions whose author is unknown.
	trial []metav1.Condition
}

// findAuthors says who decides each of the loop's conditions, given those that the pass has left in its copy.
func (u *Update) findAuthors(left []metav1.Condition) (found authors) {
	stored := u.conditionsOf(u.pass.Found)
	for i, conditionType := range loopTypes {
		c, present := lastOf(left, conditionType)
		was, existed := conditions.Get(stored, conditionType)
		shown, _ := conditions.Get(u.shown, conditionType)
		switch {
		case !present:
		case intent.Tagged(c.Type):
			found[i] = bySet
		case c == was && existed && shown == was:
			found[i] = u.storedAuthor(i, stored)
		case c == shown, u.isFromLaterVersion(c, was):
		case c == was && existed && !intent.Same(c.Type, shown.Type): // A trial whose copy was refreshed.
		case existed && sameStatement(c, was) && shown == was && u.storedAuthor(i, stored) == byLoop: // Only its generation or time moved.
		default:
			found[i] = byValue
		}
	}
	return found
}

// storedAuthors is findAuthors for a report that no copy of the reconciler's goes with.
func (u *Update) storedAuthors() (found authors) {
	stored := u.conditionsOf(u.pass.Found)
	for i, conditionType := range loopTypes {
		if _, present := conditions.Get(stored, conditionType); present && u.storedAuthor(i, stored) == byValue {
			found[i] = byValue
		}
	}
	return found
}

// isFromLaterVersion reports whether c is from a later version of the object, as
// after UpdateStatus or `*obj = *updated`.
func (u *Update) isFromLaterVersion(c, was metav1.Condition) bool {
	return !sameStatement(c, was) && slices.ContainsFunc(u.kind.LaterVersions(u.pass), func(e *cache.Entry) bool {
		later, _ := conditions.Get(u.conditionsOf(e), c.Type)
		return sameStatement(c, later) && c.ObservedGeneration == later.ObservedGeneration && c.LastTransitionTime.Equal(&later.LastTransitionTime)
	})
}

// storedAuthor says who decides a condition that the pass has not visibly set.
func (u *Update) storedAuthor(i int, stored []metav1.Condition) author {
	c, _ := conditions.Get(stored, loopTypes[i])
	if last := u.memory.authorship; last != nil {
		if saved, _ := conditions.Get(last.saved, c.Type); sameStatement(saved, c) {
			if last.authors[i] == bySet {
				return byLoop
			}
			return last.authors[i]
		}
	}
	plain := isReport(stored)
	for manager, fields := range u.pass.Found.ConditionsManagers() {
		_, named, _ := strings.Cut(manager, cache.ConditionsInfix)
		if reason, status := ownsCondition(fields, c.Type); strings.Contains(named, c.Type) && reason && (status || !plain) {
			return byValue
		}
	}
	if plain || sameStatement(c, conditionsFor(nil)[i]) {
		return byLoop
	}
	return unknown
}

// ownsCondition reports which parts of a condition a FieldsV1 tree owns.
func ownsCondition(fields, conditionType string) (reason, status bool) {
	var tree map[string]json.RawMessage
	_ = json.Unmarshal([]byte(fields), &tree) // What cannot be read owns nothing.
	for element, below := range tree {
		if element == "f:conditions" && string(below) == "{}" { // An atomic list.
			return true, true
		} else if element == `k:{"type":"`+conditionType+`"}` {
			return strings.Contains(string(below), `"f:reason"`), strings.Contains(string(below), `"f:status"`)
		} else if reason, status = ownsCondition(string(below), conditionType); reason {
			return reason, status
		}
	}
	return false, false
}

// byValueTypes returns the types for the name of the field manager.
func (a authors) byValueTypes() (types []string) {
	for i, author := range a {
		if author == byValue {
			types = append(types, loopTypes[i])
		}
	}
	return types
}

func sameStatement(a, b metav1.Condition) bool {
	return a.Status == b.Status && a.Reason == b.Reason && a.Message == b.Message
}

// lastOf is conditions.Get for a list to which a type may have been appended again.
func lastOf(list []metav1.Condition, conditionType string) (metav1.Condition, bool) {
	for _, c := range slices.Backward(list) {
		if c.Type == conditionType {
			return c, true
		}
	}
	return metav1.Condition{}, false
}
