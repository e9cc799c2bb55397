package ktest

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
}

// reach notes a point, and returns the kind of fault that happens there, if any.
// A crash has begun by then, and a pause is over.
func (e *Env) reach(p plan.Point) plan.Kind {
	tr := e.trial
	e.mu.Lock()
	if tr.exempt > 0 {
		e.mu.Unlock()
		return ""
	}
	if len(e.stored.generated) > 0 {
		names := endstate.Names(e.stored.generated)
		p.What, p.Object = names.Replace(p.What), names.Replace(p.Object)
	}
	p.Name, p.Step = tr.namer.Name(p), len(tr.trace.Steps)
	p.Restartable, p.Led = tr.victim != nil, tr.victim != nil && tr.victim.led
	tr.trace.Points = append(tr.trace.Points, p)

	var f plan.Fault
	var resumed <-chan struct{}
	if i := slices.IndexFunc(tr.faults, func(f plan.Fault) bool { return f.Point == p.Name }); i >= 0 {
		f = tr.faults[i]
	}
	switch f.Kind {
	case plan.Crash, plan.CrashAfter, plan.Failover:
		if p.Restartable {
			e.fire(f)
			tr.failover, tr.crashed = f.Kind == plan.Failover, true
			tr.dying.Store(true)
		} else {
			f.Kind = ""
		}
	case plan.Pause:
		resumed = e.pause(f)
	case plan.Fail, plan.Conflict, plan.Lose:
		e.fire(f)
	default:
	}
	e.mu.Unlock()
	if resumed != nil {
		<-resumed
	}
	return f.Kind
}

var errCrashed = errors.New("the process has crashed")

// disturb decides what becomes of a request under Explore.
func (e *Env) disturb(r wire.Request) wire.Verdict {
	if e.trial == nil || !r.IsWrite() || r.Resource == "events" || e.isElection(r) || e.trial.onBody() {
		return wire.Verdict{}
	}
	target, exists := e.storedTarget(r)
	switch e.reach(plan.Point{
		What: r.Verb + " " + r.Resource, Object: strings.Trim(r.Namespace+"/"+r.Name, "/"),
		Exists: exists && r.Verb != "create",
	}) {
	case plan.Crash:
		return wire.Verdict{Err: errCrashed}
	case plan.CrashAfter, plan.Failover, plan.Lose:
		return wire.Verdict{Lose: true}
	case plan.Fail:
		return wire.Verdict{Err: apierrors.NewInternalError(errors.New("injected by Explore"))}
	case plan.Conflict:
		if exists {
			e.touch(target)
		}
	default:
	}
	return wire.Verdict{}
}

// touch gives an object a new version, and leaves it as it was. A made-up 409
// would not do: a controller may count on the event that comes with a real one.
func (e *Env) touch(target storedObject) {
	client := e.dynamic.Resource(target.resource).Namespace(target.GetNamespace())
	for _, value := range []string{`"true"`, "null"} {
		patch := `{"metadata":{"labels":{"ktest.evenkeel.dev/touched":` + value + `}}}`
		// If it has gone, or admission refuses, the write meets no conflict.
		_, _ = client.Patch(e.ctx, target.GetName(), types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	}
}
