package loop

import (
	"time"

	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/queue"
)

// When each of n children changes in turn, as in a rollout, a pass for each change would cost n² reads.
// So a large pass that such a change caused is followed by a pause in proportion to its size, and the
// changes during that pause share one pass.
const (
	// largePass is in objects read.
	largePass      = 500
	pausePerObject = 100 * time.Microsecond
	longestPause   = 5 * time.Second
)

// pace is the state of an object whose last pass was large. Loop.mu guards it.
type pace struct {
	// due is set if the next pass belongs to a burst, and inBurst if the latest does. Those do that a change
	// to something read has caused, and those that follow such a pass because of its own writes.
	due, inBurst bool
	// until is when the pause after that pass ends.
	until time.Time
	// held is the first change that waits for the end of the pause.
	held Cause
}

// readChanged is the effect of a change to something that a pass has read. It needs l.mu.
func (l *Loop) readChanged(n event) {
	s, p := n.state, n.state.pace
	switch {
	case n.superseded():
	case p == nil:
		l.wakeForChange(n)
	case !p.inBurst || s.running == nil && !time.Now().Before(p.until):
		p.due = true
		l.wakeForChange(n)
	case !p.holds():
		p.due, p.held = true, causeOf(n.change)
		l.awaitPause(n.key, s)
	}
}

// holds reports whether a change waits. p may be nil.
func (p *pace) holds() bool { return p != nil && p.held.What != "" }

// begin returns the held change, if any, to the pass that serves it. p may be nil.
func (p *pace) begin() (held Cause) {
	if p != nil {
		held, *p = p.held, pace{inBurst: p.due}
	}
	return held
}

// startPause follows a pass that has read so many objects. It needs l.mu.
func (l *Loop) startPause(key object.Key, s *keyState, read int) {
	switch {
	case read >= largePass && s.pace == nil:
		s.pace = &pace{}
	case read >= largePass:
		s.pace.until = time.Now().Add(min(time.Duration(read)*pausePerObject, longestPause))
		s.pace.due = s.pace.due || s.pace.inBurst && s.timer == OwnWrite
		l.awaitPause(key, s)
	case s.pace.holds():
		l.wake(key, s.pace.held, queue.Normal)
		fallthrough
	default:
		s.pace = nil
	}
}

// awaitPause has key queued at the end of its pause, if a change waits for that. It needs l.mu.
func (l *Loop) awaitPause(key object.Key, s *keyState) {
	if s.pace.holds() && s.running == nil {
		l.queue.AddAfter(key, time.Until(s.pace.until))
	}
}

// SkipPauses queues the keys for which a change waits for the end of a pause, and reports whether there were any.
func (l *Loop) SkipPauses() (skipped bool) {
	if l.queue.Stats().Delayed == 0 {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for key, s := range l.objects {
		if s.pace.holds() && s.running == nil && s.cause.What == "" {
			l.wake(key, s.pace.held, queue.Normal)
			skipped = true
		}
	}
	return skipped
}
