package ktest

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/testing/internal/endstate"
	"github.com/evenkeel-dev/evenkeel/testing/internal/plan"
	"github.com/evenkeel-dev/evenkeel/testing/internal/wire"
)

// CrashPoint marks a place at which [Explore] crashes the controllers, or lets
// the test's next step arrive. Call it in the fake of an outside service, before
// and after each effect, on the caller's goroutine and with no lock held:
//
//	env.CrashPoint("creating " + name)
//	id := cloud.add(name)
//	env.CrashPoint("returning the ID of " + name)
//
// A crash ends the goroutine there, by [runtime.Goexit]. Under [Run], and on the
// test's own goroutine, there is none.
func (e *Env) CrashPoint(name string) {
	tr := e.trial
	if tr == nil {
		return
	}
	if tr.onBody() {
		e.barrier() // What the test does to a fake may rely on the order.
		return
	}
	if !tr.dying.Load() {
		e.reach(plan.Point{What: fmt.Sprintf("%q", name), Marked: true})
	}
	if tr.dying.Load() {
		e.kill()
		runtime.Goexit()
	}
	e.locked(func() { e.note(moment{at: time.Now(), mark: name}) })
}

// reach notes a point, and returns the fault that happens there, if any.
// A crash has begun by then, and a pause is over.
func (e *Env) reach(p plan.Point) plan.Fault {
	tr := e.trial
	e.mu.Lock()
	defer e.mu.Unlock()
	if tr.exempt > 0 {
		return plan.Fault{}
	}
	if len(e.stored.generated) > 0 {
		names := endstate.Names(e.stored.generated)
		p.What, p.Object = names.Replace(p.What), names.Replace(p.Object)
	}
	p.Name, p.Step = tr.namer.Name(p), len(tr.trace.Steps)
	p.Restartable, p.Led = tr.victim != nil, tr.victim != nil && tr.victim.led
	tr.trace.Points = append(tr.trace.Points, p)
	if !p.Marked {
		e.lagFromFirstWrite()
	}

	var f plan.Fault
	if i := slices.IndexFunc(tr.faults, func(f plan.Fault) bool { return f.Point == p.Name }); i >= 0 {
		f = tr.faults[i]
	}
	victim, crashes := tr.victim, f.Kind == plan.Crash || f.Kind == plan.CrashAfter || f.Kind == plan.Failover
	switch {
	case f.Kind == "", crashes && !p.Restartable:
		return plan.Fault{}
	case f.Span > 0:
		resumed := e.pause(f)
		if resumed == nil {
			return plan.Fault{}
		}
		e.mu.Unlock()
		<-resumed
		e.mu.Lock()
	case f.Kind != plan.Conflict: // That has happened only once the object is touched.
		e.fire(f)
	}
	if crashes && victim == tr.victim && !victim.crashed { // It can end during a pause.
		tr.failover, tr.crashed = f.Kind == plan.Failover, true
		tr.dying.Store(true)
	}
	return f
}

var errCrashed = errors.New("the process has crashed")

// disturb decides what becomes of a request under Explore.
func (e *Env) disturb(r wire.Request) wire.Verdict {
	if e.trial == nil || !r.IsWrite() || r.Resource == "events" || e.isElection(r) || e.trial.onBody() {
		return wire.Verdict{}
	}
	target, exists := e.storedTarget(r)
	switch f := e.reach(plan.Point{
		What: r.Verb + " " + r.Resource, Object: strings.Trim(r.Namespace+"/"+r.Name, "/"),
		Exists: exists && r.Verb != "create",
	}); f.Kind {
	case plan.Crash:
		return wire.Verdict{Err: errCrashed}
	case plan.CrashAfter, plan.Failover, plan.Lose:
		return wire.Verdict{Lose: true}
	case plan.Fail:
		return wire.Verdict{Err: apierrors.NewInternalError(errors.New("injected by Explore"))}
	case plan.Conflict:
		if exists && e.touch(target) {
			e.locked(func() { e.fire(f) })
		}
	default:
	}
	return wire.Verdict{}
}

// touch gives an object a new resourceVersion, and changes nothing else. A fake 409
// would not do: a controller may count on the watch event that comes with a real one.
func (e *Env) touch(target storedObject) (touched bool) {
	client := e.dynamic.Resource(target.resource).Namespace(target.GetNamespace())
	for _, value := range []string{`"true"`, "null"} {
		patch := `{"metadata":{"labels":{"` + touchLabel + `":` + value + `}}}`
		if _, err := client.Patch(e.ctx, target.GetName(), types.MergePatchType, []byte(patch), metav1.PatchOptions{}); err != nil {
			break // It has gone, or admission refuses.
		}
		touched = true
	}
	return touched
}

const touchLabel = "ktest.evenkeel.dev/touched"

// untouched returns obj, which may be nil, without the label of touch.
func untouched(obj *unstructured.Unstructured) *unstructured.Unstructured {
	if obj == nil {
		return nil
	}
	if _, touched, _ := unstructured.NestedFieldNoCopy(obj.Object, "metadata", "labels", touchLabel); !touched {
		return obj
	}
	obj, labels := obj.DeepCopy(), obj.GetLabels()
	if delete(labels, touchLabel); len(labels) == 0 {
		labels = nil
	}
	obj.SetLabels(labels)
	return obj
}
