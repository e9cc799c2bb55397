package cache

import (
	"slices"
	"time"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// Write is a request in flight that may change one object.
//
// Its watch event can arrive before its response. So what the writer would
// hear of that object is held back until the response tells its own change
// from anyone else's. Other subscribers hear everything at once.
type Write struct {
	store  *Store
	key    object.Key
	writer *Subscriber
	held   []Notice
	// reached is how far the Feed had come when the write began.
	reached string
}

// BeginWrite announces a write by writer, which may be nil. Exactly one of the
// Write's methods must follow.
func (s *Store) BeginWrite(key object.Key, writer *Subscriber) *Write {
	w := &Write{store: s, key: key, writer: writer}
	s.mu.Lock()
	defer s.mu.Unlock()
	if f := s.feed(key.Namespace); f != nil {
		w.reached = f.version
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
	shown := result
	if result.Unwatched() {
		shown = nil
	}
	if base != nil && base.Unwatched() {
		base = nil
	}
	record := func() {
		w.noticeRestore(base, result)
		w.store.overlayWrite(result)
	}
	w.end(Change{Key: w.key, Old: base, New: shown}, record, func(c Change) bool {
		return same(c.New, shown) && !same(base, shown) && (base == nil || same(c.Old, base))
	})
}

// Mixed ends a write whose result holds someone else's change too, so that the
// writer must hear of it.
func (w *Write) Mixed(result *Entry) {
	w.end(Change{}, func() { w.store.overlayWrite(result) }, func(Change) bool { return false })
}

// Removed ends a write that removed the object that last is a version of.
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
		made.Old = s.Indexed(made.Old) // It was never on view, so it lacks its keys.
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	record()
	if s.feed(w.key.Namespace) == nil && !same(made.Old, made.New) {
		s.announce(s.concerns(made)) // Nothing is kept here, but readers hear of the Manager's own writes.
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

// unconfirmedWrite marks a key whose view may lack one of the Manager's own writes.
type unconfirmedWrite struct{ since time.Time }

// doubtLifetime bounds the memory of doubts that no read asks about. A working
// watch has long since delivered such a write.
const doubtLifetime = 10 * time.Minute

// MarkUnconfirmed marks key, so that the next read of it asks the server.
func (s *Store) MarkUnconfirmed(key object.Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.feed(key.Namespace) != nil {
		s.doubts[key] = &unconfirmedWrite{since: time.Now()}
	}
}

// IsUnconfirmed reports whether key is in doubt.
func (s *Store) IsUnconfirmed(key object.Key) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.doubts[key] != nil
}

// Unconfirmed returns the keys in doubt in a namespace or, if that is empty, in all.
func (s *Store) Unconfirmed(namespace string) []object.Key {
	s.mu.RLock()
	defer s.mu.RUnlock()
	var keys []object.Key
	for key := range s.doubts {
		if namespace == "" || key.Namespace == namespace {
			keys = append(keys, key)
		}
	}
	return keys
}

func (s *Store) expireDoubts() {
	for key, doubt := range s.doubts {
		if time.Since(doubt.since) > doubtLifetime {
			delete(s.doubts, key)
		}
	}
}

// BeginGet announces a read of key from the server. The returned function takes
// the answer, nil for "not found". It settles only what was known beforehand:
// an object or a doubt that came later is newer than the answer.
func (s *Store) BeginGet(key object.Key) (answered func(*Entry)) {
	s.mu.RLock()
	before, doubt := s.get(key), s.doubts[key]
	s.mu.RUnlock()
	return func(e *Entry) {
		rewritten := e != nil && same(before, e) && !e.Partial && !e.Unwatched() && !sameContents(before, e)
		s.mu.Lock()
		defer s.mu.Unlock()
		switch {
		// A borrowed informer may differ from the server on purpose.
		case rewritten && s.get(key) == before && !s.feed(key.Namespace).borrowed:
			s.change(key, before, e)
		case e != nil:
			s.overlayWrite(e)
		case before != nil:
			s.addTombstone(before)
		}
		if s.doubts[key] == doubt {
			delete(s.doubts, key)
		}
	}
}
