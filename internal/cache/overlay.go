package cache

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// overlay marks a key whose view is ahead of the watch.
type overlay struct {
	// version is the one on view. For a deleted object it is the last at which
	// the object is known to have existed, since a delete returns none.
	version string
	// deleted is the UID of the object that went, if the view shows none.
	deleted types.UID
	// watched is what the watch has delivered, or nil.
	watched *Entry
}

// older reports whether version a comes before b. Versions that cannot be
// ordered, as an aggregated server may give, never do, so nothing is overlaid.
func older(a, b string) bool {
	if a == "" {
		return b != ""
	}
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order < 0
}

// ahead reports whether the watch has yet to catch up with o.
func (s *Store) ahead(o *overlay) bool {
	return older(s.version, o.version) || o.deleted != "" && o.watched != nil && o.watched.Object.GetUID() == o.deleted
}

// lay shows an object that a request returned, unless a later one is known.
func (s *Store) lay(e *Entry) {
	s.overlay(e.Key(), &overlay{version: e.Version()}, e)
}

// bury hides the object that last is a version of, which is known to be gone.
func (s *Store) bury(last *Entry) {
	if shown := s.get(last.Key()); shown.Is(last.Object) && older(last.Version(), shown.Version()) {
		last = shown
	}
	s.overlay(last.Key(), &overlay{version: last.Version(), deleted: last.Object.GetUID()}, nil)
}

func (s *Store) overlay(key object.Key, next *overlay, shown *Entry) {
	next.watched = s.get(key)
	if current := s.overlays[key]; current != nil {
		if older(next.version, current.version) {
			return
		}
		if shown != nil && shown.Object.GetUID() == current.deleted {
			// A response that the delete overtook.
			current.version = next.version
			return
		}
		next.watched = current.watched
	}
	if s.ahead(next) {
		s.overlays[key] = next
		s.show(key, shown)
	}
}

// watched takes what the watch says of key. s.version is set already.
func (s *Store) watched(key object.Key, e *Entry) {
	if o := s.overlays[key]; o != nil {
		if o.watched = e; s.ahead(o) {
			return
		}
		delete(s.overlays, key)
	}
	s.show(key, e)
}

// hear notes how far the watch has come, and reports whether that is news.
func (s *Store) hear(version string) bool {
	caughtUp := s.version != s.heard && older(version, s.version)
	if s.heard, s.heardAt = version, time.Now(); !caughtUp {
		s.version = version
	}
	return !caughtUp
}

// event takes a watch event for e.
func (s *Store) event(e *Entry, deleted bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.hear(e.Version()) {
		return
	}
	if deleted {
		s.watched(e.Key(), nil)
	} else {
		s.watched(e.Key(), e)
	}
}

// bookmark takes the news that the watch has come as far as version.
func (s *Store) bookmark(version string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hear(version)
	for key, o := range s.overlays {
		s.watched(key, o.watched)
	}
	s.expireDoubts()
}

// replace takes a whole list.
func (s *Store) replace(entries []*Entry, version string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if older(version, s.heard) {
		// The server was restored from a backup, and may never reach the overlays' versions.
		clear(s.overlays)
		s.version = s.heard
	}
	if !s.hear(version) {
		return
	}
	listed := make(map[object.Key]bool, len(entries))
	for _, e := range entries {
		listed[e.Key()] = true
		s.watched(e.Key(), e)
	}
	for key := range s.overlays {
		if !listed[key] {
			s.watched(key, nil)
		}
	}
	for _, names := range s.view {
		for _, e := range names {
			if !listed[e.Key()] {
				s.watched(e.Key(), nil)
			}
		}
	}
}

// Ordered reports whether the version of e, which may be nil, can be compared.
// If not, the Store takes nothing but the watch's word for that object.
func Ordered(e *Entry) bool {
	_, err := resourceversion.CompareResourceVersion(e.Version(), e.Version())
	return e != nil && err == nil
}

// OlderThan reports whether obj is a later version than e.
func (e *Entry) OlderThan(obj object.Object) bool {
	return older(e.Version(), obj.GetResourceVersion())
}
