package cache

import "github.com/evenkeel-dev/evenkeel/internal/object"

// KeepFullObject keeps e as the full form of the cached Partial entry with the same resourceVersion, for as
// long as that has subscribers. They are notified if e differs from the one kept before.
func (s *Store) KeepFullObject(e *Entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := e.Key()
	if !same(s.get(key), e) {
		return
	}
	kept := s.fullObjects[key]
	if s.fullObjects[key] = e; kept != nil && !sameContents(kept, e) {
		s.notifyRewrite(key)
	}
}

// DropFullObject forgets a full object that may be stale, and notifies its subscribers.
func (s *Store) DropFullObject(key object.Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fullObjects[key] != nil {
		delete(s.fullObjects, key)
		s.notifyRewrite(key)
	}
}

func (s *Store) notifyRewrite(key object.Key) {
	visible := s.get(key)
	s.notifySubscribers(s.topicsOf(Change{Key: key, Old: visible, New: visible}))
}

// FullObject returns what KeepFullObject was given for e's UID and resourceVersion, or nil.
func (s *Store) FullObject(e *Entry) *Entry {
	if e == nil {
		return nil
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	if full := s.fullObjects[e.Key()]; same(full, e) {
		return full
	}
	return nil
}

// FullObjectKeys returns the keys of the full objects in a namespace or, if that is empty, in all.
func (s *Store) FullObjectKeys(namespace string) (keys []object.Key) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for key := range s.fullObjects {
		if namespace == "" || key.Namespace == namespace {
			keys = append(keys, key)
		}
	}
	return keys
}

func (s *Store) dropUnsubscribedFullObjects() {
	for key := range s.fullObjects {
		if len(s.topicsOf(Change{Key: key, New: s.get(key)}).topics) == 0 {
			delete(s.fullObjects, key)
		}
	}
}
