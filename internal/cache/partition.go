package cache

import (
	"maps"
	"time"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// Partition is the part of a Store that one watch fills: one namespace, or all. Each has
// its own resourceVersion, since watches advance independently.
type Partition struct {
	store     *Store
	namespace string

	// These are guarded by store.mu.
	resourceVersion string // of the cached state; "" before the first list
	watchRV         string // of the last event or bookmark, which is older after CatchUp
	lastEventAt     time.Time
	changeRV        string // of the last event, list or CatchUp; bookmarks do not count
	closed          bool
	// partialLists are those that the watch has yet to pass.
	partialLists []*PartialList
	continuity   continuity
	latest       knownChange
	// preListRV is the highest resourceVersion that was known when the latest list began.
	preListRV string
	// borrowed is set if objects come through Observe, and observedRV is that source's resourceVersion.
	borrowed   bool
	observedRV string
}

// continuity says whether a Partition's contents are known to be from the server's
// current history, and not from one that a restore of etcd has undone.
type continuity uint8

const (
	// continuous: they are, however far the watch may lag.
	continuous continuity = iota
	// interrupted: the watch broke, and the server may have been restored since.
	interrupted
	// rewound: the server was restored, and the relist has yet to arrive.
	rewound
)

// AddPartition adds the Partition for a namespace or, if that is empty, for all.
func (s *Store) AddPartition(namespace string) *Partition {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := &Partition{store: s, namespace: namespace}
	s.partitions[namespace] = p
	return p
}

func (s *Store) partitionFor(namespace string) *Partition {
	if p := s.partitions[namespace]; p != nil {
		return p
	}
	return s.partitions[""]
}

func (s *Store) watches(namespace string) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.partitionFor(namespace) != nil
}

// LastEventAt returns when the quietest watch last delivered an event or a bookmark. It
// is zero if there is no watch.
func (s *Store) LastEventAt() (oldest time.Time) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, p := range s.partitions {
		if oldest.IsZero() || p.lastEventAt.Before(oldest) {
			oldest = p.lastEventAt
		}
	}
	return oldest
}

// Close removes the Partition and its objects from the Store.
func (p *Partition) Close() {
	s := p.store
	s.mu.Lock()
	defer s.mu.Unlock()
	p.closed = true
	delete(s.partitions, p.namespace)
	maps.DeleteFunc(s.unconfirmed, func(key object.Key, _ *unconfirmedWrite) bool { return s.partitionFor(key.Namespace) == nil })
	p.eachOverlay(func(key object.Key, _ *overlay) { delete(s.overlays, key) })
	s.each(p.namespace, func(e *Entry) { s.setView(e.Key(), nil) })
}

func (p *Partition) eachOverlay(visit func(object.Key, *overlay)) {
	for key, o := range p.store.overlays {
		if p.namespace == "" || key.Namespace == p.namespace {
			visit(key, o)
		}
	}
}

// advance records that the watch has reached rv. It reports false if the Partition is
// closed, or CatchUp has already taken it further.
func (p *Partition) advance(rv string) bool {
	stale := p.closed || p.resourceVersion != p.watchRV && Older(rv, p.resourceVersion)
	if p.watchRV, p.lastEventAt = rv, time.Now(); !stale {
		p.resourceVersion = rv
	}
	return !stale
}

func (p *Partition) advanceByChange(rv string) bool {
	advanced := p.advance(rv)
	if advanced {
		p.changeRV = rv
	}
	return advanced
}

// Event applies a watch event for e.
func (p *Partition) Event(e *Entry, deleted bool) {
	s := p.store
	s.mu.Lock()
	defer s.mu.Unlock()
	p.latest.advance(e, deleted)
	switch outdated, absent, unsure := p.checkReplay(e); {
	case !p.advanceByChange(e.ResourceVersion()), outdated:
	case deleted || e.OtherShard || absent:
		s.applyWatched(e.Key(), nil, p.resourceVersion)
	default:
		if unsure {
			s.unconfirmed[e.Key()] = &unconfirmedWrite{since: time.Now()}
		}
		s.applyWatched(e.Key(), e, p.resourceVersion)
	}
}

// Bookmark records that the watch has reached resourceVersion rv.
func (p *Partition) Bookmark(rv string) {
	s := p.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if p.dropPartialLists(rv); p.advance(rv) {
		p.eachOverlay(func(key object.Key, o *overlay) { s.applyWatched(key, o.watched, p.resourceVersion) })
	}
	s.cleanUp()
}

// Replace applies a full, consistent list. It reports whether the server was restored since the last one.
func (p *Partition) Replace(entries []*Entry, rv string) (restored bool) {
	s := p.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if rv != "" && (Older(rv, p.watchRV) || Older(rv, p.preListRV)) {
		p.rewind(rv)
	}
	restored = p.continuity == rewound
	if p.continuity = continuous; !p.advanceByChange(rv) {
		return false
	}
	p.partialLists, p.latest = nil, knownChange{}
	p.eachOverlay(func(key object.Key, o *overlay) {
		if o.beforeList {
			delete(s.overlays, key)
		}
	})
	listed := make(map[object.Key]bool, len(entries))
	for _, e := range entries {
		if !e.OtherShard {
			listed[e.Key()] = true
			p.latest.advance(e, false)
			s.applyListed(e, rv)
		}
	}
	p.keepOnly(func(e *Entry) bool { return listed[e.Key()] })
	s.cleanUp()
	return restored
}

// keepOnly drops the watched objects that do not exist at the Partition's resourceVersion.
func (p *Partition) keepOnly(exists func(*Entry) bool) {
	s := p.store
	p.eachOverlay(func(key object.Key, o *overlay) {
		if o.watched != nil && !exists(o.watched) {
			o.watched = nil
		}
		s.applyWatched(key, o.watched, p.resourceVersion)
	})
	s.each(p.namespace, func(e *Entry) {
		if s.overlays[e.Key()] == nil && !exists(e) {
			s.setView(e.Key(), nil)
		}
	})
}

// Observe sets the state of one key, nil if deleted, from a borrowed informer, whose events are not
// ordered by resourceVersion. rv is the resourceVersion that the informer's store had reached.
func (p *Partition) Observe(key object.Key, e *Entry, rv string) {
	p.store.mu.Lock()
	defer p.store.mu.Unlock()
	if rv != "" && Older(rv, p.observedRV) { // The informer has relisted a restored server.
		p.eachOverlay(func(key object.Key, o *overlay) {
			delete(p.store.overlays, key)
			p.store.setView(key, o.watched)
		})
	}
	p.borrowed, p.observedRV, p.lastEventAt = true, rv, time.Now()
	p.store.applyWatched(key, e, rv)
}

// Overlaid returns the keys that have an overlay. It also does the periodic cleanup,
// since a borrowed informer delivers no bookmarks.
func (p *Partition) Overlaid() (keys []object.Key) {
	p.store.mu.Lock()
	defer p.store.mu.Unlock()
	p.eachOverlay(func(key object.Key, _ *overlay) { keys = append(keys, key) })
	p.store.cleanUp()
	return keys
}
