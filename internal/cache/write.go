package cache

import (
	"slices"
	"time"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// Write is a request in flight that may change one object.
//
// Its watch event can arrive before its response. So the writer's notices about that object are held until
// the response tells its own change from anyone else's. Other subscribers are notified at once.
type Write struct {
	store  *Store
	key    object.Key
	writer *Subscriber
	held   []Notice
	// reached is the Partition's resourceVersion when the write began.
	reached string
}

// BeginWrite registers a write by writer, which may be nil. Exactly one of the Write's
// methods must be called to end it.
func (s *Store) BeginWrite(key object.Key, writer *Subscriber) *Write {
	w := &Write{store: s, key: key, writer: writer}
	s.mu.Lock()
	defer s.mu.Unlock()
	if p := s.partitionFor(key.Namespace); p != nil {
		w.reached = p.resourceVersion
	}
	s.writes[key] = append(s.writes[key], w)
	return w
}

func (s *Store) deliver(to *Subscriber, n Notice) {
	for _, w := range s.writes[n.Key] {
		if w.writer == to {
			w.held = append(w.held, n)
			return
		}
	}
	to.notify(n)
}

// Stored ends a write that turned base, or no object if that is nil, into result.
func (w *Write) Stored(base, result *Entry) {
	visible := result
	if result.Unwatched() {
		visible = nil
	}
	if base != nil && base.Unwatched() {
		base = nil
	}
	record := func() {
		w.detectRestore(base, result)
		w.store.overlayWrite(result)
	}
	w.end(Change{Key: w.key, Old: base, New: visible}, record, func(c Change) bool {
		return same(c.New, visible) && !same(base, visible) && (base == nil || same(c.Old, base))
	})
}

// StoredWithOthers ends a write whose response also contains someone else's change, so that the
// writer must be notified.
func (w *Write) StoredWithOthers(result *Entry) {
	w.end(Change{}, func() { w.store.overlayWrite(result) }, func(Change) bool { return false })
}

// Removed ends a write that deleted an object. last is its last known state.
func (w *Write) Removed(last *Entry) {
	w.end(Change{Key: w.key, Old: last}, func() { w.store.addTombstone(last) }, func(c Change) bool {
		return c.Old.Is(last.Object) && (c.New == nil || c.New.Is(last.Object))
	})
}

// Failed ends a write that was refused, or whose outcome is unknown.
func (w *Write) Failed() {
	w.end(Change{}, func() {}, func(Change) bool { return false })
}

func (w *Write) end(made Change, record func(), own func(Change) bool) {
	s := w.store
	if made.Old != nil && !made.Old.Partial && s.HasIndexes() && !s.watches(w.key.Namespace) {
		made.Old = s.Indexed(made.Old) // It was never cached, so it has no index keys.
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	record()
	if s.partitionFor(w.key.Namespace) == nil && !same(made.Old, made.New) {
		s.notifySubscribers(s.topicsOf(made)) // The namespace is not cached, but subscribers still get the Manager's own writes.
	}
	if s.writes[w.key] = slices.DeleteFunc(s.writes[w.key], func(other *Write) bool { return other == w }); len(s.writes[w.key]) == 0 {
		delete(s.writes, w.key)
	}
	for _, n := range w.held {
		if n.Own = own(n.Change); n.Own {
			w.writer.notify(n)
		} else {
			s.deliver(w.writer, n)
		}
	}
}

// unconfirmedWrite marks a key for which the view may be stale, as after a write with an unknown outcome.
type unconfirmedWrite struct {
	since time.Time
	// read is nil unless one is under way.
	read *sharedRead
}

// unconfirmedLifetime bounds the memory of unconfirmed keys that no one reads. A working
// watch has delivered such a write long before.
const unconfirmedLifetime = 10 * time.Minute

// MarkUnconfirmed marks key, so that the next read of it asks the server.
func (s *Store) MarkUnconfirmed(key object.Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.partitionFor(key.Namespace) != nil {
		s.unconfirmed[key] = &unconfirmedWrite{since: time.Now()}
	}
}

// IsUnconfirmed reports whether a read of key must ask the server.
func (s *Store) IsUnconfirmed(key object.Key) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.unconfirmed[key] != nil
}

// Unconfirmed returns the unconfirmed keys in a namespace or, if that is empty, in all.
func (s *Store) Unconfirmed(namespace string) []object.Key {
	s.mu.RLock()
	defer s.mu.RUnlock()
	var keys []object.Key
	for key := range s.unconfirmed {
		if namespace == "" || key.Namespace == namespace {
			keys = append(keys, key)
		}
	}
	return keys
}

func (s *Store) expireUnconfirmed() {
	for key, mark := range s.unconfirmed {
		if time.Since(mark.since) > unconfirmedLifetime {
			delete(s.unconfirmed, key)
		}
	}
}

// BeginGet registers a read of key from the server. Call the returned function with the
// result, nil for "not found". It affects only what was known before the read: an object
// or an unconfirmed write that came later is newer than the result.
func (s *Store) BeginGet(key object.Key) (answered func(*Entry)) {
	s.mu.RLock()
	before, mark := s.get(key), s.unconfirmed[key]
	s.mu.RUnlock()
	return func(e *Entry) {
		rewritten := e != nil && same(before, e) && !e.Partial && !e.Unwatched() && !sameContents(before, e)
		s.mu.Lock()
		defer s.mu.Unlock()
		switch {
		// A borrowed informer may differ from the server on purpose, through its own transform.
		case rewritten && s.get(key) == before && !s.partitionFor(key.Namespace).borrowed:
			s.replaceAndNotify(key, before, e)
		case e != nil:
			s.overlayWrite(e)
		case before != nil:
			s.addTombstone(before)
		}
		if s.unconfirmed[key] == mark {
			delete(s.unconfirmed, key)
		}
	}
}
