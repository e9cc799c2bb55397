package loop

import (
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
	"github.com/evenkeel-dev/evenkeel/queue"
)

const (
	firstPoll = 5 * time.Second
	lastPoll  = 5 * time.Minute
	// maxSelfWakes is how many passes in a row may wake themselves at once.
	maxSelfWakes = 32
	resyncJitter = 0.1
)

// sooner returns whichever timer fires first.
func (t Timer) sooner(why string, after time.Duration) Timer {
	if t.Why == "" || after < t.After {
		return Timer{why, after}
	}
	return t
}

// next updates the object's history with the end of a pass, and returns its
// timer. It needs l.mu.
func (l *Loop) next(s *keyState, v errors.Verdict, asked pass.Notes) Timer {
	failed := v.Failed || v.Backoff
	s.failures = count(s.failures, failed)
	s.conflicts = count(s.conflicts, v.Backoff && !v.Failed) // Alone, or joined with waiting.
	s.requestFailed = asked.RequestFailed
	s.hadChildren = s.hadChildren || asked.HasChildren

	again := asked.AgainAsked && !failed && !v.Skip
	ownChange := s.running.ownChange && !s.pace.holds() // A held change brings another pass anyway.
	s.selfWakes = count(s.selfWakes, !failed && !v.Skip && ownChange || again && asked.Again <= 0)
	if asked.Progressed {
		s.selfWakes = min(s.selfWakes, 1)
	}
	if !v.Poll {
		s.waitingSince = time.Time{}
	} else if s.waitingSince.IsZero() {
		s.waitingSince = time.Now()
	}

	if s.notBefore = (time.Time{}); v.RetryAfter > 0 {
		least := api.Jittered(v.RetryAfter)
		s.notBefore = time.Now().Add(least)
		return Timer{Retry, max(least, l.Backoff.Delay(s.failures))}
	}

	var t Timer
	if v.Backoff {
		t = t.sooner(Retry, l.Backoff.Delay(s.failures))
	}
	if v.After > 0 {
		t = t.sooner(RequeueAfter, v.After)
	}
	if again && asked.Again > 0 {
		t = t.sooner(Again, asked.Again)
	} else if v.Poll {
		// By the time spent waiting, so that passes for other causes do not stretch it.
		t = t.sooner(Poll, min(firstPoll+time.Since(s.waitingSince), lastPoll))
	}
	waker := OwnWrite
	if again && asked.Again <= 0 {
		waker = AgainAtOnce
	}
	if s.selfWakes > maxSelfWakes {
		t = t.sooner(waker, l.Backoff.Delay(s.selfWakes-maxSelfWakes))
	} else if s.selfWakes > 0 {
		t = Timer{Why: waker}
	}
	if asked.Poll > 0 && !v.Skip && (!failed || t.Why == "") {
		t = t.sooner(Poll, asked.Poll)
	}
	// A resync never cuts short the pause after a failure.
	if l.Resync > 0 && (!failed || t.Why == "") {
		t = t.sooner(Resync, wait.Jitter(l.Resync, resyncJitter))
	}
	return t
}

// count counts how many times in a row something has held.
func count(n int, holds bool) int {
	if holds {
		return n + 1
	}
	return 0
}

// batched lets the polls of many objects fall due together. A pass in a batch
// costs a fraction of one that wakes the process for itself. It needs l.mu.
func (l *Loop) batched(poll time.Duration) time.Duration {
	const crowd, step = 100, 500 * time.Millisecond
	if len(l.objects) < crowd || poll < firstPoll {
		return poll
	}
	return poll + (step-time.Duration(time.Now().Add(poll).Nanosecond())%step)%step
}

// setTimer replaces the key's timer. It needs l.mu.
func (l *Loop) setTimer(key object.Key, s *keyState, t Timer) {
	switch s.timer = t.Why; t.Why {
	case "":
		l.queue.Cancel(key)
	case Poll:
		l.queue.Schedule(key, l.batched(t.After), queue.Normal)
	case Resync:
		l.queue.Schedule(key, t.After, queue.Low)
	default:
		l.queue.Schedule(key, t.After, queue.Normal)
	}
}
