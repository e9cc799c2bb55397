package loop

import (
	"slices"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/queue"
)

// sweep finds the objects that hold our finalizer and are due for cleanup, but
// that the kind's scope hides. No event tells of them. It returns at Halt.
func (l *Loop) sweep() {
	ctx := l.host.Halt
	for first := true; ctx.Err() == nil; first = false {
		if first || l.Finalizer != nil || l.needsSweep.Load() {
			err := l.For.EachInScopeOrNot(ctx, l.sweepOver)
			if err != nil && ctx.Err() == nil {
				l.log.Error(err, "Cannot look for objects that left the selector with a finalizer; retrying")
				l.needsSweep.Store(true)
			}
		}
		cache.Sleep(ctx, l.For.Options.Poll)
	}
}

func (l *Loop) sweepOver(obj object.Object) {
	if !slices.ContainsFunc(obj.GetFinalizers(), l.heldBy) {
		return
	}
	l.needsSweep.Store(true)
	key := object.KeyOf(obj)
	if !l.mustFinalize(obj, false) || l.For.Store.Get(key, cache.Interest{}) != nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if s := l.state(key); !s.stray || s.timer == "" { // One that is failing keeps its backoff.
		s.stray = true
		l.wake(key, Cause{What: "found outside the selector"}, queue.Normal)
	}
}
