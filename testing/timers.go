package ktest

import (
	"fmt"
	"time"

	"github.com/evenkeel-dev/evenkeel/internal/loop"
)

// timers keeps a fault from failing a test merely by moving a controller's timers.
// Env.mu guards it.
type timers struct {
	// disturbed has the objects that got a pass since a fault, and is nil once recovered from.
	disturbed map[passKey]bool
	// endings has the latest pass over each object in each step.
	endings map[passKey]map[int]ending
}

// ending is how a pass ended.
type ending struct {
	next loop.Timer
	err  string
	at   time.Time
}

// traceEnding needs e.mu.
func (e *Env) traceEnding(r loop.Record) {
	tr, key := e.trial, passKey{r.Controller, r.Key}
	if tr.disturbed != nil {
		tr.disturbed[key] = true
	}
	if tr.endings == nil {
		tr.endings = map[passKey]map[int]ending{}
	}
	if tr.endings[key] == nil {
		tr.endings[key] = map[int]ending{}
	}
	step := len(tr.trace.Steps)
	tr.endings[key][step] = ending{next: r.Next, err: fmt.Sprint(r.Err), at: r.Start}
}

// lastEnding returns that of the latest pass over an object up to the given step.
func (t *timers) lastEnding(key passKey, step int) ending {
	for ; step > 0; step-- {
		if last, ok := t.endings[key][step]; ok {
			return last
		}
	}
	return ending{}
}

// recoverFromFaults fires the timers that a fault has led to. A controller is free
// to try again later, and the test's next line must not come before that. A timer
// that the clean run has too is the test's to run through.
func (e *Env) recoverFromFaults() (hastened bool) {
	tr := e.trial
	if tr == nil || e.delaying() {
		return false
	}
	var due []passKey
	e.mu.Lock()
	for key := range tr.disturbed {
		step := len(tr.trace.Steps)
		now, clean := tr.lastEnding(key, step), tr.clean.lastEnding(key, step)
		const jitter = 2
		alike := now.next.Why == clean.next.Why && now.err == clean.err && now.next.After*jitter >= clean.next.After
		if now.next.Why != "" && now.next.Why != loop.Resync && !alike {
			due = append(due, key)
		}
	}
	tr.disturbed = nil
	e.mu.Unlock()
	return e.fireTimers(due)
}

// fireShiftedTimers ends an Advance that began at the given time. It requeues each
// object that got a pass meanwhile in the clean run and has only a timer in this
// one, as when a restart has begun a period afresh.
func (e *Env) fireShiftedTimers(began time.Time) (hastened bool) {
	tr := e.trial
	if tr == nil || tr.clean == nil {
		return false
	}
	var due []passKey
	e.mu.Lock()
	step := len(tr.trace.Steps)
	for key, steps := range tr.clean.endings {
		_, hadPass := steps[step]
		if now := tr.lastEnding(key, step); hadPass && now.next.Why != "" && !now.at.After(began) {
			due = append(due, key)
		}
	}
	e.mu.Unlock()
	return e.fireTimers(due)
}

func (e *Env) fireTimers(due []passKey) (hastened bool) {
	for _, l := range e.loops() {
		for _, pass := range due {
			if pass.controller == l.Name {
				l.FireTimer(pass.key)
				hastened = true
			}
		}
	}
	return hastened
}
