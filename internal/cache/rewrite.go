package cache

import (
	"bytes"
	"encoding/json"
	"reflect"
)

// Rewrite reports whether an object changed though its resourceVersion did not
// advance. The API server applies defaults on each read, so a new default does
// that. So does a restore from a backup.
func (c Change) Rewrite() bool {
	return c.Old != nil && c.New.Is(c.Old.Object) && c.New.ResourceVersion() != "" &&
		(c.Old.ResourceVersion() == c.New.ResourceVersion() || Older(c.New.ResourceVersion(), c.Old.ResourceVersion()))
}

// sameContents reports whether two entries with one resourceVersion look the same to every reader.
func sameContents(a, b *Entry) bool {
	if a == b {
		return true
	}
	if (a.Err == nil) != (b.Err == nil) || a.Shard != b.Shard || a.OwnerShard != b.OwnerShard || !a.indexKeys.agree(b.indexKeys) {
		return false
	}
	if reflect.DeepEqual(a.Object, b.Object) {
		return true
	}
	// One may have come as protobuf and the other as JSON, which leave different Go values.
	first, err := json.Marshal(a.Object)
	second, _ := json.Marshal(b.Object) // After an error it is nil, and so differs.
	return err == nil && bytes.Equal(first, second)
}

// applyListed stores an object from a list at resourceVersion rv. Unlike a watch event, which may only
// repeat the response to a write, it has its contents compared with the view: see [Change.Rewrite].
func (s *Store) applyListed(e *Entry, rv string) {
	key := e.Key()
	s.applyWatched(key, e, rv)
	switch visible := s.get(key); {
	case visible == e || !same(visible, e):
	case !sameContents(visible, e):
		s.replaceAndNotify(key, visible, e)
	case !visible.indexKeys.cover(e.indexKeys):
		s.replaceSilently(visible, e)
	}
}

// reuse returns the cached entry if it is equivalent to e, and otherwise e. Without it,
// a relist would hold every object in memory twice.
func (s *Store) reuse(e *Entry) *Entry {
	visible := s.Get(e.Key(), Interest{})
	if !e.OtherShard && same(visible, e) && sameContents(visible, e) && visible.indexKeys.cover(e.indexKeys) {
		return visible
	}
	return e
}
