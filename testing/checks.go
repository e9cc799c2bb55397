package ktest

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/apply"
	"github.com/evenkeel-dev/evenkeel/internal/loop"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
	"github.com/evenkeel-dev/evenkeel/testing/internal/diff"
)

// Check is something that every test is checked for, unless it opts out with
// [Without].
type Check string

// The checks.
const (
	// Idempotence: when the test ends, one more pass over each object that is not
	// failing changes nothing. In memory it comes a second later.
	Idempotence Check = "Idempotence"
	// HotLoops: no pass keeps waking itself, and no two controllers fight. The
	// limit is 100 writes to one object for each step of the test.
	HotLoops Check = "HotLoops"
	// Panics: no pass panics.
	Panics Check = "Panics"
	// Conditions: the metav1.Conditions that controllers store are valid.
	Conditions Check = "Conditions"
	// UnsavedChanges: no pass changes the spec or metadata of its copy, which is
	// never saved.
	UnsavedChanges Check = "UnsavedChanges"
	// UnknownFields: no controller writes a field that the CRD lacks, and that the
	// server therefore drops.
	UnknownFields Check = "UnknownFields"
	// DeepCopies: a pass's copy of its object shares no memory with the cache.
	DeepCopies Check = "DeepCopies"
	// Leaks: no goroutine is left when the controllers have stopped.
	Leaks Check = "Leaks"
	// Leftovers: under [Explore], the test ends with no child that has outlived
	// its owner, and no object that waits on a finalizer of the controllers.
	Leftovers Check = "Leftovers"
)

func (c Check) optOut() string { return "(to allow this, pass ktest.Without(ktest." + string(c) + "))" }

// found records a failure, from any goroutine, for the test's to report.
func (e *Env) found(format string, args ...any) {
	e.locked(func() { e.watchdog.findings = append(e.watchdog.findings, fmt.Sprintf(format, args...)) })
}

func (e *Env) violated(check Check, format string, args ...any) {
	if !e.settings.skipped[check] {
		e.found("%s\n%s", fmt.Sprintf(format, args...), check.optOut())
	}
}

func (e *Env) reportFindings() {
	e.t.Helper()
	e.mu.Lock()
	w := &e.watchdog
	fresh, fatal := w.findings[w.reported:], w.tripped && !w.aborted
	w.reported, w.aborted = len(w.findings), w.tripped
	e.mu.Unlock()
	for _, finding := range fresh {
		e.t.Error("ktest: " + finding)
	}
	if fatal && e.ctx.Err() == nil {
		e.t.FailNow()
	}
}

