package cache

import (
	"maps"
	"time"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// Partition is one watch's share of a Store: one namespace, or all. Each has a
// version of its own, since watches do not keep step.
type Partition struct {
	store     *Store
	namespace string

	// These are guarded by store.mu.
	version string // how far the Feed has come; "" before the first list
	heard   string // how far the watch has come, which a catch-up leaves behind
	heardAt time.Time
	changed string // the version of the last event, list or catch-up
	closed  bool
	// additions are those that the watch has yet to pass.
	additions  []*PartialList
	continuity continuity
	landmark   landmark
	// beforeList is the highest version that was known when the latest list began.
	beforeList string
	// borrowed is set if the objects come through Observe, and observed is how far their source has come.
	borrowed bool
	observed string
}

// continuity says whether a Feed's view is known to be of the server's present history.
type continuity uint8

const (
	// following: it is, however far the watch may lag.
	following continuity = iota
	// interrupted: the watch broke, and the server may have been restored since.
	interrupted
	// rewound: the server was restored, and the list has yet to arrive.
	rewound
)

// AddPartition adds the Feed for a namespace or, if that is empty, for all.
func (s *Store) AddPartition(namespace string) *Partition {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := &Partition{store: s, namespace: namespace}
	s.feeds[namespace] = f
	return f
}

func (s *Store) feed(namespace string) *Partition {
	if f := s.feeds[namespace]; f != nil {
		return f
	}
	return s.feeds[""]
}

func (s *Store) watches(namespace string) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.feed(namespace) != nil
}

// LastEventAt returns when the quietest watch last delivered anything, a bookmark
// included. It is zero if there is none.
func (s *Store) LastEventAt() (oldest time.Time) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, f := range s.feeds {
		if oldest.IsZero() || f.heardAt.Before(oldest) {
			oldest = f.heardAt
		}
	}
	return oldest
}

// Close takes the Feed and its objects out of the Store.
func (f *Partition) Close() {
	s := f.store
	s.mu.Lock()
	defer s.mu.Unlock()
	f.closed = true
	delete(s.feeds, f.namespace)
	maps.DeleteFunc(s.doubts, func(key object.Key, _ *unconfirmedWrite) bool { return s.feed(key.Namespace) == nil })
	f.eachOverlay(func(key object.Key, _ *overlay) { delete(s.overlays, key) })
	s.each(f.namespace, func(e *Entry) { s.show(e.Key(), nil) })
}

func (f *Partition) eachOverlay(visit func(object.Key, *overlay)) {
	for key, o := range f.store.overlays {
		if f.namespace == "" || key.Namespace == f.namespace {
			visit(key, o)
		}
	}
}

// hear notes how far the watch has come, and reports whether that is news.
func (f *Partition) hear(version string) bool {
	stale := f.closed || f.version != f.heard && Older(version, f.version)
	if f.heard, f.heardAt = version, time.Now(); !stale {
		f.version = version
	}
	return !stale
}

func (f *Partition) hearChange(version string) bool {
	news := f.hear(version)
	if news {
		f.changed = version
	}
	return news
}

// Event takes a watch event for e.
func (f *Partition) Event(e *Entry, deleted bool) {
	s := f.store
	s.mu.Lock()
	defer s.mu.Unlock()
	f.landmark.advance(e, deleted)
	switch outdated, absent, unsure := f.repeated(e); {
	case !f.hearChange(e.ResourceVersion()), outdated:
	case deleted || e.OtherShard || absent:
		s.watched(e.Key(), nil, f.version)
	default:
		if unsure {
			s.doubts[e.Key()] = &unconfirmedWrite{since: time.Now()}
		}
		s.watched(e.Key(), e, f.version)
	}
}

// Bookmark takes the news that the watch has come as far as version.
func (f *Partition) Bookmark(version string) {
	s := f.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if f.dropAdditions(version); f.hear(version) {
		f.eachOverlay(func(key object.Key, o *overlay) { s.watched(key, o.watched, f.version) })
	}
	s.tidy()
}

// Replace takes a whole, consistent list. It reports whether the server has gone back since the last.
func (f *Partition) Replace(entries []*Entry, version string) (wentBack bool) {
	s := f.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if version != "" && (Older(version, f.heard) || Older(version, f.beforeList)) {
		f.rewind(version)
	}
	wentBack = f.continuity == rewound
	if f.continuity = following; !f.hearChange(version) {
		return false
	}
	f.additions, f.landmark = nil, landmark{}
	f.eachOverlay(func(key object.Key, o *overlay) {
		if o.beforeList {
			delete(s.overlays, key)
		}
	})
	listed := make(map[object.Key]bool, len(entries))
	for _, e := range entries {
		if !e.OtherShard {
			listed[e.Key()] = true
			f.landmark.advance(e, false)
			s.listed(e, version)
		}
	}
	f.keepOnly(func(e *Entry) bool { return listed[e.Key()] })
	s.tidy()
	return wentBack
}

// keepOnly drops the watched objects that do not exist at the Feed's version.
func (f *Partition) keepOnly(exists func(*Entry) bool) {
	s := f.store
	f.eachOverlay(func(key object.Key, o *overlay) {
		if o.watched != nil && !exists(o.watched) {
			o.watched = nil
		}
		s.watched(key, o.watched, f.version)
	})
	s.each(f.namespace, func(e *Entry) {
		if s.overlays[e.Key()] == nil && !exists(e) {
			s.show(e.Key(), nil)
		}
	})
}

// Observe takes the state of one key, or nil, from a source whose events are not
// in the order of their versions. version is how far that source had come.
func (f *Partition) Observe(key object.Key, e *Entry, version string) {
	f.store.mu.Lock()
	defer f.store.mu.Unlock()
	if version != "" && Older(version, f.observed) { // The source has listed a server that was restored.
		f.eachOverlay(func(key object.Key, o *overlay) {
			delete(f.store.overlays, key)
			f.store.show(key, o.watched)
		})
	}
	f.borrowed, f.observed, f.heardAt = true, version, time.Now()
	f.store.watched(key, e, version)
}

// Overlaid returns the keys whose view is ahead of the Feed, and does the
// tidying that a bookmark would.
func (f *Partition) Overlaid() (keys []object.Key) {
	f.store.mu.Lock()
	defer f.store.mu.Unlock()
	f.eachOverlay(func(key object.Key, _ *overlay) { keys = append(keys, key) })
	f.store.tidy()
	return keys
}
