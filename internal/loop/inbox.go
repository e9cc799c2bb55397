package loop

import (
	"time"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// event is a change that may call for a pass over key.
type event struct {
	key    object.Key
	change cache.Change
	// state and pass are those of the subscription that reported it, if one did.
	state *keyState
	pass  *passState
	// readPredicate is that of the handle which the pass read through, and ownPredicate
	// that of Config.For. Either may be nil.
	readPredicate, ownPredicate *cache.Predicate
	// effect is called, under Loop.mu, if both predicates accept the change.
	effect func(*Loop, event)
}

func (n event) needsPredicate() bool {
	return n.readPredicate.Applies(n.change) || n.ownPredicate.Applies(n.change)
}

// superseded reports whether a later pass has begun, which reads for itself. It needs Loop.mu.
func (n event) superseded() bool {
	return n.state != nil && n.state.running != nil && n.state.running != n.pass
}

// inbox holds the events that wait for a predicate, and all that came after them.
//
// An event arrives with a Store locked, and a predicate may read any Store or wait
// for a watch. So predicates run on a goroutine of their own, which lives while
// the inbox is not empty. Loop.mu guards the fields.
type inbox struct {
	waiting []event
	// byKey counts the waiting events of each key.
	byKey map[object.Key]int
	// since is when the first of them came to the front.
	since time.Time
}

// handle gives n its effect, in the order of arrival. It needs l.mu.
func (l *Loop) handle(n event) {
	in := &l.inbox
	switch {
	case len(in.waiting) == 0 && !n.needsPredicate():
		n.effect(l, n)
		return
	case !l.listening:
		return
	case len(in.waiting) == 0:
		in.byKey, in.since = map[object.Key]int{}, time.Now()
		l.workers.Go(l.emptyInbox)
	}
	in.waiting = append(in.waiting, n)
	in.byKey[n.key]++
}

func (l *Loop) emptyInbox() {
	in, ctx := &l.inbox, l.host.Halt
	l.mu.Lock()
	for len(in.waiting) > 0 {
		n := in.waiting[0]
		in.since = time.Now()
		l.mu.Unlock()
		matters := ctx.Err() == nil && n.readPredicate.Accepts(ctx, n.change) && n.ownPredicate.Accepts(ctx, n.change)
		l.mu.Lock()
		if matters {
			n.effect(l, n)
		}
		in.waiting[0], in.waiting = event{}, in.waiting[1:]
		if in.byKey[n.key]--; in.byKey[n.key] == 0 {
			delete(in.byKey, n.key)
		}
	}
	*in = inbox{}
	l.mu.Unlock()
	if l.host.Idle != nil {
		l.host.Idle(false)
	}
}

// awaitEvents returns once the events for key so far have had their effects, on which
// the decision about the next pass depends.
func (l *Loop) awaitEvents(key object.Key) {
	l.mu.Lock()
	if l.inbox.byKey[key] == 0 {
		l.mu.Unlock()
		return
	}
	handled := make(chan struct{})
	l.handle(event{key: key, effect: func(*Loop, event) { close(handled) }})
	l.mu.Unlock()
	select {
	case <-handled:
	case <-l.host.Halt.Done():
	}
}

// PredicateSince returns when the predicate that is running began, or zero if no
// event waits for one.
func (l *Loop) PredicateSince() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.inbox.since
}
