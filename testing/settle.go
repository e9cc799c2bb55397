package ktest

import (
	"time"

	"github.com/evenkeel-dev/evenkeel/internal/loop"
)

const (
	// programQuiet is how long a hand-written controller must be silent to count as settled.
	programQuiet = time.Second
	// maxRounds ends a settling in which something outside the loop never rests.
	maxRounds = 1000
)

// Settle returns when the loop has settled. Helpers call it; a test needs it
// after a write through a client, or a change to a fake.
func (e *Env) Settle() {
	e.t.Helper()
	e.step("")
	e.settle()
}

func (e *Env) settle() {
	e.t.Helper()
	switch {
	case e.unsettled > 0:
	case e.trial != nil:
		e.settleTrial()
	default:
		e.quiesce(true)
		e.reportFindings()
	}
}

// Together calls f with settling turned off, and settles afterwards. Use it to
// make many objects quickly, or to act while a pass is blocked.
func (e *Env) Together(f func()) {
	e.t.Helper()
	e.traceStep(earlyStep(""))
	func() {
		defer e.asOneStep()()
		e.unsettled++
		defer func() { e.unsettled-- }()
		f()
	}()
	e.settle()
}

// Advance moves the clock on by d, and runs all that falls due meanwhile, each
// at its time. No retry is hurried until the test's next change, or [Env.Settle].
func (e *Env) Advance(d time.Duration) {
	e.t.Helper()
	e.needsMemory("virtual time")
	e.step("advance " + d.String())
	e.withholdRetries()
	began := time.Now()
	if e.advance(d); e.fireShiftedTimers(began) {
		e.advance(0)
	}
}

func (e *Env) advance(d time.Duration) {
	e.t.Helper()
	end := time.NewTimer(d)
	defer end.Stop()
	for due := false; !due; {
		select {
		case <-end.C:
			due = true
		case <-e.progress:
		}
		for e.wait(); e.revive() || e.runStandIns() || e.recoverFromFaults(); {
			e.wait()
		}
		e.reportFindings()
	}
}

func (e *Env) loops() []*loop.Loop {
	var loops []*loop.Loop
	if e.process != nil && e.process.manager != nil {
		for _, c := range e.process.manager.Controllers() {
			loops = append(loops, c.Loops()...)
		}
	}
	return loops
}

func (e *Env) quiesce(retry bool) {
	e.t.Helper()
	for range maxRounds {
		if e.cluster != nil {
			e.cluster.rest(e)
		} else {
			e.rest()
		}
		if e.tripped() || e.isPaused() {
			return
		}
		if more := e.revive() || e.runStandIns() || retry && e.hasten() || e.recoverFromFaults() || e.programsActive(); !more {
			return
		}
	}
	if !e.settings.skipped[HotLoops] {
		e.found("the controllers have not settled after %d rounds%s", maxRounds, e.flipping())
	}
}

// rest waits until nothing in the bubble can go on without a timer, but lets
// the timers fire that a running pass or a reconnecting watch waits for.
func (e *Env) rest() {
	const reconnectStep, reconnectLimit = 50 * time.Millisecond, 20 * time.Second
	for reconnecting := time.Duration(0); ; {
		if e.wait(); e.isPaused() || e.dead(nil) {
			return
		} else if until := e.busyUntil(); !until.IsZero() {
			e.awaitProgress(time.Until(until))
		} else if reconnecting < reconnectLimit && e.reconnecting() {
			reconnecting += reconnectStep
			e.sleep(reconnectStep)
		} else {
			return
		}
	}
}

// busyUntil returns when the first running pass or predicate will count as hung,
// or zero if all that run are hung already.
func (e *Env) busyUntil() (first time.Time) {
	note := func(hungAt time.Time) {
		if hungAt.After(time.Now()) && (first.IsZero() || hungAt.Before(first)) {
			first = hungAt
		}
	}
	for _, l := range e.loops() {
		note(predicateHungAt(l))
		held := l.Stats().InProgress
		if held == 0 {
			continue
		}
		running := l.Running()
		if held > len(running) { // A worker waits for the controller's PassRate.
			return time.Now().Add(time.Second)
		}
		for _, pass := range running {
			note(pass.HungAt)
		}
	}
	return first
}

// predicateHungAt gives a predicate as long as a pass. It is in the past if none runs.
func predicateHungAt(l *loop.Loop) time.Time { return l.FilteringSince().Add(l.Timeout) }

func (e *Env) awaitProgress(limit time.Duration) {
	timer := time.NewTimer(limit)
	defer timer.Stop()
	select {
	case <-e.progress:
	case <-timer.C:
	}
}

// reconnecting reports whether a cache has no watch, and no fault is keeping it so.
func (e *Env) reconnecting() bool {
	if e.process == nil || e.process.manager == nil {
		return false
	}
	for _, k := range e.process.manager.Kinds().All() {
		info := k.Resource.Known()
		if info == nil {
			if e.server != nil && e.server.Serves(k.Resource.GVK) {
				return true
			}
			continue
		}
		if open, held := e.wire.Watches(info.Resource.Resource); open < k.Watches() && !held && !e.blocksWatch(info.Resource.Resource) {
			return true
		}
	}
	return false
}

// hasten retries the failing objects that have retries left.
func (e *Env) hasten() (retried bool) {
	for _, l := range e.loops() {
		for _, key := range l.BackingOff() {
			if e.grantRetry(l.Name, key) {
				l.Hasten(key)
				retried = true
			}
		}
	}
	return retried
}

// programsActive gives hand-written controllers time, and reports whether they used it.
func (e *Env) programsActive() bool {
	if e.process == nil || !e.process.hasPrograms {
		return false
	}
	before := e.activity()
	e.sleep(programQuiet)
	if e.server != nil {
		e.wait()
	} else if e.wire.Waiting() { // The silence is a slow server's.
		return true
	}
	// One that polls a stale cache would never rest, so a delay gets one such spell.
	return e.activity() != before && !e.delaying() || e.dead(nil)
}
