package cache

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// Change is a step from one version of an object to the next. Old is nil for an add, and New for a
// delete. Their UIDs differ if the object was recreated while the watch was down.
type Change struct {
	Key      object.Key
	Old, New *Entry
	// OldFull is what [Store.FullObject] had for Old, or nil.
	OldFull *Entry
	// DuringWrite is set if a write of this process to the object was under way.
	DuringWrite bool
}

// Store holds the view of one resource.
//
// Subscribers and listeners are called with the Store locked, which keeps changes in
// order and atomic with reads. They must not call the Store or any user code.
type Store struct {
	mu      sync.RWMutex
	view    map[string]map[string]*Entry // by namespace and name
	byOwner map[types.UID]family
	byLabel *labelIndex // nil until a list needs it
	size    int

	// indexes is replaced under mu and never edited, so that it can be read unlocked.
	indexes atomic.Pointer[[]*Index]
	// fullObjects has what reads have fetched from the server for Partial entries.
	fullObjects map[object.Key]*Entry

	partitions  map[string]*Partition // by namespace
	overlays    map[object.Key]*overlay
	unconfirmed map[object.Key]*unconfirmedWrite
	writes      map[object.Key][]*Write

	listeners []*func(Change)
	topics    topics
}

// NewStore returns an empty Store.
func NewStore() *Store {
	return &Store{
		view:        map[string]map[string]*Entry{},
		byOwner:     map[types.UID]family{},
		fullObjects: map[object.Key]*Entry{},
		partitions:  map[string]*Partition{},
		overlays:    map[object.Key]*overlay{},
		unconfirmed: map[object.Key]*unconfirmedWrite{},
		writes:      map[object.Key][]*Write{},
		topics:      topics{first: map[topic]*subscription{}},
	}
}

// Get returns the object with the given key, or nil.
func (s *Store) Get(key object.Key, in Interest) *Entry {
	s.mu.RLock()
	defer s.mu.RUnlock()
	s.topics.subscribe(in, keyTopic(key))
	in.Subscriber.CountRead(1)
	return s.get(key)
}

func (s *Store) get(key object.Key) *Entry { return s.view[key.Namespace][key.Name] }

func (s *Store) each(namespace string, visit func(*Entry)) {
	if namespace != "" {
		for _, e := range s.view[namespace] {
			visit(e)
		}
		return
	}
	for _, names := range s.view {
		for _, e := range names {
			visit(e)
		}
	}
}

// Subscribe subscribes like Get, for a reader that has just read seen, or nil, from the
// server. If the view is already newer, the reader is notified at once.
func (s *Store) Subscribe(key object.Key, seen *Entry, in Interest) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	s.topics.subscribe(in, keyTopic(key))
	in.Subscriber.CountRead(1)
	if seen != nil && seen.Unwatched() || s.partitionFor(key.Namespace) == nil {
		seen = nil
	}
	if now := s.get(key); in.Subscriber != nil && !same(now, seen) && (now == nil || seen == nil || Older(seen.ResourceVersion(), now.ResourceVersion())) {
		in.Subscriber.notify(Notice{From: s, Change: Change{Key: key, Old: seen, New: now}, Mode: in.Mode})
	}
}

// cleanUp drops expired state. Bookmarks trigger it, about once a minute.
func (s *Store) cleanUp() {
	s.expireUnconfirmed()
	s.dropUnsubscribedFullObjects()
}

// Len returns the number of objects.
func (s *Store) Len() int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.size
}

// Listen calls existing, unless it is nil, for every object in order, and then
// changed for every change until stop is called.
func (s *Store) Listen(existing func(*Entry), changed func(Change)) (stop func()) {
	return s.ListenTo(func(object.Key) bool { return true }, existing, changed)
}

// ListenTo is Listen for the wanted keys.
func (s *Store) ListenTo(wanted func(object.Key) bool, existing func(*Entry), listener func(Change)) (stop func()) {
	changed := func(c Change) {
		if wanted(c.Key) {
			listener(c)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if existing != nil {
		var all []*Entry
		s.each("", func(e *Entry) {
			if wanted(e.Key()) {
				all = append(all, e)
			}
		})
		for _, e := range Sorted(all) {
			existing(e)
		}
	}
	s.listeners = append(s.listeners, &changed)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.listeners = slices.DeleteFunc(s.listeners, func(l *func(Change)) bool { return l == &changed })
	}
}

// setView makes next, which may be nil, what readers get for key.
func (s *Store) setView(key object.Key, next *Entry) {
	if old := s.get(key); !same(old, next) {
		s.replaceAndNotify(key, old, next)
	}
}

// replaceAndNotify replaces old with next, and notifies listeners and subscribers.
func (s *Store) replaceAndNotify(key object.Key, old, next *Entry) {
	change := Change{Key: key, Old: old, New: next, OldFull: s.fullObjects[key], DuringWrite: len(s.writes[key]) > 0}
	delete(s.fullObjects, key)
	s.put(key, old, next)
	for _, listener := range s.listeners {
		(*listener)(change)
	}
	s.notifySubscribers(s.topicsOf(change))
}

// replaceSilently replaces an entry with one that looks the same to readers.
func (s *Store) replaceSilently(old, next *Entry) { s.put(old.Key(), old, next) }

func (s *Store) put(key object.Key, old, next *Entry) {
	s.putByName(key, old, next)
	s.putByOwner(old, next)
	if s.byLabel != nil {
		s.byLabel.update(key, old, next)
	}
	for _, index := range s.allIndexes() {
		index.update(old, next)
	}
}

func (s *Store) notifySubscribers(c *changeTopics) {
	s.topics.each(c, func(sub *subscription, stays bool) {
		if stays && sub.Mode == Pruned && c.keepsOwnership() {
			return
		}
		n := Notice{From: s, Change: c.Change, Mode: sub.Mode}
		if stays {
			n.Predicate = sub.Predicate
		}
		s.deliver(sub.Subscriber, n)
	})
}

// putByName overwrites where it can: a large map keeps rehashing if keys
// are deleted and added again.
func (s *Store) putByName(key object.Key, old, next *Entry) {
	names := s.view[key.Namespace]
	if next == nil {
		s.size--
		if delete(names, key.Name); len(names) == 0 {
			delete(s.view, key.Namespace)
		}
		return
	}
	if names == nil {
		names = map[string]*Entry{}
		s.view[key.Namespace] = names
	}
	if names[key.Name] = next; old == nil {
		s.size++
	}
}

// Sorted sorts entries by key, and returns them.
func Sorted(entries []*Entry) []*Entry {
	slices.SortFunc(entries, func(a, b *Entry) int {
		return cmp.Or(cmp.Compare(a.Object.GetNamespace(), b.Object.GetNamespace()), cmp.Compare(a.Object.GetName(), b.Object.GetName()))
	})
	return entries
}

// same reports whether a and b, which may be nil, have the same UID and resourceVersion. An aggregated
// server may give objects no resourceVersion, and then only their whole contents can tell.
func same(a, b *Entry) bool {
	return a == b || a != nil && b.Is(a.Object) && a.ResourceVersion() == b.ResourceVersion() &&
		(a.ResourceVersion() != "" || !a.Partial && !b.Partial && sameContents(a, b))
}