func (e *Env) checkPass(r loop.Record) {
	what := fmt.Sprintf("controller %s on %s %s", r.Controller, r.Kind, object.Name(r.Key))
	if p, ok := errors.AsType[*pass.PanicError](r.Err); ok && e.first("panic "+r.Controller+p.Error()) {
		e.violated(Panics, "%s: %v\n%s", what, p, p.Stack)
	}
	if fight, ok := errors.AsType[*apply.FightError](r.Err); ok && e.undoneByAController(fight.Kind+" "+object.Name(fight.Key)) {
		e.trip(what + " had to back off from an Apply")
	}
	if r.Left != nil {
		if path := diff.Shared(r.Found, r.Left); path != "" && e.first("shallow "+r.Kind) {
			e.violated(DeepCopies, "%T.DeepCopyObject does not copy %s, so a pass can corrupt the cache; generate it again", r.Found, path[1:])
		}
	}
	if r.Left != nil && r.Left.GetResourceVersion() == r.Found.GetResourceVersion() && !object.SameButForStatus(r.Found, r.Left) {
		before, _ := object.Fields(r.Found)
		after, _ := object.Fields(r.Left)
		delete(before, "status")
		delete(after, "status")
		if changes := diff.Fields(before, after); len(changes) > 0 && e.first("unsaved "+r.Controller+changes[0].Path) {
			e.violated(UnsavedChanges, "%s changed its copy, of which only the status is saved: %s; use Kind.Update", what, changes)
		}
	}
	spins := (r.Next.Why == loop.OwnWrite || r.Next.Why == loop.AgainAtOnce) && r.Next.After > 0
	if spins && e.first("spin "+what) {
		if r.Next.Why == loop.AgainAtOnce {
			e.violated(HotLoops, "%s keeps calling reconcile.Again with no delay", what)
		} else {
			e.violated(HotLoops, "%s keeps waking itself%s", what, e.flipping())
		}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.watchdog.retrying[passKey{r.Controller, r.Key}] = r.Verdict.Backoff || r.Verdict.After > 0 || spins
}

// warnings handles the server's warnings about the controllers' requests.
type warnings struct{ env *Env }

func (w warnings) HandleWarningHeaderWithContext(ctx context.Context, _ int, _, text string) {
	logr.FromContextOrDiscard(ctx).Info("Warning from the API server", "warning", text)
	if strings.HasPrefix(text, "unknown field") && w.env.first(text) {
		w.env.violated(UnknownFields, "the server dropped part of a controller's write: %s; bring the CRD up to date with the Go type", text)
	}
}

// expectConditions notes a kind whose status holds metav1.Conditions.
func (e *Env) expectConditions(goType reflect.Type, gvk schema.GroupVersionKind) {
	status := reflect.Indirect(reflect.ValueOf(object.Status(newObject(goType))))
	if status.Kind() != reflect.Struct {
		return
	}
	if list, ok := status.Type().FieldByName("Conditions"); ok && list.Type == reflect.TypeFor[[]metav1.Condition]() {
		e.locked(func() { e.watchdog.hasConditions[gvk.GroupKind()] = true })
	}
}

// changed is called for each stored change, with the server or a cache locked.
func (e *Env) changed(before, after *unstructured.Unstructured, byController bool) {
	c := change{before, after}
	kind := c.object().GroupVersionKind().GroupKind()
	if kind.Kind == "Event" {
		return
	}
	e.mu.Lock()
	if !byController {
		e.watchdog.changes = slices.DeleteFunc(e.watchdog.changes, func(earlier change) bool { return earlier.object().GetUID() == c.object().GetUID() })
		e.mu.Unlock()
		return
	}
	e.watchdog.record(c)
	hasConditions := e.watchdog.hasConditions[kind]
	e.mu.Unlock()
	if hasConditions && after != nil {
		e.checkConditions(c)
	}
}

func (e *Env) checkConditions(c change) {
	var status struct {
		Conditions []metav1.Condition `json:"conditions"`
	}
	fields, _ := c.after.Object["status"].(map[string]any)
	if c.before != nil {
		if was, _ := c.before.Object["status"].(map[string]any); reflect.DeepEqual(was["conditions"], fields["conditions"]) {
			return
		}
	}
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &status)
	if err == nil {
		err = metavalidation.ValidateConditions(status.Conditions, field.NewPath("status", "conditions")).ToAggregate()
	}
	if err != nil && e.first("conditions "+c.name()) {
		e.violated(Conditions, "%s has invalid conditions: %v; set them with conditions.Set", c.name(), err)
	}
}

func (e *Env) finalChecks() {
	e.t.Helper()
	e.checkIdempotence()
	if e.trial != nil && e.trial.clean != nil {
		return // Another fault may have taken the place of the test's own.
	}
	e.checkPodFailuresHit()
	e.mu.Lock()
	unused := slices.DeleteFunc(slices.Clone(e.faults), func(f *fault) bool { return f.hits > 0 })
	e.mu.Unlock()
	for _, f := range unused {
		e.t.Errorf("ktest: the fault {Verb: %q, Resource: %q, Name: %q} matched no request; compare it with Env.Requests", f.Verb, f.Resource, f.Name)
	}
}

func (e *Env) checkIdempotence() {
	e.t.Helper()
	if e.settings.skipped[Idempotence] || e.t.Failed() || len(e.loops()) == 0 {
		return
	}
	if e.backend.virtualTime() {
		e.step("")
		e.advance(time.Second) // So that a timestamp comes out different.
	}
	e.quiesce(false)
	e.step("one more pass, which should change nothing")
	for _, c := range fromSubjects(e, subject.controllers) {
		for _, obj := range c.Cache().List("") {
			if key := object.KeyOf(obj); !e.retrying(c.Config.Name, key) && e.backend.owns(key) {
				c.Enqueue(key)
			}
		}
	}
	e.quiesce(false)
	e.mu.Lock()
	changes := slices.Clone(e.watchdog.changes)
	e.mu.Unlock()
	var lines []string
	for _, c := range changes[:min(len(changes), 5)] {
		lines = append(lines, c.String())
	}
	if len(lines) > 0 {
		e.violated(Idempotence, "one more pass, after all had settled, made changes:\n  %s", strings.Join(lines, "\n  "))
	}
}
