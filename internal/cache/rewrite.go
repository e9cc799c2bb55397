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
	return c.Old != nil && c.New.Is(c.Old.Object) && (c.Old.ResourceVersion() == c.New.ResourceVersion() || Older(c.New.ResourceVersion(), c.Old.ResourceVersion()))
}

// sameContents reports whether no reader can tell two entries of one version apart.
func sameContents(a, b *Entry) bool {
	if a == b {
		return true
	}
	if (a.Err == nil) != (b.Err == nil) || a.Shard != b.Shard || a.OwnerShard != b.OwnerShard || !a.filings.agree(b.filings) {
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

// listed takes what a list at the given version says of an object. Unlike an
// event, which may be the echo of a write, it is compared with the view.
func (s *Store) listed(e *Entry, version string) {
	key := e.Key()
	s.watched(key, e, version)
	switch shown := s.get(key); {
	case shown == e || !same(shown, e):
	case !sameContents(shown, e):
		s.change(key, shown, e)
	case !shown.filings.cover(e.filings):
		s.swap(shown, e)
	}
}

// reuse returns the entry on view if it can stand in for e, and otherwise e. A
// list would hold the cache twice without it.
func (s *Store) reuse(e *Entry) *Entry {
	shown := s.Get(e.Key(), Interest{})
	if !e.OtherShard && same(shown, e) && sameContents(shown, e) && shown.filings.cover(e.filings) {
		return shown
	}
	return e
}
