package cache

import (
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// sink is the reflector's store.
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

// Transformer shrinks each object of a streamed list as it arrives.
func (s sink) Transformer() toolscache.TransformFunc {
	return func(obj any) (any, error) {
		if e, done := obj.(*Entry); done {
			return e, nil
		}
		return s.listed(obj.(object.Object)), nil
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

func (s sink) Replace(objs []any, version string) error {
	entries := make([]*Entry, len(objs))
	for i, obj := range objs {
		entries[i] = s.entryOf(obj)
	}
	if s.Partition.Replace(entries, version) {
		s.Restored()
	}
	s.listing.Store(false)
	s.Listed()
	// After a plain list, the cache works only once its watch is let in too.
	if s.streamed {
		s.working()
	}
	return nil
}

func (s sink) Bookmark(version string) error {
	s.Partition.Bookmark(version)
	return nil
}

func (s sink) Resync() error { return nil }
