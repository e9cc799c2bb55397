package ktest

import (
	"bytes"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/evenkeel-dev/evenkeel/testing/internal/faketb"
	"github.com/evenkeel-dev/evenkeel/testing/internal/plan"
)

func goroutineNumber() string {
	header := make([]byte, 32)
	return string(bytes.Fields(header[:runtime.Stack(header, false)])[1])
}

// onBody reports whether the caller is the test's goroutine. The flag spares most
// callers the cost of a stack trace.
func (tr *trial) onBody() bool { return !tr.bodyWaits.Load() && goroutineNumber() == tr.body }

// beginTrial returns a function to defer. In a run with faults, a body that
// panics or blocks for ever fails that run alone.
func (e *Env) beginTrial(tr *trial, r *faketb.Recorder) (end func()) {
	e.trial, tr.recorder, tr.body = tr, r, goroutineNumber()
	if tr.clean == nil {
		return func() {}
	}
	if slices.ContainsFunc(tr.faults, func(f plan.Fault) bool { return f.Point != "" && f.Span > 0 }) {
		tr.paused = make(chan struct{}, 1)
	}
	guard := time.AfterFunc(2*tr.clean.took+time.Hour, e.giveUpOnBody)
	return func() {
		guard.Stop()
		if value := recover(); value != nil {
			e.t.Fatalf("the test panicked: %v\n%s", value, debug.Stack())
		}
	}
}

// giveUpOnBody ends a run whose body waits for something that a fault prevented.
// The clock would run for ever.
func (e *Env) giveUpOnBody() {
	tr := e.trial
	failure := ""
	// Only helpers restart a controller or end a delay, so those waits are not its fault.
	if !tr.dying.Load() && !e.delaying() {
		for _, stack := range allStacks() {
			if strings.HasPrefix(stack, "goroutine "+tr.body+" ") {
				failure = fmt.Sprintf("the test is still waiting, long after the clean run had ended:\n%s", stack)
			}
		}
	}
	tr.recorder.Seal(failure)
	e.endStory()
	e.locked(func() { tr.overdue = true })
	e.expireDelays()
	e.resumeDue()
	e.cancel()
	e.backend.close()
	time.Sleep(e.settings.manager.GracePeriod + 2*time.Minute) // For the controllers to stop.
	tr.recorder.Abandon()
}

func (e *Env) endStory() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.trial.overdue {
		e.trial.story = e.tellMoments(e.trial.moments)
	}
}
