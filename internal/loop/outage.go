package loop

import (
	"time"

	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/queue"
)

// By the end of an outage, backoffs have grown as long as the outage was. So the loop starts them all
// afresh when a watch returns, or when a probe succeeds after several that failed. A weaker sign, such
// as the success of one stalled object, whose trouble may have been its own, recalls only a few.

// recalledPerSuccess keeps the recall going even if most of the stalled objects fail for good.
const recalledPerSuccess = 4

// outages is what a loop knows of the server's troubles. Loop.mu guards it.
type outages struct {
	// ended counts them, and lastSign is the latest sign of the end of one.
	ended    int
	lastSign time.Time
	// recoveries counts the ends, and also the weaker signs.
	recoveries int
	// stalled has the objects whose retry is far off, after trouble with the server.
	stalled map[object.Key]stall
	// lastStall is when one was last added.
	lastStall time.Time
	// probing is set while the goroutine of watchForRecovery runs.
	probing bool
}

// stall is the wait of one object.
type stall struct {
	backoff time.Duration
	// earliest is when its retry may come out of turn.
	earliest time.Time
}

// Recovered takes note of a watch that works again, after it broke at the given time.
func (l *Loop) Recovered(brokeAt time.Time) {
	// The watches of one outage return one after another, and some break again as they do.
	const relapse, straggling = 5 * time.Second, 30 * time.Second
	l.mu.Lock()
	defer l.mu.Unlock()
	if o := &l.outages; brokeAt.Before(o.lastSign.Add(relapse)) && time.Since(o.lastSign) < straggling {
		o.lastSign = time.Now()
	} else {
		l.endOutage()
	}
}

// endOutage retries the passes whose requests failed. It needs l.mu.
func (l *Loop) endOutage() {
	o := &l.outages
	o.ended, o.lastSign, o.stalled = o.ended+1, time.Now(), nil
	o.recoveries++
	for key, s := range l.objects {
		if s.requestFailed && s.timer == Retry && s.running == nil {
			l.retryAfresh(key, s)
		}
	}
}

// recallStalled retries a few stalled objects. If the server is back, each succeeds and recalls
// more, so that all soon follow. Otherwise it ends there. It needs l.mu.
func (l *Loop) recallStalled() {
	o, left := &l.outages, recalledPerSuccess
	o.recoveries++
	for key := range o.stalled {
		if s := l.objects[key]; s.running == nil {
			delete(o.stalled, key)
			s.recalled = true
			l.retryAfresh(key, s)
			if left--; left == 0 {
				return
			}
		}
	}
}

// retryAfresh ends an object's backoff, but not the server's Retry-After. It needs l.mu.
func (l *Loop) retryAfresh(key object.Key, s *keyState) {
	s.failures = 1
	if wait := time.Until(s.notBefore); wait > 0 {
		l.setTimer(key, s, Timer{Retry, wait})
		l.awaitPause(key, s) // The timer has replaced that wait.
	} else {
		l.wake(key, Cause{What: "the server is back"}, queue.Normal)
	}
}

// noteOutcome follows the end of a pass that has set the given timer. It needs l.mu.
func (r *passRun) noteOutcome(timer Timer, serverTrouble bool) {
	l, s, o := r.loop, r.state, &r.loop.outages
	_, wasStalled := o.stalled[r.key]
	wasStalled, s.recalled = wasStalled || s.recalled, false
	delete(o.stalled, r.key)
	switch {
	case timer.Why == Retry && s.requestFailed && r.running.recoveries != o.recoveries:
		l.retryAfresh(r.key, s)
	case timer.Why == Retry && serverTrouble && timer.After > stallTime:
		if o.stalled == nil {
			o.stalled = map[object.Key]stall{}
		}
		o.lastStall = time.Now()
		o.stalled[r.key] = stall{timer.After, o.lastStall.Add(max(time.Until(s.notBefore), l.Backoff.Base))}
		if !o.probing && l.listening {
			o.probing = true
			l.workers.Go(l.watchForRecovery)
		}
	case wasStalled && s.failures == 0:
		l.recallStalled()
	}
}
