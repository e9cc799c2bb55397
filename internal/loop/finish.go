package loop

import (
	"time"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
	"github.com/evenkeel-dev/evenkeel/queue"
)

// routineConflicts is how many conflicts in a row go unlogged.
const routineConflicts = 2

var (
	errSpinning = errors.New("every pass changes its status or something else that it reads; look for a timestamp, a counter or a random value, and if that is intended, filter the change out with Kind.When")
	errNoDelay  = errors.New("every pass calls reconcile.Again with no delay; give it one, or call reconcile.Progressed if the passes do get further")
)

// finish decides when the next pass is due, logs this one, and tells the observers.
func (r *passRun) finish(err error) {
	l := r.loop
	r.pass.End()
	l.awaitEvents(r.key)
	if r.objectWent(err) {
		err = nil // That change has queued the next pass.
	}
	if l.EveryReplica && errors.Is(err, pass.ErrNotLeader) {
		err = errors.Skip // An election brings the next pass.
	}
	verdict, notes := errors.Classify(err), r.pass.Notes()
	notes.RequestFailed = notes.RequestFailed || r.readErr != nil
	notes.ServerTrouble = notes.ServerTrouble || api.IsServerTrouble(r.readErr)
	timer, history := r.schedule(verdict, notes, r.status.End())
	if r.logResult(err, verdict, timer, history); r.ignored {
		return
	}
	for _, observe := range r.observers {
		observe(Record{
			Controller: l.Name, Kind: l.For.Resource.GVK.Kind, Key: r.key, Cause: r.cause,
			Waited: r.waited, Start: r.running.since, Duration: time.Since(r.running.since),
			Found: r.pass.Found.Object, Left: r.copy,
			Steps: notes.Steps, Err: err, Verdict: verdict, Next: timer,
		})
	}
}

// objectWent reports whether the pass failed only because its object was deleted meanwhile, which is routine.
func (r *passRun) objectWent(err error) bool {
	if _, panicked := errors.AsType[*pass.PanicError](err); panicked || err == nil {
		return false
	}
	return errors.Is(err, pass.ErrOwnerGone) || !r.outOfScope && !r.loop.For.Source.Peek(r.key).Is(r.pass.Found.Object)
}

// schedule sets the key's timer, and queues it for the changes that waited for the result.
func (r *passRun) schedule(verdict errors.Verdict, notes pass.Notes, trialDue bool) (Timer, history) {
	l, s := r.loop, r.state
	l.mu.Lock()
	defer l.mu.Unlock()
	s.passMemory = r.memory
	timer := l.next(s, verdict, notes)
	if r.ignored {
		timer = Timer{}
	} else if l.KeepPrevious && s.failures == 0 && !verdict.Skip {
		s.previous = r.pass.Found
	}
	l.setTimer(r.key, s, timer)
	if r.running.siblingFailed {
		l.siblingFailed(r.key, s, Cause{What: "a failure that it read"})
	}
	if r.running.statusChanged && s.failures == 0 {
		l.wake(r.key, Cause{What: "status changed", Kind: l.For.Resource.GVK.Kind, Key: r.key}, queue.Normal)
	}
	if trialDue {
		l.wake(r.key, Cause{What: "a condition that the reconciler may be keeping"}, queue.Normal)
	}
	ended := s.history
	r.noteOutcome(timer, notes.ServerTrouble)
	s.running = nil
	l.startPause(r.key, s, r.subscriber.ObjectsRead())
	return timer, ended
}

func (r *passRun) logResult(err error, v errors.Verdict, timer Timer, h history) {
	retry := "when something changes"
	if timer.Why != "" && (v.Failed || v.Backoff) {
		retry = "in " + timer.After.Round(time.Millisecond).String()
	}
	switch p, panicked := errors.AsType[*pass.PanicError](err); {
	case err != nil && r.loop.host.Work.Err() != nil:
		r.log.Info("The pass was cut short by a stop, or by the loss of the lease", "err", err.Error())
	case v.Failed && panicked:
		r.log.Error(err, "The pass panicked", "attempt", h.failures, "retry", retry, "stack", p.Stack)
	case v.Failed:
		r.log.Error(err, "The pass failed", "attempt", h.failures, "retry", retry)
	case h.conflicts > routineConflicts:
		r.log.Error(err, "The pass keeps meeting conflicts; look in managedFields for the other writer", "attempt", h.failures, "retry", retry)
	case r.log.V(2).Enabled() && !r.ignored:
		r.log.V(2).Info("The pass ended", "cause", r.cause.String(), "result", err, "next", timer.Why, "after", timer.After)
	}
	if h.selfWakes == maxSelfWakes+1 {
		why := errSpinning
		if timer.Why == AgainAtOnce {
			why = errNoDelay
		}
		r.log.Error(why, "Passes now back off", "passes", maxSelfWakes)
	}
}

// forget drops the state of a key that has no object.
func (r *passRun) forget() {
	l, s := r.loop, r.state
	l.awaitEvents(r.key)
	l.locked(func() {
		l.setTimer(r.key, s, Timer{})
		delete(l.outages.stalled, r.key)
		s.running, s.history, s.outOfScope, s.lostChildren = nil, history{}, false, nil
		if s.cause.What == "" { // Otherwise a new object has the name, and is queued.
			delete(l.objects, r.key)
		}
	})
	r.subscriber.Close()
}
