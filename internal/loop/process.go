package loop

import (
	"cmp"
	"context"
	"time"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
	"github.com/evenkeel-dev/evenkeel/queue"
)

// routineConflicts is how many conflicts in a row go unlogged.
const routineConflicts = 2

var errSpinning = errors.New("every pass changes its status or something else that it reads; look for a timestamp, a counter or a random value, and if that is intended, filter the change out with Kind.When")

var errNoDelay = errors.New("every pass calls reconcile.Again with no delay; give it one, or call reconcile.Progressed if the passes do get further")

// process does all that key needs: OnGone for objects that had the name, and a
// pass over the one that has it. It reports whether this worker was replaced.
func (l *Loop) process(key object.Key, r *runner) (replaced bool) {
	if l.host.Allow != nil && !l.host.Allow(&l.Config, key) {
		return false
	}
	freeSlot := l.takeSlot()
	if freeSlot == nil {
		return false
	}
	defer freeSlot()
	if pace := l.common.pace; pace != nil && pace.Wait(l.host.Halt) != nil || l.host.Halt.Err() != nil || !l.common.locks.try(key, l) {
		return false
	}
	defer l.common.locks.release(key)
	t := l.begin(key)
	t.freeSlot, t.runner = freeSlot, r
	current, err := t.read()
	for _, last := range t.takeGone() {
		t.tellGone(last)
	}
	if current == nil {
		t.forget()
		return t.replaced
	}
	t.prepare(current)
	if err == nil {
		err = t.run()
	}
	t.finish(err)
	if t.stray && (err == nil || t.ignored) {
		t.forget()
	}
	return t.replaced
}

// calledFor reports whether key has a cause, or a timer that has fired. One that
// came after a worker took the key, but before the pass began, has been served by
// that pass, although the queue hands the key out again.
func (l *Loop) calledFor(key object.Key) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.objects[key]
	if s == nil {
		return false
	} else if s.cause.What != "" {
		return true
	}
	_, pending := l.queue.Due(key)
	return s.timer != "" && !pending
}

func (l *Loop) begin(key object.Key) *passRun {
	l.mu.Lock()
	s := l.state(key)
	r := &running{since: time.Now(), recoveries: l.recoveries, loopWrites: true}
	t := &passRun{Loop: l, key: key, state: s, running: r, cause: s.cause, waited: s.waited, observers: l.host.Observers()}
	t.cause.What = cmp.Or(t.cause.What, s.timer)
	if s.urgent {
		s.urgent = false
		l.urgent.Add(-1)
	}
	// What the last pass read no longer matters: this one reads it afresh, or does without.
	previous := s.subscriber
	l.setTimer(key, s, Timer{}) // Or it could fall due meanwhile, and overrule this pass's result.
	t.subscriber = l.subscriberFor(key, s, r)
	s.subscriber, s.running, s.cause = t.subscriber, r, Cause{}
	l.mu.Unlock()
	previous.Close()
	if l.EveryReplica { // Before the read: only what is read with a caught-up cache may be acted on.
		term, leading := l.host.Term()
		t.term, t.standby = term, !leading || !l.For.Fresh().IsSynced()
	}
	t.log = l.log.WithValues("namespace", key.Namespace, "name", key.Name)
	return t
}

func (t *passRun) read() (*cache.Entry, error) {
	in := cache.Interest{Subscriber: t.subscriber, Mode: cache.Self}
	if current := t.For.Cached(t.key, in); current != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.state.stray = false
		return current, nil
	}
	ctx, cancel := context.WithTimeout(t.host.Saving, saveTimeout)
	defer cancel()
	current, err := t.For.Current(ctx, t.key, in)
	t.mu.Lock()
	t.stray = t.state.stray && current == nil
	t.state.stray = t.stray
	t.mu.Unlock()
	if t.stray && err == nil {
		current, err = t.For.Fetch(ctx, t.key) // If this fails, the next sweep finds it again.
		t.stray = current != nil && t.For.Store.Get(t.key, cache.Interest{}) == nil
	}
	t.readFailed = err != nil
	return current, err
}

func (t *passRun) takeGone() []*cache.Entry {
	t.mu.Lock()
	defer t.mu.Unlock()
	gone := t.state.gone
	t.state.gone = nil
	return gone
}

// forget drops a key that has no object.
func (t *passRun) forget() {
	t.awaitNews(t.key)
	t.mu.Lock()
	t.setTimer(t.key, t.state, Timer{})
	t.state.running, t.state.history, t.state.stray, t.state.departed = nil, history{}, false, nil
	if t.state.cause.What == "" { // Otherwise a namesake has come, and is queued.
		delete(t.objects, t.key)
	}
	t.mu.Unlock()
	t.subscriber.Close()
}

