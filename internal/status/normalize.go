package status

import (
	"cmp"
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
	stamped []string
}

// normalizeConditions passes every changed condition through conditions.Set, so that
// one set by other means is valid, and keeps its time if its status stays.
func (u *Update) normalizeConditions(found *cache.Entry, obj object.Object) (result conditionEdits) {
	if u.reporter.Conditions == nil {
		return result
	}
	before, list := u.conditionsOf(found), u.reporter.Conditions(obj)
	result.authors = u.findAuthors(*list)
	tidy := slices.Grow((*list)[:0:0], len(*list))
	for _, c := range *list {
		was, existed := conditions.Get(before, c.Type)
		if _, repeated := conditions.Get(tidy, c.Type); existed && !repeated {
			tidy = append(tidy, was)
		}
		switch i := slices.Index(loopTypes[:], c.Type); {
		case c == was, i >= 0 && result.authors[i] == byLoop:
			continue
		case i < 0 && c.ObservedGeneration == 0:
			result.stamped = append(result.stamped, c.Type)
			fallthrough
		case i >= 0:
			c.ObservedGeneration = was.ObservedGeneration // report moves it on.
		}
		conditions.Set(&tidy, c)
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
	object.CopyObservedGeneration(obj, found.Object)
	return result
}
