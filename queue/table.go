package queue

import "maps"

// minShrink is the size up to which a table or the heap of delays keeps its memory.
const minShrink = 1024

// table is a map that gives back the memory of a burst, such as an initial list.
// The built-in map alone would keep its peak size for ever.
type table[K comparable, V any] struct {
	items map[K]V
	peak  int
}

func (t *table[K, V]) set(key K, value V) {
	if t.items == nil {
		t.items = map[K]V{}
	}
	t.items[key] = value
	t.peak = max(t.peak, len(t.items))
}

func (t *table[K, V]) delete(key K) {
	delete(t.items, key)
	if t.peak > minShrink && len(t.items) < t.peak/4 {
		t.items, t.peak = maps.Collect(maps.All(t.items)), len(t.items) // maps.Clone would keep the size.
	}
}
