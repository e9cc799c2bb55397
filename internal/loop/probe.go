package loop

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/idle"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/queue"
)

const (
	// stallTime is the longest backoff that is simply waited out.
	stallTime = 4 * time.Second
	// probePeriod is the least time between two probes, and between two retries out of turn.
	probePeriod = 2 * time.Second
	// probeSpan is how long after a pass has stalled the probes go on, if they all succeed.
	probeSpan = 3 * probePeriod
)

// watchForRecovery runs while objects are stalled. A server can fail requests and keep its watches
// open, and then nothing else would tell when it has recovered.
func (l *Loop) watchForRecovery() {
	var failures, outage int // The probes that have failed in a row, since that many outages had ended.
	for {
		idle.Sleep(l.host.Halt, wait.Jitter(probePeriod, 0.1))
		next, stalled := l.nextProbe()
		if !stalled {
			return
		} else if outage != next.outage {
			failures, outage = 0, next.outage
		}
		switch {
		case next.age < 0:
		case failures == 0 && next.age > probeSpan:
			l.locked(l.retryOutOfTurn)
		default:
			if err := l.probe(next.key); api.IsServerTrouble(err) {
				failures++
				idle.Sleep(l.host.Halt, api.RetryDelay(err, probePeriod)-probePeriod)
				continue
			}
			l.locked(func() {
				switch {
				case failures == 0 || l.outages.ended != outage:
					l.retryOutOfTurn()
				case failures == 1: // A healthy server too fails a request now and then.
					l.recallStalled()
				default:
					l.endOutage()
				}
			})
			failures = 0
		}
	}
}

// probeTarget is a stalled object to read.
type probeTarget struct {
	key object.Key
	// outage is the number of outages that have ended.
	outage int
	// age is the time since the latest stall, or since the end of this object's Retry-After if that is later.
	age time.Duration
}

// nextProbe picks any stalled object. If there is none, the probing has ended.
func (l *Loop) nextProbe() (_ probeTarget, stalled bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	o := &l.outages
	if l.host.Halt.Err() == nil {
		for key := range o.stalled {
			return probeTarget{key, o.ended, min(time.Since(o.lastStall), time.Since(l.objects[key].notBefore))}, true
		}
	}
	o.probing = false
	return probeTarget{}, false
}

// probe reads an object from the server, which costs far less than a pass.
func (l *Loop) probe(key object.Key) error {
	if l.For.Source.IsSingleton() {
		return nil
	}
	ctx, cancel := context.WithTimeout(l.host.Halt, requestTimeout)
	defer cancel()
	_, _, err := l.For.Resource.Get(ctx, key)
	return err
}

// retryOutOfTurn is for trouble that no probe shows, such as a webhook that is down. Objects that
// failed together retry together, with a long silence between. This fills the silence with
// single retries, no more of them than the backoffs allow anyway. It needs l.mu.
func (l *Loop) retryOutOfTurn() {
	o := &l.outages
	if len(o.stalled) < 2 {
		return
	}
	for key, stall := range o.stalled { // In any order, since some may fail for good.
		if l.objects[key].running == nil && !time.Now().Before(stall.earliest) {
			if time.Since(o.lastStall) >= stall.backoff/time.Duration(len(o.stalled)) {
				l.wake(key, Cause{What: "a test of the server"}, queue.Normal)
			}
			return
		}
	}
}
