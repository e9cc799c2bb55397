package ktest

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/internal/loop"
	"github.com/evenkeel-dev/evenkeel/internal/manager"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	"github.com/evenkeel-dev/evenkeel/testing/internal/plan"
)

// process is the code under test, from one start to its stop.
type process struct {
	ctx      context.Context
	cancel   context.CancelCauseFunc
	ended    []chan struct{} // one for each subject that runs
	subjects []subject
	manager  *manager.Manager // nil until a Setup has run
	// allow, if set, says which passes may run.
	allow func(*loop.Config, object.Key) bool
	// Env.mu guards these. led is set once the Manager runs.
	led, crashed bool
}

func (e *Env) newProcess() *process {
	p := &process{}
	p.ctx, p.cancel = context.WithCancelCause(e.ctx)
	return p
}

func (e *Env) currentProcess() *process {
	if e.process == nil {
		e.setProcess(e.newProcess())
	}
	return e.process
}

func (e *Env) spawn(p *process, s subject) {
	ended := make(chan struct{})
	p.ended = append(p.ended, ended)
	go func() {
		defer close(ended)
		if err := s.run(p.ctx); err != nil && !errors.Is(err, context.Canceled) && !e.dead(p) {
			e.found("the controller ended with an error: %v", err)
		}
	}()
}

// Start runs the Setup functions on a Manager, starts it, and settles. A later
// call adds to the running Manager. After [Env.Stop] it replaces what ran
// before, as an upgrade would.
func (e *Env) Start(setups ...func(*controller.Manager) error) {
	e.t.Helper()
	e.beginStep(plan.Step{Label: "start", MayBeOvertaken: true, Starts: true})
	e.forgetStopped()
	e.setups = append(e.setups, setups...)
	e.start(setups)
	e.settle()
}

func (e *Env) forgetStopped() {
	if e.process == nil {
		e.setups, e.programs = nil, nil
	}
}

func (e *Env) start(setups []func(*controller.Manager) error) {
	e.t.Helper()
	p := e.currentProcess()
	fresh := p.manager == nil
	if fresh && e.needsStandby() {
		e.standby = e.newProcess()
	}
	if e.standby != nil { // First, so that what a Setup leaves in a variable is the leader's.
		e.setUp(e.standby, setups)
	}
	if e.setUp(p, setups); !fresh {
		return
	}
	if e.freeLease(); e.standby == nil {
		e.runManager(p)
		return
	}
	e.deliver(func() { // A pass that was paused meanwhile would hold the standby's first list.
		e.runManager(p)
		e.wait() // Until the first has the Lease.
		e.runManager(e.standby)
	})
}

func (e *Env) setUp(p *process, setups []func(*controller.Manager) error) {
	e.t.Helper()
	if p.manager == nil {
		p.manager = e.newManager(p)
		p.subjects = append(p.subjects, managed{e, p.manager})
	}
	e.must((*controller.Manager)(p.manager).Setup(setups...))
	for _, c := range p.manager.CacheStates() {
		// A test may want an optional or unstructured kind to be missing.
		if _, untyped := newObject(c.GoType).(runtime.Unstructured); !untyped && c.Optional {
			e.types.kinds[c.GoType] = c.GVK
		} else if !untyped {
			e.serve(c.GoType, c.GVK)
		}
	}
}

func (e *Env) runManager(p *process) {
	e.t.Helper()
	e.backend.observe(p.manager)
	e.locked(func() { p.led = true })
	e.spawn(p, managed{e, p.manager})
	if err := p.manager.WaitForSync(e.ctx); !e.dead(p) {
		e.must(err)
	}
}

func (e *Env) newManager(p *process) *manager.Manager {
	e.t.Helper()
	opts := e.settings.manager
	if opts.Logger.GetSink() == nil {
		opts.Logger = e.logger()
	}
	e.backend.tune(&opts)
	opts.LeaderElection = e.election()
	public, err := controller.NewManager(e.controllerConfig(p), opts)
	e.must(err)
	m := (*manager.Manager)(public)
	m.Observe(func(r loop.Record) {
		if e.dead(p) {
			e.passKilled(r)
		} else {
			e.passEnded(r)
		}
	})
	m.SetHooks(loop.Hooks{Idle: e.rested, Allow: func(c *loop.Config, key object.Key) bool {
		return e.mayPass(c, key) && e.awaitDelivery(p) && (p.allow == nil || p.allow(c, key))
	}})
	return m
}

