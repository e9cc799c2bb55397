package cache

import "github.com/evenkeel-dev/evenkeel/internal/object"

// KeepFullObject keeps the contents of the version on view, if e is that, for as long
// as someone is subscribed to it. If they differ from those that were kept, the
// subscribers hear of it.
func (s *Store) KeepFullObject(e *Entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := e.Key()
	if !same(s.get(key), e) {
		return
	}
	kept := s.whole[key]
	if s.whole[key] = e; kept != nil && !sameContents(kept, e) {
		s.announceRewrite(key)
	}
}

// DropFullObject forgets contents that may be out of date, and tells their subscribers.
func (s *Store) DropFullObject(key object.Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.whole[key] != nil {
		delete(s.whole, key)
		s.announceRewrite(key)
	}
}

func (s *Store) announceRewrite(key object.Key) {
	shown := s.get(key)
	s.announce(s.concerns(Change{Key: key, Old: shown, New: shown}))
}

// FullObject returns what KeepWhole was given for the version e, or nil.
func (s *Store) FullObject(e *Entry) *Entry {
	if e == nil {
		return nil
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	if whole := s.whole[e.Key()]; same(whole, e) {
		return whole
	}
	return nil
}

// FullObjectKeys returns the keys whose contents are kept, in a namespace or, if that is empty, in all.
func (s *Store) FullObjectKeys(namespace string) (keys []object.Key) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for key := range s.whole {
		if namespace == "" || key.Namespace == namespace {
			keys = append(keys, key)
		}
	}
	return keys
}

func (s *Store) dropUnfollowedWhole() {
	for key := range s.whole {
		followed := false
		s.topics.each(s.concerns(Change{Key: key, New: s.get(key)}), func(*subscription, bool) { followed = true })
		if !followed {
			delete(s.whole, key)
		}
	}
}
