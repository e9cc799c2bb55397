package cache

import (
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// sink is the reflector's store.
type sink struct{ *source }

var (
	_ toolscache.TransformingStore      = (*sink)(nil)
	_ toolscache.ReflectorBookmarkStore = (*sink)(nil)
)

func (s *sink) entry(obj any) *Entry {
	if e, done := obj.(*Entry); done {
		return e
	}
	return NewEntry(obj.(object.Object), s.resource.GVK)
}

// Transformer shrinks each object of a streamed list as it arrives.
func (s *sink) Transformer() toolscache.TransformFunc {
	return func(obj any) (any, error) { return s.entry(obj), nil }
}

func (s *sink) Add(obj any) error { return s.Update(obj) }

func (s *sink) Update(obj any) error {
	s.store.event(s.entry(obj), false)
	return nil
}

func (s *sink) Delete(obj any) error {
	s.store.event(s.entry(obj), true)
	return nil
}

func (s *sink) Replace(objs []any, version string) error {
	entries := make([]*Entry, len(objs))
	for i, obj := range objs {
		entries[i] = s.entry(obj)
	}
	s.store.replace(entries, version)
	// After a plain list, the cache works only once its watch is let in too.
	if s.streamed {
		s.working()
	}
	return nil
}

func (s *sink) Bookmark(version string) error {
	s.store.bookmark(version)
	return nil
}

func (s *sink) Resync() error { return nil }
