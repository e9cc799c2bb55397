package loop

import (
	"cmp"
	"time"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

func (l *Loop) addWorker() {
	l.workers.Go(func() {
		var r runner
		defer r.stop()
		for replaced := false; !replaced; {
			key, shutdown := l.queue.Get()
			if shutdown {
				return
			}
			due := l.isDue(key)
			replaced = due && l.process(key, &r)
			l.initialDone(key)
			l.queue.Done(key)
			if l.host.Idle != nil {
				l.host.Idle(due)
			}
		}
	})
}

// isDue reports whether key has a cause, or a timer that has fired. A cause that came
// after a worker took the key, but before the pass began, has been served by that
// pass, although the queue hands the key out again.
func (l *Loop) isDue(key object.Key) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.objects[key]
	if s == nil {
		return false
	} else if s.cause.What != "" || s.pace.holds() {
		return true
	}
	_, pending := l.queue.Due(key)
	return s.timer != "" && !pending
}

// process does all that key needs: OnGone for the objects that had the name, and a
// pass over the one that has it. It reports whether this worker was replaced.
func (l *Loop) process(key object.Key, runner *runner) (replaced bool) {
	if l.host.Allow != nil && !l.host.Allow(&l.Config, key) {
		return false
	}
	freeSlot := l.takeSlot()
	if freeSlot == nil {
		return false
	}
	defer freeSlot()
	if passRate := l.shared.passRate; passRate != nil && passRate.Wait(l.host.Halt) != nil || l.host.Halt.Err() != nil || !l.shared.locks.try(key, l) {
		return false
	}
	defer l.shared.locks.release(key)

	r := l.begin(key)
	r.freeSlot, r.runner = freeSlot, runner
	current, err := r.read()
	r.reportGone()
	if current == nil {
		r.forget()
		return r.replaced
	}
	if r.prepare(current); err == nil {
		err = r.run()
	}
	if r.finish(err); r.outOfScope && (err == nil || r.ignored) {
		r.forget()
	}
	return r.replaced
}

// begin takes the key's cause, and replaces the subscriptions of its last pass.
func (l *Loop) begin(key object.Key) *passRun {
	l.mu.Lock()
	s := l.stateOf(key)
	r := &passRun{
		loop: l, key: key, state: s, cause: cmp.Or(s.cause, s.pace.begin()), waited: s.waited, observers: l.host.Observers(),
		running: &passState{since: time.Now(), recoveries: l.outages.recoveries, loopWrites: true},
	}
	r.cause.What = cmp.Or(r.cause.What, s.timer)
	if s.urgent {
		s.urgent = false
		l.urgent.Add(-1)
	}
	previous := s.subscriber
	l.setTimer(key, s, Timer{}) // Or it could fall due meanwhile, and overrule this pass's result.
	r.subscriber = l.subscriberFor(key, s, r.running)
	s.subscriber, s.running, s.cause = r.subscriber, r.running, Cause{}
	l.mu.Unlock()
	previous.Close()
	if l.EveryReplica { // Before the read: only what comes from a cache that has caught up may be acted on.
		term, leading := l.host.Term()
		r.term, r.standby = term, !leading || !l.For.Source.UpToDate().IsSynced()
	}
	r.log = l.log.WithValues("namespace", key.Namespace, "name", key.Name)
	return r
}

// locked calls f under Loop.mu.
func (l *Loop) locked(f func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	f()
}
