package cache

import (
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// overlay marks a key whose view is ahead of the watch.
type overlay struct {
	// version is the one on view, or the one at which the object left the scope.
	// For a deleted object it is the last at which the object is known to have
	// existed, since a delete returns none.
	version string
	// deleted is the UID of the object that went, if one did.
	deleted types.UID
	// watched is what the watch has delivered, or nil.
	watched *Entry
	// beforeList is set if the overlay is older than the list that is under way.
	beforeList bool
}

// Older reports whether version a comes before b, where "" comes first. Versions that
// cannot be ordered, as an aggregated server may give, never do, so nothing is overlaid.
func Older(a, b string) bool {
	if a == "" {
		return b != ""
	}
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order < 0
}

// ahead reports whether a watch that has reached the given version has yet to
// catch up with o.
func (o *overlay) ahead(reached string) bool {
	if o.watched != nil && o.watched.Object.GetUID() == o.deleted && o.deleted != "" {
		return true
	}
	return Older(reached, o.version) && Older(o.watched.ResourceVersion(), o.version)
}

// overlayWrite shows an object that a request returned, unless a later one is known.
func (s *Store) overlayWrite(e *Entry) {
	shown := e
	if e.Unwatched() {
		shown = nil
	}
	s.overlay(e, &overlay{version: e.ResourceVersion()}, shown)
}

// addTombstone hides the object that last is a version of, which is known to be gone.
func (s *Store) addTombstone(last *Entry) {
	if shown := s.get(last.Key()); shown.Is(last.Object) && Older(last.ResourceVersion(), shown.ResourceVersion()) {
		last = shown
	}
	s.overlay(last, &overlay{version: last.ResourceVersion(), deleted: last.Object.GetUID()}, nil)
}

func (s *Store) overlay(about *Entry, next *overlay, shown *Entry) {
	key := about.Key()
	feed := s.feed(key.Namespace)
	if feed == nil {
		return // Any list that covers it begins later.
	}
	if feed.continuity != rewound { // Otherwise the view's resourceVersions compare with nothing.
		next.watched = s.get(key)
	}
	if current := s.overlays[key]; current != nil {
		if Older(next.version, current.version) {
			return
		}
		if about.Object.GetUID() == current.deleted {
			// A response that the delete overtook.
			current.version = next.version
			return
		}
		next.watched = current.watched
	}
	if next.ahead(feed.version) {
		s.overlays[key] = next
		s.show(key, shown)
	}
}

// watched takes what a watch that has reached the given version says of key.
func (s *Store) watched(key object.Key, e *Entry, reached string) {
	if o := s.overlays[key]; o != nil {
		if o.watched = e; o.ahead(reached) {
			return
		}
		delete(s.overlays, key)
	}
	s.show(key, e)
}

// HasOverlays reports whether the view is ahead of a watch anywhere.
func (s *Store) HasOverlays() bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return len(s.overlays) > 0
}

// OlderThan reports whether obj is a later version than e.
func (e *Entry) OlderThan(obj object.Object) bool {
	return Older(e.ResourceVersion(), obj.GetResourceVersion())
}