// StartProgram runs a controller that is written without evenkeel, until ctx
// ends. Its requests through config are recorded, and can be made to fail.
//
// The fixture cannot see such a program's queue. So while one runs, settling
// moves the clock on until a second passes with no request.
//
// An app.Program that runs with ctx elects a leader only if it is told to, even
// where the test itself runs in a Pod.
func (e *Env) StartProgram(run func(ctx context.Context, config *rest.Config) error) {
	e.t.Helper()
	e.beginStep(plan.Step{Label: "start a program", MayBeOvertaken: true, Starts: true})
	e.forgetStopped()
	e.programs = append(e.programs, run)
	e.startProgram(run)
	e.settle()
}

func (e *Env) startProgram(run func(context.Context, *rest.Config) error) {
	p := e.currentProcess()
	s := program{run, e.controllerConfig(p)}
	p.subjects = append(p.subjects, s)
	e.locked(func() { e.history.tellsWrites = true })
	e.spawn(p, s)
}

// Stop stops the controllers cleanly, as SIGTERM would.
func (e *Env) Stop() {
	e.t.Helper()
	e.step("stop")
	e.stop()
	e.reportFindings()
}

func (e *Env) stop() {
	defer e.exemptFromFaults()()
	if e.trial != nil { // It may have crashed since the last helper.
		e.kill()
		defer e.trial.dying.Store(false)
	}
	e.dropDelays()
	e.stopStandby()
	e.stopProcess(e.process)
	e.setProcess(nil)
}

// stopProcess accepts nil.
func (e *Env) stopProcess(p *process) {
	if p == nil {
		return
	}
	p.cancel(nil)
	patience := e.settings.manager.GracePeriod + time.Minute
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for _, ended := range p.ended {
		select {
		case <-ended:
		case <-ctx.Done():
			if !e.dead(p) {
				e.found("a program still runs %v after its context ended", patience)
			}
		}
	}
}

// Restart stops the controllers if they run, starts them again with empty
// caches, and settles.
func (e *Env) Restart() {
	e.t.Helper()
	e.step("restart")
	e.stop()
	e.startAll()
	e.settle()
}

func (e *Env) startAll() {
	e.t.Helper()
	if len(e.setups) > 0 {
		e.start(e.setups)
	}
	for _, run := range e.programs {
		e.startProgram(run)
	}
}

// Reconcile starts setup, gives the named object of type T exactly one pass, and
// stops again. It suits table tests: seed objects, call it, and look at the
// result. No controller may be running.
func Reconcile[T reconcile.Object](e *Env, name string, setup func(*controller.Manager) error) Pass {
	e.t.Helper()
	if e.process != nil {
		e.t.Fatal("ktest: Reconcile runs a Manager of its own; call it without Start, or after Stop")
	}
	e.step("one pass over " + name)
	defer e.exemptFromFaults()()
	var once sync.Once
	target := sync.OnceValues(func() (object.Key, string) {
		kind := kindFor[T](e)
		return e.keyFor(kind, name), kind.gvk.Kind
	})
	resolved := make(chan struct{})
	p := e.currentProcess()
	p.allow = func(c *loop.Config, key object.Key) (allowed bool) {
		select {
		case <-resolved: // The type may be known only once setup has watched it.
		case <-p.ctx.Done():
			return false
		}
		wantKey, wantKind := target()
		if kind, _ := manager.KindOf(c); key == wantKey && kind == wantKind {
			once.Do(func() { allowed = true })
		}
		return allowed
	}
	before := len(e.Passes())
	e.start([]func(*controller.Manager) error{setup})
	key, kind := target()
	close(resolved)
	e.quiesce(false)
	e.stop()
	e.reportFindings()
	passes := e.Passes()[before:]
	if len(passes) == 0 {
		e.t.Fatalf("ktest: %s %s got no pass: it does not exist, or no controller is for that kind and claims it", kind, object.Name(key))
	}
	return passes[0]
}
