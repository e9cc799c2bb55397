package ktest

import (
	"fmt"
	"time"
)

// maxRounds ends a settling in which something outside the loop never rests.
const maxRounds = 1000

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
	e.backend.needMemory("virtual time")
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
		e.wait()
		for rounds := 1; e.revive() || e.runStandIns() || e.recoverFromFaults(); rounds++ {
			if e.wait(); !e.roundsLeft(rounds) {
				e.t.Fatalf("ktest: the clock cannot move on, since %s", e.unsettledAfter(rounds))
			}
		}
		e.reportFindings()
	}
}

func (e *Env) quiesce(retry bool) {
	e.t.Helper()
	rounds := 0
	for ; e.roundsLeft(rounds); rounds++ {
		e.backend.awaitIdle()
		if e.tripped() || e.isPaused() {
			return
		}
		if more := e.revive() || e.runStandIns() || retry && e.anySubject(subject.retryNow) || e.recoverFromFaults() || e.breaksSilence(); !more {
			return
		}
	}
	if !e.settings.skipped[HotLoops] {
		e.found("%s", e.unsettledAfter(rounds))
	}
}

func (e *Env) unsettledAfter(rounds int) string {
	return fmt.Sprintf("the controllers have not settled after %d rounds%s", rounds, e.flipping())
}

func (e *Env) awaitProgress(limit time.Duration) {
	timer := time.NewTimer(limit)
	defer timer.Stop()
	select {
	case <-e.progress:
	case <-timer.C:
	}
}

// breaksSilence waits for the subjects whose queues cannot be seen, and reports whether
// they sent a request.
func (e *Env) breaksSilence() bool {
	var silence time.Duration
	for _, s := range e.subjects() {
		silence = max(silence, s.silence())
	}
	if silence == 0 {
		return false
	}
	before := e.activity()
	if e.sleep(silence); e.backend.yield() { // A request is still waiting for a slow server.
		return true
	}
	// A program that polls a stale cache would never be idle, so during a delay we wait only once.
	return e.activity() != before && !e.delaying() || e.dead(nil)
}
