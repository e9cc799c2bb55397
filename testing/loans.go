package ktest

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// reads is what the test's helpers returned. A run with faults borrows from the
// clean run's where its own would mislead the test.
type reads struct {
	answers     map[readKey]any
	readsInStep int
	// loans maps each step that borrowed objects from the clean run to the step at which its delays began.
	loans map[int]int
	// births is set when the run has ended.
	births map[storedKey][]birth
}

type readKey struct {
	step, number int
	what         string
}

// answer records the result of the test's next read in the clean run. In other runs it
// returns that result if borrow is set, and otherwise reads.
func answer[T any](e *Env, what string, borrow bool, read func() T) (value T, borrowed bool) {
	tr := e.trial
	e.mu.Lock()
	tr.readsInStep++
	key := readKey{len(tr.trace.Steps), tr.readsInStep, what}
	e.mu.Unlock()
	if tr.clean == nil {
		value = read()
		if tr.answers == nil {
			tr.answers = map[readKey]any{}
		}
		tr.answers[key] = value
		return value, false
	}
	if value, ok := tr.clean.answers[key].(T); ok && borrow {
		return value, true
	}
	return read(), false
}

// historic returns what read gave in the clean run, since a fault is bound to change it.
func historic[T any](e *Env, what string, read func() []T) []T {
	if e.trial == nil || !e.trial.onBody() {
		return read()
	}
	value, _ := answer(e, what, true, read)
	return slices.Clone(value)
}

// observe returns the objects that read finds. While the controllers have not
// settled, it returns what the clean run found once they had.
func (e *Env) observe(what string, read func() []*unstructured.Unstructured) []*unstructured.Unstructured {
	tr := e.trial
	if tr == nil || e.unsettled > 0 {
		return read()
	}
	open := e.windowOpen()
	e.mu.Lock()
	step, since := len(tr.trace.Steps), tr.since
	e.mu.Unlock()
	if first, ok := tr.rehearsed[step]; ok {
		open, since = true, first
	}
	found, borrowed := answer(e, what, open, read)
	if !borrowed {
		return found
	}
	if tr.loans == nil {
		tr.loans = map[int]int{}
	}
	tr.loans[step] = since
	uids := e.sameUIDs(since)
	translated := make([]*unstructured.Unstructured, len(found))
	for i, obj := range found {
		data, err := obj.MarshalJSON()
		e.must(err)
		translated[i] = &unstructured.Unstructured{}
		e.must(translated[i].UnmarshalJSON([]byte(uids.Replace(string(data)))))
	}
	return translated
}

// sameUIDs maps the clean run's UIDs to this run's, for the objects that exist
// whether or not the controllers have acted since the given step.
func (e *Env) sameUIDs(since int) *strings.Replacer {
	e.mu.Lock()
	defer e.mu.Unlock()
	var pairs []string
	for name, births := range e.stored.births {
		for i, then := range e.trial.clean.births[name] {
			if i < len(births) && (then.step < since || !then.byController) {
				pairs = append(pairs, string(then.uid), string(births[i].uid))
			}
		}
	}
	return strings.NewReplacer(pairs...)
}

// checkEdit gives up a run in which an early edit finds other contents than it
// did in the clean run. It would not mean the same: a test that reports a
// Deployment's rollout would report that of an older spec.
func (e *Env) checkEdit(current *unstructured.Unstructured) {
	if e.trial == nil {
		return
	}
	contents := maps.Clone(current.Object)
	delete(contents, "metadata")
	delete(contents, "status")
	clean, borrowed := answer(e, "edit", e.trial.recorder.Muted(), func() map[string]any { return contents })
	if borrowed && !reflect.DeepEqual(clean, contents) {
		e.t.SkipNow()
	}
}
