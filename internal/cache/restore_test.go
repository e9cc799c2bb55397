package cache

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// The two histories use the same names, UIDs and resourceVersions for different contents.
func TestAListReplacesWhateverAnotherHistoryLeft(t *testing.T) {
	const writes = 30
	all := func(e *Entry) bool { return e != nil }
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 1))
		lost, restored, s := randomHistory(random, writes), randomHistory(random, writes), NewStore()
		p, notified := s.AddPartition(""), map[string]*Entry{}
		s.Listen(nil, func(c Change) { notified[c.Key.Name] = c.New })
		p.Replace(nil, "1")
		watched := random.IntN(writes)
		for at := 1; at <= writes; at++ {
			if at <= watched {
				lost.sendEvent(p, at, all)
				continue
			}
			for name, was := range lost[at-1] { // Our own writes, ahead of the watch.
				if is := lost[at][name]; is == nil {
					s.BeginWrite(was.Key(), nil).Removed(was)
				} else if is != was {
					s.BeginWrite(was.Key(), nil).Stored(was, is)
				}
			}
		}

		p.interrupt()
		p.beginList()
		listedAt := random.IntN(writes)
		p.Replace(restored.list(listedAt, all), fmt.Sprint(listedAt+1))
		for at := listedAt; at <= writes; at++ {
			if at > listedAt {
				restored.sendEvent(p, at, all)
			}
			for i := range 5 {
				name := fmt.Sprint("o", i)
				want, visible := restored[at][name], s.Get(object.Key{Name: name}, Interest{})
				if !same(visible, want) || want != nil && visible.Shard != want.Shard || notified[name] != visible {
					t.Fatalf("seed %d, write %d: %s is %+v, last notified as %+v, want %+v", seed, at, name, visible, notified[name], want)
				}
			}
		}
	}
}

func TestABorrowedInformerThatGoesBackTakesOurWritesWithIt(t *testing.T) {
	entry := func(name, rv string) *Entry {
		return &Entry{Object: &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), ResourceVersion: rv}}}
	}
	s := NewStore()
	p, kept, lost := s.AddPartition(""), entry("kept", "5"), entry("lost", "101")
	p.Observe(kept.Key(), kept, "100")
	s.BeginWrite(lost.Key(), nil).Stored(nil, lost)
	p.Observe(kept.Key(), kept, "10")
	if got := s.List("", nil, Interest{}); len(got) != 1 || got[0] != kept {
		t.Errorf("the view has %v, want only the object that the informer has", got)
	}
}

func TestAnIndexAgreesWithTheViewWheneverItIsAdded(t *testing.T) {
	const writes = 30
	keyOf := func(obj object.Object) int { return int(obj.GetResourceVersion()[0]) % 4 }
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 2))
		h, s := randomHistory(random, writes), NewStore()
		p, addedAt := s.AddPartition(""), 1+random.IntN(writes)
		var index *Index
		for at := 1; at <= writes; at++ {
			if at == addedAt {
				index = s.AddIndex(func(obj object.Object) ([]any, error) {
					if keyOf(obj) == 0 {
						return nil, errors.New("no keys")
					}
					return []any{keyOf(obj)}, nil
				})
			}
			for name, e := range h[at] {
				if e != h[at-1][name] && random.IntN(2) == 0 { // The others were made before the index was added.
					h[at][name] = s.Indexed(e)
					for _, later := range h[at+1:] {
						if later[name] == e {
							later[name] = h[at][name]
						}
					}
				}
			}
			if h.sendEvent(p, at, func(e *Entry) bool { return e != nil }); index == nil {
				continue
			}
			for _, e := range index.Pending() {
				index.Add(e, e)
			}
			under := func(key int) []*Entry {
				return Sorted(slices.DeleteFunc(slices.Collect(maps.Values(h[at])), func(e *Entry) bool { return keyOf(e.Object) != key }))
			}
			for key := 1; key < 4; key++ {
				if got := index.Lookup(key, Interest{}); !slices.EqualFunc(got.Entries, under(key), same) || (got.Err != nil) != (len(under(0)) > 0) {
					t.Fatalf("seed %d, write %d: key %d has %+v, want %v", seed, at, key, got, under(key))
				}
			}
		}
	}
}
