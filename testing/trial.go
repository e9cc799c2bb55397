package ktest

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/evenkeel-dev/evenkeel/testing/internal/endstate"
	"github.com/evenkeel-dev/evenkeel/testing/internal/faketb"
	"github.com/evenkeel-dev/evenkeel/testing/internal/plan"
)

// trial is one of Explore's runs. Env.mu guards what the controllers' goroutines
// touch. Under Run, Env.trial is nil.
type trial struct {
	// clean is the run without faults, or nil in that run.
	clean  *trial
	faults []plan.Fault
	// rehearsed is the loans of another run, if this run only repeats those with no fault.
	rehearsed map[int]int

	recorder *faketb.Recorder
	// body is the number of the test's goroutine, which no fault touches.
	body string
	// bodyWaits is set while that goroutine waits for the controllers.
	bodyWaits atomic.Bool

	namer plan.Namer
	// exempt counts the reasons for which no fault may begin now.
	exempt int
	// barrier is set if the next step must not come early.
	barrier bool
	fired   []plan.Fault

	// definitions are the CRDs that the clean run installed, as JSON.
	definitions [][]byte

	timers
	delays
	reads
	// victim is the process that a crash kills, and dying is set until it has gone.
	victim            *process
	dying             atomic.Bool
	failover, crashed bool

	// The results.
	trace                       plan.Trace
	state                       endstate.State
	moments                     []moment
	story                       string
	failures, differences, logs []string
	// void is set if the run proves nothing, since its faults could not happen.
	void bool
	// overdue is set if the body was given up on.
	overdue bool
	took    time.Duration
}

// endTrial notes the state in which the body has left things.
func (e *Env) endTrial() {
	e.t.Helper()
	if e.trial == nil {
		return
	}
	e.step("")
	e.withholdRetries() // The body may have left an object in its backoff.
	e.settle()
	e.exemptFromFaults()
	e.checkLeftovers()
	state := e.endState()
	e.mu.Lock()
	defer e.mu.Unlock()
	e.trial.state, e.trial.took = state, time.Since(e.began)
}

// exemptFromFaults lets no fault begin until resume is called.
func (e *Env) exemptFromFaults() (resume func()) {
	add := func(n int) {
		if e.trial != nil {
			e.locked(func() { e.trial.exempt += n })
		}
	}
	add(1)
	return func() { add(-1) }
}

// earlyStep is a write through a helper.
func earlyStep(label string) plan.Step {
	return plan.Step{Label: label, MayComeEarly: true, MayBeOvertaken: true, Changes: map[string]int{}}
}

// traceStep notes a step of the test, and begins the faults that go with it.
func (e *Env) traceStep(step plan.Step) {
	e.t.Helper()
	tr := e.trial
	if tr == nil {
		return
	}
	if e.unsettled > 0 { // All of Together is one step.
		e.editStep(func(s *plan.Step) {
			if s.Label == "" {
				s.Label = step.Label + ", and what comes together with it"
			}
			if !step.MayComeEarly {
				*s = plan.Step{Label: s.Label}
			}
		})
		return
	}
	if !step.MayComeEarly && e.windowOpen() {
		e.closeWindow()
	}
	if !step.MayComeEarly {
		tr.recorder.Mute(false)
	}
	e.mu.Lock()
	free := tr.exempt == 0
	step.MayComeEarly = step.MayComeEarly && free && !tr.barrier
	step.Led = free && (step.Label != "" || step.MayBeOvertaken) && e.process != nil && e.process.manager != nil
	if step.MayBeOvertaken = step.MayBeOvertaken && free; step.Changes != nil && free {
		for _, resource := range e.wire.Watched() {
			step.Changes[resource] = 0
		}
	}
	n, mayHold := len(tr.trace.Steps)+1, len(step.Changes) > 0
	e.mu.Unlock()

	if f := (plan.Fault{Kind: plan.Handover, Step: n}); step.Led && slices.Contains(tr.faults, f) && !e.windowOpen() {
		e.handOver(f)
	}
	e.mu.Lock()
	tr.trace.Steps, tr.barrier, tr.readsInStep = append(tr.trace.Steps, step), false, 0
	if len(tr.fired) == 0 {
		tr.moments = nil // The report's timeline begins with the step of the first fault.
	}
	e.mu.Unlock()
	for _, f := range tr.faults {
		if f.Step == n && f.Kind != plan.Handover && mayHold && tr.clean.trace.Holds(n, f.Resource) {
			e.delayWatches(f)
		}
	}
}

func (e *Env) editStep(edit func(*plan.Step)) {
	if tr := e.trial; tr != nil {
		e.mu.Lock()
		defer e.mu.Unlock()
		if steps := tr.trace.Steps; len(steps) > 0 {
			edit(&steps[len(steps)-1])
		}
	}
}

// barrier keeps the next step from coming early.
func (e *Env) barrier() {
	if e.trial != nil {
		e.locked(func() { e.trial.barrier = true })
	}
}

// fire notes that a fault happens. It needs e.mu.
func (e *Env) fire(f plan.Fault) {
	tr := e.trial
	tr.fired = append(tr.fired, f)
	if tr.disturbed == nil {
		tr.disturbed = map[passKey]bool{}
	}
	e.note(moment{at: time.Now(), fault: "FAULT: " + f.Tell(tr.clean.trace.Steps)})
}
