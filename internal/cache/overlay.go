package cache

import (
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// overlay marks a key for which the view has a response that is newer than the watch.
// For a deleted object it is a tombstone.
type overlay struct {
	// resourceVersion is that of the response. A delete returns none, so for a tombstone it
	// is the last at which the object is known to have existed.
	resourceVersion string
	// deleted is the UID of the deleted object, for a tombstone.
	deleted types.UID
	// watched is what the watch has delivered, or nil.
	watched *Entry
	// beforeList is set if the overlay is older than the list in progress.
	beforeList bool
}

// Older reports whether resourceVersion a is before b, where "" is the oldest. It is false if they
// cannot be ordered, as with some aggregated API servers, which therefore get no overlays.
func Older(a, b string) bool {
	if a == "" {
		return b != ""
	}
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order < 0
}

// ahead reports whether o is still newer than a watch that has reached the given resourceVersion.
func (o *overlay) ahead(reached string) bool {
	if o.watched != nil && o.watched.Object.GetUID() == o.deleted && o.deleted != "" {
		return true
	}
	return Older(reached, o.resourceVersion) && Older(o.watched.ResourceVersion(), o.resourceVersion)
}

// overlayWrite puts an object from a response in the view, unless a newer one is known.
func (s *Store) overlayWrite(e *Entry) {
	visible := e
	if e.Unwatched() {
		visible = nil
	}
	s.addOverlay(e, &overlay{resourceVersion: e.ResourceVersion()}, visible)
}

// addTombstone hides an object that is known to be deleted. last is its last known state.
func (s *Store) addTombstone(last *Entry) {
	if visible := s.get(last.Key()); visible.Is(last.Object) && Older(last.ResourceVersion(), visible.ResourceVersion()) {
		last = visible
	}
	s.addOverlay(last, &overlay{resourceVersion: last.ResourceVersion(), deleted: last.Object.GetUID()}, nil)
}

func (s *Store) addOverlay(about *Entry, next *overlay, visible *Entry) {
	key := about.Key()
	partition := s.partitionFor(key.Namespace)
	if partition == nil {
		return // A Partition that is added later begins with a newer list.
	}
	if partition.continuity != rewound { // After a restore, the view's resourceVersions are not comparable.
		next.watched = s.get(key)
	}
	if current := s.overlays[key]; current != nil {
		if Older(next.resourceVersion, current.resourceVersion) {
			return
		}
		if about.Object.GetUID() == current.deleted {
			// The response arrived after the object's deletion.
			current.resourceVersion = next.resourceVersion
			return
		}
		next.watched = current.watched
	}
	if next.ahead(partition.resourceVersion) {
		s.overlays[key] = next
		s.setView(key, visible)
	}
}

// applyWatched stores the watch's state of key, nil if deleted, unless an overlay is
// newer than the resourceVersion that the watch has reached.
func (s *Store) applyWatched(key object.Key, e *Entry, reached string) {
	if o := s.overlays[key]; o != nil {
		if o.watched = e; o.ahead(reached) {
			return
		}
		delete(s.overlays, key)
	}
	s.setView(key, e)
}

// HasOverlays reports whether a watch has yet to deliver something that the view has from a response.
func (s *Store) HasOverlays() bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return len(s.overlays) > 0
}

// OlderThan reports whether e has an older resourceVersion than obj.
func (e *Entry) OlderThan(obj object.Object) bool {
	return Older(e.ResourceVersion(), obj.GetResourceVersion())
}
