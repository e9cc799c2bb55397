package cache

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// Change is a step from one version of an object to the next. Old is nil for
// an object that appeared, and New for one that went. Their UIDs differ if an
// object was replaced while the watch was down.
type Change struct {
	Key      object.Key
	Old, New *Entry
	// OldFull is what [Store.Whole] had for Old, or nil.
	OldFull *Entry
}

// Store is the view of one resource.
//
// Subscribers and listeners are called with the Store locked, which keeps
// changes in order and atomic with reads. They must not call the Store, nor
// any user's code. The locks are taken in the order mu, Subscriber.mu, topics.mu.
type Store struct {
	mu      sync.RWMutex
	view    map[string]map[string]*Entry // by namespace and name
	byOwner map[types.UID][]*Entry
	size    int

	// indexes is replaced under mu and never edited, so that it can be read unlocked.
	indexes atomic.Pointer[[]*Index]
	// whole has the contents of reduced entries that reads have fetched.
	whole map[object.Key]*Entry

	feeds    map[string]*Partition // by namespace
	overlays map[object.Key]*overlay
	doubts   map[object.Key]*unconfirmedWrite
	writes   map[object.Key][]*Write

	listeners []*func(Change)
	topics    topics
}

// NewStore returns an empty Store.
func NewStore() *Store {
	return &Store{
		view:     map[string]map[string]*Entry{},
		byOwner:  map[types.UID][]*Entry{},
		whole:    map[object.Key]*Entry{},
		feeds:    map[string]*Partition{},
		overlays: map[object.Key]*overlay{},
		doubts:   map[object.Key]*unconfirmedWrite{},
		writes:   map[object.Key][]*Write{},
		topics:   topics{first: map[topic]*subscription{}},
	}
}

// Get returns the object with the given key, or nil.
func (s *Store) Get(key object.Key, in Interest) *Entry {
	s.mu.RLock()
	defer s.mu.RUnlock()
	s.topics.subscribe(in, keyTopic(key), nil)
	return s.get(key)
}

func (s *Store) get(key object.Key) *Entry { return s.view[key.Namespace][key.Name] }

// List returns the objects that match selector, which may be nil, in one
// namespace or, if that is empty, in all. They are sorted by key.
func (s *Store) List(namespace string, selector labels.Selector, in Interest) []*Entry {
	var found []*Entry
	s.mu.RLock()
	s.topics.subscribe(in, listTopic(namespace, selector), selector)
	s.each(namespace, func(e *Entry) {
		if matches(selector, e) {
			found = append(found, e)
		}
	})
	s.mu.RUnlock()
	return Sorted(found)
}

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

// Subscribe subscribes like Get, for a reader that has just had seen, or nil, from
// the server. If the view has moved on since, the reader hears of that at once.
func (s *Store) Subscribe(key object.Key, seen *Entry, in Interest) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	s.topics.subscribe(in, keyTopic(key), nil)
	if seen != nil && seen.Unwatched() || s.feed(key.Namespace) == nil {
		seen = nil
	}
	if now := s.get(key); in.Subscriber != nil && !same(now, seen) && (now == nil || seen == nil || Older(seen.ResourceVersion(), now.ResourceVersion())) {
		in.Subscriber.notify(Notice{From: s, Change: Change{Key: key, Old: seen, New: now}, Mode: in.Mode})
	}
}

// SubscribeToList subscribes like List, for a reader that asks the server next.
func (s *Store) SubscribeToList(namespace string, selector labels.Selector, in Interest) {
	s.topics.subscribe(in, listTopic(namespace, selector), selector)
}

// tidy drops what is no longer needed. Bookmarks call it, about once a minute.
func (s *Store) tidy() {
	s.expireDoubts()
	s.dropUnfollowedWhole()
}

// Owned returns the objects that owner controls, sorted by key.
func (s *Store) Owned(owner types.UID, in Interest) []*Entry {
	s.mu.RLock()
	s.topics.subscribe(in, ownerTopic(owner), nil)
	found := slices.Clone(s.byOwner[owner])
	s.mu.RUnlock()
	return Sorted(found)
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
func (s *Store) ListenTo(wanted func(object.Key) bool, existing func(*Entry), heard func(Change)) (stop func()) {
	changed := func(c Change) {
		if wanted(c.Key) {
			heard(c)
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

// show makes next, which may be nil, what readers see under key.
func (s *Store) show(key object.Key, next *Entry) {
	if old := s.get(key); !same(old, next) {
		s.change(key, old, next)
	}
}

// change replaces old with next, and tells of it.
func (s *Store) change(key object.Key, old, next *Entry) {
	change := Change{Key: key, Old: old, New: next, OldFull: s.whole[key]}
	delete(s.whole, key)
	s.refile(key, old, next)
	for _, listener := range s.listeners {
		(*listener)(change)
	}
	s.announce(s.concerns(change))
}

// swap replaces an entry with one that readers cannot tell from it.
func (s *Store) swap(old, next *Entry) { s.refile(old.Key(), old, next) }

func (s *Store) refile(key object.Key, old, next *Entry) {
	s.file(key, old, next)
	s.fileByOwner(old, next)
	for _, index := range s.allIndexes() {
		index.update(old, next)
	}
}

func (s *Store) announce(c *concerns) {
	s.topics.each(c, func(sub *subscription, stays bool) {
		n := Notice{From: s, Change: c.Change, Mode: sub.Mode}
		if stays {
			n.Predicate = sub.Predicate
		}
		s.deliver(sub.Subscriber, n)
	})
}

// file and fileByOwner overwrite where they can: a large map that is deleted from
// and added to keeps rehashing.
func (s *Store) file(key object.Key, old, next *Entry) {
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

func (s *Store) fileByOwner(old, next *Entry) {
	if next != nil {
		if owner := object.ControllerUID(next.Object); owner != "" {
			s.byOwner[owner] = append(s.byOwner[owner], next)
		}
	}
	if old == nil {
		return
	}
	owner := object.ControllerUID(old.Object)
	if rest := slices.DeleteFunc(s.byOwner[owner], func(child *Entry) bool { return child == old }); len(rest) > 0 {
		s.byOwner[owner] = rest
	} else {
		delete(s.byOwner, owner)
	}
}

func matches(selector labels.Selector, e *Entry) bool {
	return e != nil && (selector == nil || selector.Matches(labels.Set(e.Object.GetLabels())))
}

// Sorted sorts entries by key, and returns them.
func Sorted(entries []*Entry) []*Entry {
	slices.SortFunc(entries, func(a, b *Entry) int {
		return cmp.Or(cmp.Compare(a.Object.GetNamespace(), b.Object.GetNamespace()), cmp.Compare(a.Object.GetName(), b.Object.GetName()))
	})
	return entries
}

// same reports whether a and b, which may be nil, are one resourceVersion of one object.
func same(a, b *Entry) bool {
	return a == b || a != nil && b.Is(a.Object) && a.ResourceVersion() == b.ResourceVersion()
}
