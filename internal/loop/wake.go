package loop

import (
	"slices"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/children"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/queue"
)

// Enqueue asks for a pass over key.
func (l *Loop) Enqueue(key object.Key) {
	if key.Namespace = l.For.Source.NamespaceOr(key.Namespace); !l.Has(key) {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.wake(key, Cause{What: "enqueued"}, queue.Normal)
}

// WakeAll gives every object a pass.
func (l *Loop) WakeAll(why string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for key := range l.objects {
		l.wake(key, Cause{What: why}, queue.Low)
	}
}

// BackingOff returns the keys whose next pass waits for a backoff.
func (l *Loop) BackingOff() []object.Key {
	if l.queue.Stats().Delayed == 0 {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	var keys []object.Key
	for key, s := range l.objects {
		if (s.timer == Retry || s.timer == OwnWrite || s.timer == AgainAtOnce) && s.running == nil {
			keys = append(keys, key)
		}
	}
	return keys
}

// FireTimer fires the key's timer now.
func (l *Loop) FireTimer(key object.Key) { l.queue.Schedule(key, 0, queue.Normal) }

// wake needs l.mu.
func (l *Loop) wake(key object.Key, cause Cause, priority queue.Priority) {
	if !l.listening {
		return
	}
	s := l.stateOf(key)
	if s.cause.What == "" {
		s.cause = cause
	}
	if priority == queue.Normal && !s.urgent {
		s.urgent = true
		l.urgent.Add(1)
	}
	l.queue.AddWithPriority(key, priority)
}

func (l *Loop) stateOf(key object.Key) *keyState {
	s := l.objects[key]
	if s == nil {
		s = &keyState{}
		l.objects[key] = s
	}
	return s
}

// objectChanged is called for every change to the controller's own kind.
func (l *Loop) objectChanged(c cache.Change) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.listening {
		return
	}
	s, n := l.stateOf(c.Key), event{key: c.Key, change: c}
	switch {
	case c.Old != nil && !c.New.Is(c.Old.Object):
		if l.OnGone != nil {
			s.gone = append(s.gone, c.Old)
		}
		// Also after the pass's own delete, since the key's state has to go.
		n.effect = (*Loop).wakeForChange
	case s.running != nil: // The pass's subscription reports it, and can tell the pass's own writes.
		return
	default:
		n.ownPredicate, n.effect = l.predicateFor(c), (*Loop).changedWhileIdle
	}
	l.handle(n)
}

// predicateFor returns the predicate of Config.For, unless that would hide a lost finalizer.
func (l *Loop) predicateFor(c cache.Change) *cache.Predicate {
	if l.Predicate.Applies(c) && slices.Equal(c.Old.Object.GetFinalizers(), c.New.Object.GetFinalizers()) {
		return l.Predicate
	}
	return nil
}

// matters applies that predicate to a change of which both sides are at hand, as a
// pass sees them. It runs the user's code, so no lock may be held.
func (l *Loop) matters(c cache.Change) bool {
	predicate := l.predicateFor(c)
	return predicate == nil || predicate.Matters(c.Old.Object, c.New.Object)
}

// subscriberFor returns the subscriber for the reads of one pass. It turns each notice into an event.
func (l *Loop) subscriberFor(key object.Key, s *keyState, r *passState) *cache.Subscriber {
	return cache.NewSubscriber(func(notice cache.Notice) {
		l.mu.Lock()
		defer l.mu.Unlock()
		c, ownKind := notice.Change, notice.From == l.For.Source.Store
		self := ownKind && c.Key == key
		if !notice.Own && !self && c.Old != nil && c.New == nil && s.uid != "" && object.ControllerUID(c.Old.Object) == s.uid {
			if s.lostChildren == nil {
				s.lostChildren = map[children.Lost]bool{}
			}
			s.lostChildren[children.Lost{Store: notice.From, Key: c.Key}] = true
		}
		n := event{key: key, change: c, state: s, pass: r, readPredicate: notice.Predicate}
		if self && (!notice.Own || notice.Mode == cache.Self) {
			n.ownPredicate = l.predicateFor(c)
		}
		switch {
		case notice.Own && (r.loopWrites || notice.Mode == cache.Managed || notice.Mode == cache.Pruned), !notice.Own && n.superseded():
			return
		case notice.Own:
			n.effect = (*Loop).passChangedItsRead
		case self:
			n.effect = (*Loop).selfChanged
		case ownKind && l.isReportOfFailure(c):
			n.effect = (*Loop).readSiblingFailed
		default:
			n.effect = (*Loop).readChanged
		}
		l.handle(n)
	})
}

// The effects of events follow. They need l.mu.

func (l *Loop) wakeForChange(n event) {
	if !n.superseded() {
		l.wake(n.key, causeOf(n.change), queue.Normal)
	}
}

func (*Loop) passChangedItsRead(n event) { n.pass.ownChange = true }

func (l *Loop) readSiblingFailed(n event) {
	switch n.state.running {
	case n.pass:
		n.pass.siblingFailed = true
	case nil:
		l.siblingFailed(n.key, n.state, causeOf(n.change))
	}
}

func (l *Loop) selfChanged(n event) {
	switch {
	case n.state.running != n.pass: // The pass may have ended just after objectChanged left this to it.
		l.changedWhileIdle(n)
	case l.statusOnly(n.change):
		n.pass.statusChanged = true // Whether that calls for a pass depends on how this one ends.
	default:
		l.wakeForSelf(n.state, n.change)
	}
}

// changedWhileIdle queues an object that has changed between passes, unless a pass has begun
// since, and so reads the change. A failing object is not woken by its status alone.
func (l *Loop) changedWhileIdle(n event) {
	if s := l.objects[n.key]; s != nil && s.running == nil && (s.failures == 0 || !l.statusOnly(n.change)) {
		l.wakeForSelf(s, n.change)
	} else if s == nil && n.change.New != nil {
		l.wakeForSelf(l.stateOf(n.key), n.change)
	}
}

func (l *Loop) wakeForSelf(s *keyState, c cache.Change) {
	if c.Old != nil && c.New != nil && c.Old.Object.GetGeneration() != c.New.Object.GetGeneration() {
		s.specChanged = true
	}
	l.wake(c.Key, causeOf(c), queue.Normal)
}

func (l *Loop) statusOnly(c cache.Change) bool {
	if c.Old == nil || c.New == nil || c.Rewrite() {
		return false
	}
	// The generation also covers spec fields that the Go type does not know.
	// Without the subresource, status moves it too.
	if l.For.Resource.Known().HasStatus && c.Old.Object.GetGeneration() != c.New.Object.GetGeneration() {
		return false
	}
	// Of an object whose contents are not cached, only the generation can tell.
	if generation := c.New.Object.GetGeneration(); c.New.Partial && (generation == 0 || generation != c.Old.Object.GetGeneration()) {
		return false
	}
	return object.SameButForStatus(c.Old.Object, c.New.Object)
}

func (l *Loop) isReportOfFailure(c cache.Change) bool {
	sibling := l.objects[c.Key]
	return sibling != nil && sibling.running != nil && sibling.running.reportsFailure && l.statusOnly(c)
}

// siblingFailed wakes key, but a failing one only after its backoff. Two that
// read each other, and fail with a new message each time, would spin otherwise.
func (l *Loop) siblingFailed(key object.Key, s *keyState, cause Cause) {
	if s.failures == 0 {
		l.wake(key, cause, queue.Normal)
	} else if s.timer == "" || s.timer == Resync {
		l.setTimer(key, s, Timer{Retry, l.Backoff.Delay(s.failures)})
		l.awaitPause(key, s) // The timer has replaced that wait.
	}
}
