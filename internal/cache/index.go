package cache

import (
	"maps"
	"slices"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// Index finds a Store's objects by comparable index keys.
//
// The index function is user code, so it never runs with the Store locked. Instead
// [Store.Indexed] computes an entry's keys before it is stored. An entry that is older
// than the index has none, and is pending until [Index.Add].
type Index struct {
	store  *Store
	keysOf func(object.Object) ([]any, error)
	// entries is guarded by store.mu. It is nil once the index is removed.
	entries map[any]map[*Entry]struct{}
}

// placeholderKey is the index key of entries whose real keys are not known.
type placeholderKey int

const (
	// pendingKey: the index function has not run on the object yet.
	pendingKey placeholderKey = iota
	// failedKey: the object does not decode, or the index function failed.
	failedKey
)

type indexTopic struct {
	index *Index
	key   any
}

// indexKeys is a linked list of one entry's keys, with a node for each index. It is never modified.
type indexKeys struct {
	index *Index
	keys  []any
	// err is set if keys holds only failedKey.
	err  error
	next *indexKeys
}

func (k *indexKeys) in(index *Index) *indexKeys {
	for k != nil && k.index != index {
		k = k.next
	}
	return k
}

// agree reports whether the keys are equal in each index that both lists have.
func (k *indexKeys) agree(others *indexKeys) bool {
	for ; k != nil; k = k.next {
		if other := others.in(k.index); other != nil && !slices.Equal(k.keys, other.keys) {
			return false
		}
	}
	return true
}

// cover reports whether k has every index that others has.
func (k *indexKeys) cover(others *indexKeys) bool {
	for ; others != nil; others = others.next {
		if k.in(others.index) == nil {
			return false
		}
	}
	return true
}

// AddIndex adds an index, in which all existing objects start as pending.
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
	indexed.indexKeys = nil
	for _, index := range indexes {
		indexed.indexKeys = index.computeKeys(e, indexed.indexKeys)
	}
	return &indexed
}

func (i *Index) computeKeys(e *Entry, next *indexKeys) *indexKeys {
	k := &indexKeys{index: i, err: e.Err, next: next}
	if k.err == nil {
		k.keys, k.err = i.keysOf(e.Object)
	}
	if k.err != nil {
		k.keys = []any{failedKey}
	}
	return k
}

// Add indexes the pending entry e under the keys of source, which is the full object
// that the index function needs, or nil if it was deleted. The caller must hold no lock.
func (i *Index) Add(e, source *Entry) {
	indexed := *e
	if source != nil {
		indexed.indexKeys = i.computeKeys(source, e.indexKeys)
	} else {
		indexed.indexKeys = &indexKeys{index: i, next: e.indexKeys}
	}
	i.store.mu.Lock()
	defer i.store.mu.Unlock()
	if i.store.get(e.Key()) == e {
		i.store.replaceSilently(e, &indexed)
	}
}

// Pending returns the entries that wait for [Index.Add].
func (i *Index) Pending() []*Entry {
	i.store.mu.RLock()
	defer i.store.mu.RUnlock()
	return i.entriesFor(pendingKey)
}

func (i *Index) entriesFor(key any) []*Entry {
	return Sorted(slices.Collect(maps.Keys(i.entries[key])))
}

// Remove takes the index out of its Store.
func (i *Index) Remove() {
	s := i.store
	s.mu.Lock()
	defer s.mu.Unlock()
	s.indexes.Store(new(slices.DeleteFunc(slices.Clone(s.allIndexes()), func(other *Index) bool { return other == i })))
	i.entries = nil
}

// LookupResult is the result of [Index.Lookup].
type LookupResult struct {
	// Entries are sorted by key.
	Entries []*Entry
	// Err, if set, is the error of an object whose keys cannot be known.
	Err error
	// Pending says to call [Index.Add] for the pending entries and try again. Removed says
	// that the index is gone.
	Pending, Removed bool
}

// Lookup returns the objects with the given index key. It also subscribes to those whose
// keys are not known, since any of them may turn out to match.
func (i *Index) Lookup(key any, in Interest) LookupResult {
	s := i.store
	s.mu.RLock()
	defer s.mu.RUnlock()
	if i.entries == nil || len(i.entries[pendingKey]) > 0 {
		return LookupResult{Removed: i.entries == nil, Pending: i.entries != nil}
	}
	s.topics.subscribe(in, i.topic(key))
	s.topics.subscribe(in, i.topic(pendingKey))
	result := LookupResult{Entries: i.entriesFor(key)}
	in.Subscriber.CountRead(len(result.Entries))
	if failed := i.entriesFor(failedKey); len(failed) > 0 {
		s.topics.subscribe(in, i.topic(failedKey))
		result.Err = failed[0].indexKeys.in(i).err
	}
	return result
}

// Has reports whether e, which came from [Store.Indexed], has the given index key, or
// why that cannot be known.
func (i *Index) Has(e *Entry, key any) (bool, error) {
	k := e.indexKeys.in(i)
	if k == nil { // The index has just been removed.
		return false, nil
	}
	return slices.Contains(k.keys, key), k.err
}

func (i *Index) topic(key any) topic { return topicOf(classIndex, indexTopic{i, key}) }

func (i *Index) keys(e *Entry) []any {
	if e == nil {
		return nil
	}
	if k := e.indexKeys.in(i); k != nil {
		return k.keys
	}
	return []any{pendingKey}
}

// update replaces old with next in the index. Either may be nil.
func (i *Index) update(old, next *Entry) {
	for _, key := range i.keys(next) { // Add first, so that an unchanged key keeps its map.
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
