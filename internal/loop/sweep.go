package loop

import (
	"context"
	"slices"
	"time"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/idle"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/queue"
)

// sweeps lets the loops of several shards use one list.
type sweeps struct {
	lock idle.Lock
	last sweepResult
}

type sweepResult struct {
	at time.Time
	// due are ready for cleanup, or lack the witness of orphaning. anyHeld is set if any object has a finalizer of ours.
	due     []object.Key
	anyHeld bool
}

// sweep finds the objects that hold our finalizer and are due for cleanup, but
// that the kind's scope hides. No event tells of them. It returns at Halt.
func (l *Loop) sweep() {
	ctx := l.host.Halt
	for first := true; ctx.Err() == nil; first = false {
		if first || l.Finalizer != nil || l.needsSweep.Load() {
			found, err := l.listForSweep(ctx)
			if err != nil && ctx.Err() == nil {
				l.log.Error(err, "Cannot look for objects that left the selector with a finalizer; retrying")
			}
			if err != nil || found.anyHeld {
				l.needsSweep.Store(true)
			}
			for _, key := range found.due {
				l.wakeOutOfScope(key)
			}
		}
		idle.Sleep(ctx, l.For.Source.Options.Poll)
	}
}

func (l *Loop) listForSweep(ctx context.Context) (sweepResult, error) {
	s := &l.shared.sweeps
	if err := s.lock.Acquire(ctx); err != nil {
		return sweepResult{}, err
	}
	defer s.lock.Release()
	if l.host.Shard != nil && time.Since(s.last.at) < l.For.Source.Options.Poll {
		return s.last, nil
	}
	found := sweepResult{at: time.Now()}
	err := l.For.Source.EachMetadata(ctx, "", func(e *cache.Entry) {
		obj, finalizers := e.Object, l.shared.finalizers
		if !slices.ContainsFunc(obj.GetFinalizers(), finalizers.Removes) {
			return
		}
		if found.anyHeld = true; l.mustFinalize(obj, false) || finalizers.NeedsWitness(e) {
			found.due = append(found.due, object.KeyOf(obj))
		}
	})
	if err == nil {
		s.last = found
	}
	return found, err
}

func (l *Loop) wakeOutOfScope(key object.Key) {
	if !l.host.Shard.Has(key) || l.For.Source.Peek(key) != nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if s := l.stateOf(key); !s.outOfScope || s.timer == "" { // One that is failing keeps its backoff.
		s.outOfScope = true
		l.wake(key, Cause{What: "found outside the selector"}, queue.Normal)
	}
}
