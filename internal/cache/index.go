package cache

import (
	"maps"
	"slices"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// Index files a Store's objects under comparable keys.
//
// The function that gives the keys is the user's, so it never runs with the Store
// locked. An entry brings its keys along, from [Store.Indexed]. One that is older
// than the index has none, and waits for [Index.File].
type Index struct {
	store  *Store
	keysOf func(object.Object) ([]any, error)
	// entries is guarded by store.mu. It is nil once the index is removed.
	entries map[any]map[*Entry]struct{}
}

// gap is the key of entries whose real keys are not known.
type gap int

const (
	// unfiled: the index function has not seen the object.
	unfiled gap = iota
	// unreadable: the object does not decode, or the function failed.
	unreadable
)

type indexKey struct {
	index *Index
	key   any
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

func (f *filing) in(index *Index) *filing {
	for f != nil && f.index != index {
		f = f.next
	}
	return f
}

// agree reports whether the keys are equal in each index that both lists have.
func (f *filing) agree(others *filing) bool {
	for ; f != nil; f = f.next {
		if other := others.in(f.index); other != nil && !slices.Equal(f.keys, other.keys) {
			return false
		}
	}
	return true
}

// cover reports whether f has every index that others has.
func (f *filing) cover(others *filing) bool {
	for ; others != nil; others = others.next {
		if f.in(others.index) == nil {
			return false
		}
	}
	return true
}

// AddIndex adds an index, in which all present objects are unfiled.
func (s *Store) AddIndex(keysOf func(object.Object) ([]any, error)) *Index {
	s.mu.Lock()
	defer s.mu.Unlock()
	index := &Index{store: s, keysOf: keysOf, entries: map[any]map[*Entry]struct{}{}}
	s.each("", func(e *Entry) { index.update(nil, e) })
	s.indexes.Store(new(append(slices.Clone(s.allIndexes()), index)))
	return index
}

func (s *Store) allIndexes() []*Index {
	if all := s.indexes.Load(); all != nil {
		return *all
	}
	return nil
}

// HasIndexes reports whether [Store.Indexed] would run an index function.
func (s *Store) HasIndexes() bool { return len(s.allIndexes()) > 0 }

// Indexed returns e with its keys in every index. The caller must hold no lock.
func (s *Store) Indexed(e *Entry) *Entry {
	indexes := s.allIndexes()
	if len(indexes) == 0 {
		return e
	}
	indexed := *e
	indexed.filings = nil
	for _, index := range indexes {
		indexed.filings = index.filing(e, indexed.filings)
	}
	return &indexed
}

func (i *Index) filing(e *Entry, next *filing) *filing {
	f := &filing{index: i, err: e.Err, next: next}
	if f.err == nil {
		f.keys, f.err = i.keysOf(e.Object)
	}
	if f.err != nil {
		f.keys = []any{unreadable}
	}
	return f
}

// Add files an unfiled entry under the keys of source, which is the same object
// as the index function has to see it, or nil if it has gone. The caller must hold no lock.
func (i *Index) Add(e, source *Entry) {
	filed := *e
	if source != nil {
		filed.filings = i.filing(source, e.filings)
	} else {
		filed.filings = &filing{index: i, next: e.filings}
	}
	i.store.mu.Lock()
	defer i.store.mu.Unlock()
	if i.store.get(e.Key()) == e {
		i.store.swap(e, &filed)
	}
}

// Pending returns the entries that wait for [Index.File].
func (i *Index) Pending() []*Entry {
	i.store.mu.RLock()
	defer i.store.mu.RUnlock()
	return i.under(unfiled)
}

func (i *Index) under(key any) []*Entry { return Sorted(slices.Collect(maps.Keys(i.entries[key]))) }

// Remove takes the index out of its Store.
func (i *Index) Remove() {
	s := i.store
	s.mu.Lock()
	defer s.mu.Unlock()
	s.indexes.Store(new(slices.DeleteFunc(slices.Clone(s.allIndexes()), func(other *Index) bool { return other == i })))
	i.entries = nil
}

// LookupResult is the result of a look-up.
type LookupResult struct {
	// Entries are sorted by key.
	Entries []*Entry
	// Missed, if set, is the error of an object whose keys cannot be known.
	Missed error
	// Pending says to call [Index.File] and ask again. Removed says that the index is gone.
	Pending, Removed bool
}

// Lookup returns the objects filed under key. It also subscribes to those whose
// keys are not known, since any of them may belong there.
func (i *Index) Lookup(key any, in Interest) LookupResult {
	s := i.store
	s.mu.RLock()
	defer s.mu.RUnlock()
	if i.entries == nil || len(i.entries[unfiled]) > 0 {
		return LookupResult{Removed: i.entries == nil, Pending: i.entries != nil}
	}
	s.topics.subscribe(in, i.topic(key), nil)
	s.topics.subscribe(in, i.topic(unfiled), nil)
	answer := LookupResult{Entries: i.under(key)}
	if failed := i.under(unreadable); len(failed) > 0 {
		s.topics.subscribe(in, i.topic(unreadable), nil)
		answer.Missed = failed[0].filings.in(i).err
	}
	return answer
}

// Has reports whether e, which came from [Store.Indexed], belongs under key, or
// why that cannot be known.
func (i *Index) Has(e *Entry, key any) (bool, error) {
	f := e.filings.in(i)
	if f == nil { // The index has just been removed.
		return false, nil
	}
	return slices.Contains(f.keys, key), f.err
}

func (i *Index) topic(key any) topic { return topicOf(classIndex, indexKey{i, key}) }

func (i *Index) keys(e *Entry) []any {
	if e == nil {
		return nil
	}
	if f := e.filings.in(i); f != nil {
		return f.keys
	}
	return []any{unfiled}
}

// update refiles an object. Either version may be nil.
func (i *Index) update(old, next *Entry) {
	for _, key := range i.keys(next) { // First, so that a key that stays keeps its set.
		if i.entries[key] == nil {
			i.entries[key] = map[*Entry]struct{}{}
		}
		i.entries[key][next] = struct{}{}
	}
	for _, key := range i.keys(old) {
		if delete(i.entries[key], old); len(i.entries[key]) == 0 {
			delete(i.entries, key)
		}
	}
}
