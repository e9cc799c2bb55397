package ktest

import (
	"errors"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/evenkeel-dev/evenkeel/testing/internal/wire"
)

// Failure makes requests of the controllers fail. An empty field matches any request.
type Failure struct {
	// Verb and Resource are as in [Request].
	Verb, Resource, Name string
	// Times is how many requests fail. With 0, all do until the fault is undone.
	Times int
	// Err is the answer: a status from apimachinery's api/errors, or any other
	// error for a broken connection. It defaults to an internal server error.
	Err error
	// LoseResponse lets the request take effect, and then breaks the connection.
	LoseResponse bool

	_ [0]func() // not comparable, so that a field of any type can be added
}

type fault struct {
	Failure
	hits   int
	undone bool
}

func (f *fault) active() bool { return !f.undone && (f.Times == 0 || f.hits < f.Times) }

func (f *fault) matches(r wire.Request) bool {
	return (f.Verb == "" || f.Verb == r.Verb) && (f.Resource == "" || f.Resource == r.Resource) && (f.Name == "" || f.Name == r.Name)
}

// Fail injects f. undo removes it, and settles. A fault that never matches a
// request fails the test, which would otherwise pass without testing anything.
func (e *Env) Fail(f Failure) (undo func()) {
	injected := &fault{Failure: f}
	e.barrier()
	resume := func() {}
	if f.Times == 0 && (f.Verb == "" || f.Verb == "list" || f.Verb == "watch") {
		resume = sync.OnceFunc(e.exemptFromFaults()) // A restart would fail.
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.faults = append(e.faults, injected)
	return func() {
		e.t.Helper()
		e.step("end a fault")
		e.locked(func() { injected.undone = true })
		resume()
		e.settle()
	}
}

func (e *Env) judge(r wire.Request) wire.Verdict {
	if err := e.authorize(r); err != nil {
		return wire.Verdict{Err: err}
	}
	if e.throttle(r) {
		return wire.Verdict{Err: apierrors.NewServiceUnavailable("the test fixture is breaking a hot loop")}
	}
	if verdict := e.injected(r); verdict.Err != nil || verdict.Lose {
		return verdict
	}
	return e.disturb(r)
}

func (e *Env) injected(r wire.Request) wire.Verdict {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, f := range e.faults {
		if !f.active() || !f.matches(r) {
			continue
		}
		f.hits++
		switch {
		case f.LoseResponse:
			return wire.Verdict{Lose: true}
		case f.Err != nil:
			return wire.Verdict{Err: f.Err}
		}
		return wire.Verdict{Err: apierrors.NewInternalError(errors.New("injected by the test"))}
	}
	return wire.Verdict{}
}

// watches counts the open watches of a resource. blocked is set if a fault keeps its caches from working.
func (e *Env) watches(resource string) (open int, blocked bool) {
	open, held := e.wire.Watches(resource)
	e.mu.Lock()
	defer e.mu.Unlock()
	return open, held || slices.ContainsFunc(e.faults, func(f *fault) bool {
		return f.active() && f.Times == 0 &&
			(f.matches(wire.Request{Verb: "watch", Resource: resource}) || f.matches(wire.Request{Verb: "list", Resource: resource}))
	})
}

// HoldWatch keeps the events of a resource, such as "deployments", from the
// controllers. release delivers them, and settles.
func (e *Env) HoldWatch(resource string) (release func()) {
	e.t.Helper()
	return e.holdWatch(resource, false)
}

// BreakWatch is like [Env.HoldWatch], but the events are lost: after restore the
// controllers relist, and see only the end result.
func (e *Env) BreakWatch(resource string) (restore func()) {
	e.t.Helper()
	return e.holdWatch(resource, true)
}

func (e *Env) holdWatch(resource string, lose bool) func() {
	e.t.Helper()
	if open, _ := e.wire.Watches(resource); open == 0 {
		e.t.Fatalf("ktest: no controller is watching %q; start it first, and name the resource by its plural in lower case", resource)
	}
	e.step("hold the watch of " + resource)
	release, resume := e.wire.Hold(resource), sync.OnceFunc(e.exemptFromFaults())
	return func() {
		e.t.Helper()
		e.step("release the watch of " + resource)
		if lose {
			e.wire.Expire(resource)
		}
		release()
		e.settle()
		resume()
	}
}
