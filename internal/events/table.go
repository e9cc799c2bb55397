package events

import "time"

// table is a map whose entries expire. The zero value is empty.
type table[V any] struct {
	entries map[id]expiring[V]
	sweptAt time.Time
}

type expiring[V any] struct {
	value V
	until time.Time
}

func (t *table[V]) get(key id, now time.Time) (expiring[V], bool) {
	t.sweep(now)
	if e := t.entries[key]; e.until.After(now) {
		return e, true
	}
	return expiring[V]{}, false
}

func (t *table[V]) put(key id, value V, until time.Time) {
	if t.entries == nil {
		t.entries = map[id]expiring[V]{}
	}
	t.entries[key] = expiring[V]{value, until}
}

// sweep moves what is left to a new map, since a map never gives back the memory of a burst.
func (t *table[V]) sweep(now time.Time) {
	if now.Sub(t.sweptAt) < time.Minute {
		return
	}
	old := t.entries
	t.entries, t.sweptAt = nil, now
	for key, e := range old {
		if e.until.After(now) {
			t.put(key, e.value, e.until)
		}
	}
}
