package cache

import (
	"maps"
	"slices"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// Index files a Store's objects under comparable keys.
type Index struct {
	store   *Store
	keysOf  func(object.Object) []any
	entries map[any]map[*Entry]struct{}
}

type indexKey struct {
	index *Index
	key   any
}

// AddIndex adds an index. keysOf runs with the Store locked, and must give the
// same keys whenever it is called for one object.
func (s *Store) AddIndex(keysOf func(object.Object) []any) *Index {
	s.mu.Lock()
	defer s.mu.Unlock()
	index := &Index{store: s, keysOf: keysOf, entries: map[any]map[*Entry]struct{}{}}
	s.each("", func(e *Entry) { index.add(e) })
	s.indexes = append(s.indexes, index)
	return index
}

// Remove takes the index out of its Store.
func (i *Index) Remove() {
	i.store.mu.Lock()
	defer i.store.mu.Unlock()
	i.store.indexes = slices.DeleteFunc(i.store.indexes, func(other *Index) bool { return other == i })
	i.entries = nil
}

// Lookup returns the objects filed under key, sorted. It reports false if the
// index has been removed.
func (i *Index) Lookup(key any, in Interest) ([]*Entry, bool) {
	i.store.mu.RLock()
	defer i.store.mu.RUnlock()
	i.store.topics.subscribe(in, i.topic(key), nil)
	return Sorted(slices.Collect(maps.Keys(i.entries[key]))), i.entries != nil
}

// Files reports whether e belongs under key.
func (i *Index) Files(e *Entry, key any) bool { return slices.Contains(i.keys(e), key) }

func (i *Index) topic(key any) topic { return topicOf(classIndex, indexKey{i, key}) }

func (i *Index) keys(e *Entry) []any {
	if e == nil || e.Broken != nil {
		return nil
	}
	return i.keysOf(e.Object)
}

func (i *Index) add(e *Entry) []any {
	keys := i.keys(e)
	for _, key := range keys {
		if i.entries[key] == nil {
			i.entries[key] = map[*Entry]struct{}{}
		}
		i.entries[key][e] = struct{}{}
	}
	return keys
}

// allConcerns is concerns with the indexes, for a change that they do not file.
func (s *Store) allConcerns(change Change) *concerns {
	c := s.concerns(change)
	for _, index := range s.indexes {
		for i, e := range [...]*Entry{change.Old, change.New} {
			for _, key := range index.keys(e) {
				c.add(index.topic(key), sideOld<<i)
			}
		}
	}
	return c
}

// update refiles an object, and adds the topics that it concerns.
func (i *Index) update(c Change, concerns *concerns) {
	for _, key := range i.add(c.New) { // First, so that a key that stays keeps its set.
		concerns.add(i.topic(key), sideNew)
	}
	for _, key := range i.keys(c.Old) {
		if delete(i.entries[key], c.Old); len(i.entries[key]) == 0 {
			delete(i.entries, key)
		}
		concerns.add(i.topic(key), sideOld)
	}
}

// filing is the keys of one entry in one index, and a list of those in the
// others. It is never modified.
type filing struct {
	index *Index
	keys  []any
	// err is why the key is unreadable.
	err  error
	next *filing
}
