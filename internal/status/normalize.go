package status

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/conditions"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/intent"
	"github.com/evenkeel-dev/evenkeel/internal/object"
)

func keptByLoop(conditionType string) bool { return slices.Contains(loopTypes[:], conditionType) }

// conditionsOf returns the conditions of a cached object.
func (u *Update) conditionsOf(e *cache.Entry) []metav1.Condition {
	if e == u.storedOf {
		return u.stored
	}
	return *u.reporter.Conditions(e.Copy()) // A copy, since the accessor may allocate.
}

// Begin prepares obj, the copy that the reconciler is about to get, so that Save can
// tell what it did to the conditions.
func (u *Update) Begin(obj object.Object) {
	u.copy = obj
	var trial []metav1.Condition
	if u.reporter.Conditions != nil {
		list := u.reporter.Conditions(obj)
		u.storedOf, u.stored = u.pass.Found, slices.Clone(*list)
		u.shown = u.stored
		if last := u.memory.authorship; last != nil {
			trial = last.trial
		}
		for _, c := range trial {
			conditions.Set(list, c)
		}
		for i := 0; trial != nil && i < len(*list); i++ {
			(*list)[i].Type = intent.Untag((*list)[i].Type)
		}
	}
	u.attributeConditions(u.pass.Found)
	if u.pass.ForeignConditions = u.foreignMarks(); u.statusIsShared() {
		u.removals = intent.Watch(object.AllConditions(obj)...)
	}
	if trial != nil {
		u.shown = slices.Clone(*u.reporter.Conditions(obj))
	}
}

// conditionEdits is what the reconciler did to the conditions.
type conditionEdits struct {
	authors authors
	// stamped are the other conditions that it set, and whose generation the loop keeps.
	stamped map[string]bool
}

// normalizeConditions passes every changed condition through conditions.Set, so that
// one set by other means is valid, and keeps its time if its status stays.
func (u *Update) normalizeConditions(found *cache.Entry, obj object.Object) (result conditionEdits) {
	if u.reporter.Conditions == nil {
		return result
	}
	list := u.reporter.Conditions(obj)
	result.authors = u.findAuthors(*list)
	*list, result.stamped = tidyConditions(u.conditionsOf(found), *list, result.authors)
	object.CopyObservedGeneration(obj, found.Object)
	return result
}

// tidyConditions returns the conditions that a pass left, each type once, in the order
// that they had before. New ones go last.
func tidyConditions(before, left []metav1.Condition, by authors) (tidy []metav1.Condition, stamped map[string]bool) {
	tidy = slices.Clone(before)
	place, stays := make(map[string]int, len(before)), make([]bool, len(before))
	for i, was := range before {
		if _, repeated := place[was.Type]; !repeated {
			// A reconciler that builds its status afresh has not asked for the loop's part to change.
			place[was.Type], stays[i] = i, keptByLoop(was.Type) || reportsPause(was)
		}
	}
	for _, c := range left {
		var was metav1.Condition
		at, placed := place[c.Type]
		if placed && at < len(before) {
			was, stays[at] = before[at], true
		}
		switch i := slices.Index(loopTypes[:], c.Type); {
		case c == was, i >= 0 && by[i] == byLoop:
			continue
		case i < 0 && c.ObservedGeneration == 0:
			if stamped == nil {
				stamped = map[string]bool{}
			}
			stamped[c.Type] = true
			fallthrough
		case i >= 0:
			c.ObservedGeneration = was.ObservedGeneration // report moves it on.
		}
		if !placed {
			at, place[c.Type] = len(tidy), len(tidy)
			tidy, stays = append(tidy, metav1.Condition{Type: c.Type}), append(stays, true)
		}
		alone := tidy[at : at+1] // Set would search the whole list.
		conditions.Set(&alone, c)
	}
	kept := tidy[:0]
	for i, c := range tidy {
		if stays[i] {
			kept = append(kept, c)
		}
	}
	if len(kept) == 0 {
		return left[:0:0], stamped // It stays nil if it was.
	}
	return kept, stamped
}
