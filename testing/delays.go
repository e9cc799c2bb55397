package ktest

import (
	"slices"
	"sync"
	"time"

	"github.com/evenkeel-dev/evenkeel/testing/internal/plan"
)

// delays is what a trial holds back from the controllers. While a delay outlasts
// the present step a window is open: the test goes on before they have settled.
type delays struct {
	held []delay
	// since is the step at which the oldest of them began.
	since int
	// paused gets a token when a pass has been stopped at a point.
	paused chan struct{}
	// waiting is closed by a synctest.Wait that is still running because a pass was paused.
	waiting chan struct{}
	// passes, if set, keeps passes from beginning until it is closed.
	passes chan struct{}
}

type delay struct {
	// until is the last step that it lasts through.
	until int
	// resume, if set, lets a paused pass go on.
	resume  chan struct{}
	release func()
	// relist is the resource whose events are lost, if any.
	relist string
}

func (e *Env) holdWatches(resources ...string) (release func()) {
	var releases []func()
	for _, resource := range resources {
		releases = append(releases, e.wire.Hold(resource))
	}
	return func() {
		for _, release := range releases {
			release()
		}
	}
}

// addDelay needs e.mu. It reports false if the test's steps do not allow f here.
func (e *Env) addDelay(f plan.Fault, d delay, resources ...string) bool {
	tr := e.trial
	step := len(tr.trace.Steps)
	if f.Span > tr.clean.trace.Reach(step) {
		return false
	}
	if len(tr.held) == 0 {
		tr.since = step
	}
	d.until, d.release = step+f.Span, e.holdWatches(resources...)
	tr.held = append(tr.held, d)
	e.fire(f)
	return true
}

func (e *Env) delayWatches(f plan.Fault) {
	e.mu.Lock()
	defer e.mu.Unlock()
	switch f.Kind {
	case plan.Lag:
		e.addDelay(f, delay{}, f.Resource)
	case plan.Relist:
		e.addDelay(f, delay{relist: f.Resource}, f.Resource)
	default:
		e.addDelay(f, delay{}, e.wire.Watched()...)
	}
}

// lagFromFirstWrite begins the lags of a step that starts a controller. It needs e.mu.
func (e *Env) lagFromFirstWrite() {
	tr := e.trial
	n := len(tr.trace.Steps)
	if n == 0 || !tr.trace.Steps[n-1].Starts || tr.trace.Steps[n-1].Changes != nil {
		return
	}
	changes := map[string]int{}
	for _, resource := range e.wire.Watched() {
		changes[resource] = 0
	}
	tr.trace.Steps[n-1].Changes = changes
	for _, f := range tr.faults {
		if _, watched := changes[f.Resource]; watched && f.Kind == plan.Lag && f.Step == n && f.Span == 0 {
			e.addDelay(f, delay{}, f.Resource)
		}
	}
}

func (e *Env) anyDelay(is func(d delay, step int) bool) bool {
	if e.trial == nil {
		return false
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.ContainsFunc(e.trial.held, func(d delay) bool { return is(d, len(e.trial.trace.Steps)) })
}

func (e *Env) delaying() bool { return e.anyDelay(func(delay, int) bool { return true }) }

func (e *Env) windowOpen() bool {
	return e.anyDelay(func(d delay, step int) bool { return d.until > step })
}

// settleTrial settles as far as the delays allow, and ends those that are due.
func (e *Env) settleTrial() {
	e.t.Helper()
	tr := e.trial
	tr.recorder.Mute(false)
	for more := true; more; more = e.releaseDue() {
		e.resumeDue()
		e.quiesce(true)
	}
	e.mu.Lock()
	_, rehearsing := tr.rehearsed[len(tr.trace.Steps)]
	e.mu.Unlock()
	if rehearsing || e.windowOpen() {
		tr.recorder.Mute(true)
	} else {
		e.reportFindings()
	}
}

// closeWindow ends all delays now.
func (e *Env) closeWindow() {
	e.t.Helper()
	e.expireDelays()
	e.settleTrial()
}

func (e *Env) expireDelays() {
	e.mu.Lock()
	defer e.mu.Unlock()
	for i := range e.trial.held {
		e.trial.held[i].until = 0
	}
}

func (e *Env) resumeDue() {
	e.mu.Lock()
	defer e.mu.Unlock()
	for i, d := range e.trial.held {
		if d.resume != nil && d.until <= len(e.trial.trace.Steps) {
			close(d.resume)
			e.trial.held[i].resume = nil
		}
	}
}

// releaseDue delivers the events of the delays that end with this step.
func (e *Env) releaseDue() (released bool) {
	if e.isPaused() {
		return false
	}
	tr := e.trial
	var due []delay
	e.mu.Lock()
	tr.held = slices.DeleteFunc(tr.held, func(d delay) bool {
		if d.until <= len(tr.trace.Steps) {
			due = append(due, d)
		}
		return d.until <= len(tr.trace.Steps)
	})
	if len(due) > 0 {
		e.watchdog.reset() // Retries against a stale cache do not count.
		e.note(moment{at: time.Now(), fault: "the watches catch up"})
	}
	e.mu.Unlock()
	for _, d := range due {
		open, _ := e.wire.Watches(d.relist)
		if d.relist != "" {
			e.wire.Expire(d.relist)
		}
		e.deliver(func() {
			d.release()
			e.awaitWatches(d.relist, open)
		})
	}
	return len(due) > 0
}

// deliver calls release, and begins no pass until its events have all arrived.
// Otherwise the order of goroutines would decide which resourceVersions a pass sees.
func (e *Env) deliver(release func()) {
	gate := make(chan struct{})
	set := func(to chan struct{}) {
		e.locked(func() { e.trial.passes = to })
	}
	set(gate)
	defer close(gate)
	defer set(nil)
	release()
	e.wait()
}

// awaitDelivery reports whether a pass may begin, once it may.
func (e *Env) awaitDelivery(p *process) bool {
	if e.trial == nil {
		return true
	}
	e.mu.Lock()
	gate := e.trial.passes
	e.mu.Unlock()
	if gate != nil {
		<-gate
	}
	return !e.dead(p)
}

// awaitWatches gives informers the time that they take to relist.
func (e *Env) awaitWatches(resource string, want int) {
	for limit := time.Now().Add(time.Minute); time.Now().Before(limit) && !e.trial.dying.Load() && !e.isPaused(); {
		if open, held := e.wire.Watches(resource); open >= want || held {
			return
		}
		e.awaitProgress(time.Until(limit))
		e.wait()
	}
}

// dropDelays ends all delays, for a process that is about to end.
func (e *Env) dropDelays() {
	if e.trial == nil {
		return
	}
	e.expireDelays()
	e.resumeDue()
	e.mu.Lock()
	held := e.trial.held
	e.trial.held = nil
	e.mu.Unlock()
	for _, d := range held {
		d.release()
	}
}

// asOneStep makes the writes of Together reach the controllers at once, so that each run
// has the same points for faults. It delivers them early if the test blocks first.
func (e *Env) asOneStep() (end func()) {
	if e.trial == nil {
		return func() {}
	}
	resume, release := e.exemptFromFaults(), sync.OnceFunc(e.holdWatches(e.wire.Watched()...))
	blocked := time.AfterFunc(time.Nanosecond, func() {
		// It may be waiting for a pass, which no delay must then keep from it.
		e.editStep(func(s *plan.Step) { *s = plan.Step{Label: s.Label, Led: s.Led} })
		release()
	})
	return func() {
		blocked.Stop()
		resume()
		e.deliver(release)
	}
}
