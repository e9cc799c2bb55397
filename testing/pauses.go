package ktest

import (
	"testing/synctest"
	"time"

	"github.com/evenkeel-dev/evenkeel/testing/internal/plan"
)

// pause returns what the caller must wait for, or nil. It needs e.mu. Watches are
// held too, so that the rest of the pass acts on what it knew.
func (e *Env) pause(f plan.Fault) <-chan struct{} {
	resume := make(chan struct{})
	if !e.addDelay(f, delay{resume: resume}, e.wire.Watched()...) {
		return nil
	}
	signal(e.trial.paused)
	signal(e.progress)
	return resume
}

func (e *Env) isPaused() bool {
	return e.anyDelay(func(d delay, _ int) bool { return d.resume != nil })
}

// wait is synctest.Wait, but returns if a pass is paused. That pass may hold a
// mutex, and a goroutine that waits for one never counts as idle.
func (e *Env) wait() {
	tr := e.trial
	if tr != nil {
		tr.bodyWaits.Store(true)
		defer tr.bodyWaits.Store(false)
	}
	if tr == nil || tr.paused == nil {
		synctest.Wait()
		return
	}
	for fresh := false; !e.isPaused(); {
		if tr.waiting == nil {
			done := make(chan struct{})
			tr.waiting, fresh = done, true
			go func() {
				synctest.Wait()
				close(done)
			}()
		}
		select {
		case <-tr.paused:
		case <-tr.waiting:
			if tr.waiting = nil; fresh {
				return
			}
		}
	}
}

// sleep is time.Sleep, but returns if a pass is paused, which can stop the clock.
func (e *Env) sleep(d time.Duration) {
	var paused chan struct{}
	if e.trial != nil {
		paused = e.trial.paused
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	for !e.isPaused() {
		select {
		case <-timer.C:
			return
		case <-paused:
		}
	}
}