func (t *passRun) prepare(current *cache.Entry) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.state
	if uid := current.Object.GetUID(); s.uid != uid {
		s.history = history{uid: uid}
	}
	if s.specChanged {
		s.failures, s.waitingSince, s.specChanged = 0, time.Time{}, false
	}
	if t.memo = s.memo; s.failures == 0 {
		t.memo.failingSince = t.running.since
	}
	t.pass = t.newPass(current, s.failures+1)
	t.pass.Subscriber, t.pass.Previous = t.subscriber, s.previous
	t.pass.ConfirmOwner, t.pass.Hold, t.pass.Holds, t.pass.StatusSaved = t.confirmOwner, t.hold, t.holds, t.statusSaved
	t.ownerConfirmed.Store(!s.hadChildren)
}

func (t *passRun) newPass(owner *cache.Entry, attempt int) *pass.Pass {
	var retired []string
	if t.Finalizer != nil {
		retired = t.Finalizer.Retired
	}
	return &pass.Pass{
		Controller: t.Name, Object: owner, OwnerClient: t.For.Client(), Attempt: attempt, Events: t.host.Events,
		Budget: t.common.budget, Shard: t.host.Shard, Standby: t.standby, Term: t.term,
		FieldManager: t.FieldManager, Inherit: t.Inherit, Retired: retired,
		Tracing: len(t.observers) > 0,
	}
}

// finish decides when the next pass is due, and tells of this one.
func (t *passRun) finish(err error) {
	t.pass.End()
	t.awaitNews(t.key)
	t.removals.Stop()
	if t.overtaken(err) {
		err = nil // The change that overtook it has queued the next pass.
	}
	if t.EveryReplica && errors.Is(err, pass.ErrNotLeader) {
		err = errors.Skip // An election brings the next pass.
	}
	verdict, asked := errors.Classify(err), t.pass.Notes()
	asked.RequestFailed = asked.RequestFailed || t.readFailed

	t.mu.Lock()
	s := t.state
	s.memo = t.memo
	timer := t.next(s, verdict, asked)
	if t.ignored {
		timer = Timer{}
	} else if t.KeepPrevious && s.failures == 0 && !verdict.Skip {
		s.previous = t.pass.Object
	}
	t.setTimer(t.key, s, timer)
	if t.running.siblingFailed {
		t.siblingFailed(t.key, s, Cause{What: "a failure that it read"})
	}
	if t.running.statusChanged && s.failures == 0 {
		t.wake(t.key, Cause{What: "status changed", Kind: t.For.Resource.GVK.Kind, Key: t.key}, queue.Normal)
	}
	if t.trialDue {
		t.wake(t.key, Cause{What: "a condition that the reconciler may be keeping"}, queue.Normal)
	}
	if timer.Why == Retry && asked.RequestFailed && t.running.recoveries != t.recoveries {
		t.wake(t.key, Cause{What: "the server is back"}, queue.Normal)
	}
	s.running = nil
	history := s.history
	t.mu.Unlock()

	t.logResult(err, verdict, timer, history)
	if t.ignored {
		return
	}
	for _, observe := range t.observers {
		observe(Record{
			Controller: t.Name, Kind: t.For.Resource.GVK.Kind, Key: t.key, Cause: t.cause,
			Waited: t.waited, Start: t.running.since, Duration: time.Since(t.running.since),
			Found: t.pass.Object.Object, Left: t.left,
			Steps: asked.Steps, Err: err, Verdict: verdict, Next: timer,
		})
	}
}

// overtaken reports whether the pass failed only because its object went away
// under it, which is routine.
func (t *passRun) overtaken(err error) bool {
	if err == nil {
		return false
	}
	if _, panicked := errors.AsType[*PanicError](err); panicked {
		return false
	}
	return errors.Is(err, pass.ErrOwnerGone) || !t.stray && !t.For.Store.Get(t.key, cache.Interest{}).Is(t.pass.Object.Object)
}

func (t *passRun) logResult(err error, v errors.Verdict, timer Timer, h history) {
	retry := "when something changes"
	if timer.Why != "" && (v.Failed || v.Backoff) {
		retry = "in " + timer.After.Round(time.Millisecond).String()
	}
	switch {
	case err != nil && t.host.Work.Err() != nil:
		t.log.Info("The pass was cut short by a stop, or by the loss of the lease", "err", err.Error())
	case v.Failed:
		if p, ok := errors.AsType[*PanicError](err); ok {
			t.log.Error(err, "The pass panicked", "attempt", h.failures, "retry", retry, "stack", p.Stack)
		} else {
			t.log.Error(err, "The pass failed", "attempt", h.failures, "retry", retry)
		}
	case h.conflicts > routineConflicts:
		t.log.Error(err, "The pass keeps meeting conflicts; look in managedFields for the other writer", "attempt", h.failures, "retry", retry)
	case t.log.V(2).Enabled() && !t.ignored:
		t.log.V(2).Info("The pass ended", "cause", t.cause.String(), "result", err, "next", timer.Why, "after", timer.After)
	}
	if h.selfWoke == maxSelfWakes+1 {
		why := errSpinning
		if timer.Why == AgainAtOnce {
			why = errNoDelay
		}
		t.log.Error(why, "Passes now back off", "passes", maxSelfWakes)
	}
}
