package cache

import (
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// sink is the store that the reflector writes to. It forwards to the Informer's Partition.
type sink struct{ *Informer }

var (
	_ toolscache.TransformingStore      = sink{}
	_ toolscache.ReflectorBookmarkStore = sink{}
)

func (s sink) entryOf(obj any) *Entry {
	if e, done := obj.(*Entry); done {
		return e
	}
	return s.entry(obj.(object.Object))
}

// Transformer converts each object of a streaming list as it arrives, to save memory.
func (s sink) Transformer() toolscache.TransformFunc {
	return func(obj any) (any, error) {
		if e, done := obj.(*Entry); done {
			return e, nil
		}
		return s.listedEntry(obj.(object.Object)), nil
	}
}

func (s sink) Add(obj any) error { return s.Update(obj) }

func (s sink) Update(obj any) error { return s.event(obj, false) }

func (s sink) Delete(obj any) error { return s.event(obj, true) }

func (s sink) event(obj any, deleted bool) error {
	if s.Partition.Event(s.entryOf(obj), deleted); s.stalled {
		s.working()
	}
	return nil
}

func (s sink) Replace(objs []any, rv string) error {
	entries := make([]*Entry, len(objs))
	for i, obj := range objs {
		entries[i] = s.entryOf(obj)
	}
	if s.Partition.Replace(entries, rv) {
		s.Restored()
	}
	s.listing.Store(false)
	s.relists.begin()
	s.Listed()
	// After a plain list, the cache is healthy only once the server has accepted the watch too.
	if s.streamed {
		s.working()
	}
	return nil
}

func (s sink) Bookmark(rv string) error {
	s.Partition.Bookmark(rv)
	return nil
}

func (s sink) Resync() error { return nil }
