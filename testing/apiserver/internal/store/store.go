// Package store keeps objects, their recent history and their watchers. It
// knows nothing of what makes a write valid.
package store

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// historyLimit is how many changes of one resource are always kept. At most
// twice as many are.
const historyLimit = 2048

// Key names an object.
type Key struct {
	Resource        schema.GroupResource
	Namespace, Name string
}

// Event is one change. Before is nil for a create, and After for a removal.
type Event struct {
	Before, After *Entry
	Version       uint64
}

// Latest returns the last state that the object had.
func (e Event) Latest() *Entry { return cmp.Or(e.After, e.Before) }

// Store is safe for concurrent use. No method blocks.
type Store struct {
	mu         sync.Mutex
	version    uint64
	compacted  uint64
	closed     bool
	resources  map[schema.GroupResource]*bucket
	dependents map[types.UID]map[Key]*Entry
}

// bucket holds one resource.
type bucket struct {
	objects  map[string]map[string]*Entry // by namespace and name; no inner map is empty
	history  []Event
	trimmed  uint64 // history holds all changes after this resourceVersion
	watchers map[*Watcher]struct{}
}

// New returns an empty store.
func New() *Store {
	// No object may have resourceVersion 1, which clients send to mean "must not exist".
	return &Store{version: 1, resources: map[schema.GroupResource]*bucket{}, dependents: map[types.UID]map[Key]*Entry{}}
}

func (s *Store) bucket(resource schema.GroupResource) *bucket {
	b := s.resources[resource]
	if b == nil {
		b = &bucket{objects: map[string]map[string]*Entry{}, watchers: map[*Watcher]struct{}{}}
		s.resources[resource] = b
	}
	return b
}

// Version returns the resourceVersion of the last change.
func (s *Store) Version() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.version
}

// Get returns an object, or nil.
func (s *Store) Get(key Key) *Entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.bucket(key.Resource).objects[key.Namespace][key.Name]
}

// Swap replaces before with after, either of which may be nil, unless the object has changed since
// before was read. It sets the resourceVersion in after. Observe runs under the store's lock, ahead
// of the watchers, so that changes are observed in order and before anyone can react to them.
func (s *Store) Swap(before, after *Entry, observe func(Event)) (Event, bool) {
	event := Event{Before: before, After: after}
	key := event.Latest().Key()
	s.mu.Lock()
	defer s.mu.Unlock()
	b := s.bucket(key.Resource)
	if b.objects[key.Namespace][key.Name] != before {
		return Event{}, false
	}
	s.version++
	event.Version = s.version
	if before != nil {
		for _, ref := range before.Object.GetOwnerReferences() {
			remove(s.dependents, ref.UID, key)
		}
	}
	if after == nil {
		remove(b.objects, key.Namespace, key.Name)
	} else {
		after.Object.SetResourceVersion(strconv.FormatUint(s.version, 10))
		insert(b.objects, key.Namespace, key.Name, after)
		for _, ref := range after.Object.GetOwnerReferences() {
			insert(s.dependents, ref.UID, key, after)
		}
	}
	if len(b.history) == 2*historyLimit {
		b.trimmed = b.history[historyLimit-1].Version
		b.history = slices.Delete(b.history, 0, historyLimit)
	}
	b.history = append(b.history, event)
	observe(event)
	for w := range b.watchers {
		w.push(event)
	}
	return event, true
}

func insert[A, B comparable](index map[A]map[B]*Entry, a A, b B, e *Entry) {
	if index[a] == nil {
		index[a] = map[B]*Entry{}
	}
	index[a][b] = e
}

func remove[A, B comparable](index map[A]map[B]*Entry, a A, b B) {
	delete(index[a], b)
	if len(index[a]) == 0 {
		delete(index, a)
	}
}

// Dependents returns the objects that name an owner, in order.
func (s *Store) Dependents(owner types.UID) []*Entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	return sorted(slices.Collect(maps.Values(s.dependents[owner])))
}

// HasDependent reports whether an object that names an owner matches.
func (s *Store) HasDependent(owner types.UID, match func(*Entry) bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.dependents[owner] {
		if match(e) {
			return true
		}
	}
	return false
}

// InNamespace returns the objects of all resources in a namespace, in order.
func (s *Store) InNamespace(namespace string) []*Entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	var entries []*Entry
	for _, b := range s.resources {
		entries = slices.AppendSeq(entries, maps.Values(b.objects[namespace]))
	}
	return sorted(entries)
}

// NamespaceIsEmpty reports whether a namespace holds no object.
func (s *Store) NamespaceIsEmpty(namespace string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, b := range s.resources {
		if len(b.objects[namespace]) > 0 {
			return false
		}
	}
	return true
}

// ResourceIsEmpty reports whether a resource has no object.
func (s *Store) ResourceIsEmpty(resource schema.GroupResource) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.bucket(resource).objects) == 0
}
