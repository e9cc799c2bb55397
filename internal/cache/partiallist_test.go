package cache

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// history is a server's objects after each write, whose resourceVersion is its index
// plus one. An object's Shard is a digit, or empty for no label.
type history []map[string]*Entry

func randomHistory(random *rand.Rand, writes int) history {
	h := history{{}}
	for len(h) <= writes {
		state, name, rv := maps.Clone(h[len(h)-1]), fmt.Sprint("o", random.IntN(5)), strconv.Itoa(len(h)+1)
		next := &Entry{Shard: []string{"", "0", "1", "2", "3"}[random.IntN(5)]}
		meta := metav1.ObjectMeta{Name: name, ResourceVersion: rv, UID: types.UID(rv)}
		was := state[name]
		if was != nil {
			if meta.UID = was.Object.GetUID(); random.IntN(2) == 0 {
				next.Shard = was.Shard
			}
		}
		next.Object, state[name] = &metav1.PartialObjectMetadata{ObjectMeta: meta}, next
		if was != nil && random.IntN(4) == 0 {
			delete(state, name)
		}
		h = append(h, state)
	}
	return h
}

func selects(shards ...string) func(*Entry) bool {
	return func(e *Entry) bool { return e != nil && (e.Shard == "" || slices.Contains(shards, e.Shard)) }
}

func (h history) list(at int, selected func(*Entry) bool) []*Entry {
	return slices.DeleteFunc(slices.Collect(maps.Values(h[at])), func(e *Entry) bool { return !selected(e) })
}

// sendEvent gives p the event of one write, as a watch with a selector would.
func (h history) sendEvent(p *Partition, at int, selected func(*Entry) bool) {
	for i := range 5 {
		name := fmt.Sprint("o", i)
		switch was, is := h[at-1][name], h[at][name]; {
		case was == is:
		case selected(is):
			p.Event(is, false)
		case selected(was):
			last := &Entry{Object: object.Copy(was.Object), Shard: was.Shard}
			last.Object.SetResourceVersion(strconv.Itoa(at + 1))
			p.Event(last, true)
		}
	}
}

func TestAPartialListIsNeverUndoneByTheEventsThatLedToIt(t *testing.T) {
	const writes = 40
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		h, s := randomHistory(random, writes), NewStore()
		p, held, watched, listedAt := s.AddPartition(""), []string{"0"}, 0, 0
		p.Replace(nil, "1")
		floor := map[string]int{} // by name, the write at which a list had it
		check := func() {
			for i := range 5 {
				name := fmt.Sprint("o", i)
				visible, want := s.Get(object.Key{Name: name}, Interest{}), h[max(floor[name], watched)][name]
				if floor[name] < watched && (want == nil || want.Shard != "0") {
					continue // It may wait for the watch to pass the list.
				}
				if want != nil && want.Shard == "0" || floor[name] > 0 {
					if visible != want {
						t.Fatalf("seed %d: with the watch at write %d and a list at %d, %s is %+v, not %+v", seed, watched, floor[name], name, visible, want)
					}
				}
			}
		}
		watchUntil := func(end int) {
			for watched < end {
				watched++
				h.sendEvent(p, watched, selects(held...))
				check()
			}
		}
		for _, gained := range []string{"1", "2"} {
			watchUntil(watched + random.IntN(10))
			listedAt = max(listedAt, watched) + random.IntN(10)
			before := selects(held...)
			from := p.AddPartialList(&PartialList{
				ResourceVersion: strconv.Itoa(listedAt + 1), Entries: h.list(listedAt, selects(gained)),
				Selects: selects(gained), WasOtherShard: func(e *Entry) bool { return !before(e) },
			})
			held = append(held, gained)
			for _, e := range h.list(listedAt, selects(gained)) {
				floor[e.Object.GetName()] = listedAt
			}
			rv, err := strconv.Atoi(from)
			if err != nil {
				t.Fatalf("seed %d: the watch cannot go on from %q", seed, from)
			}
			watched = rv - 1
			for watched < listedAt && random.IntN(8) > 0 {
				watchUntil(watched + 1)
				for _, e := range s.List("", nil, Interest{}) {
					if now := h[listedAt][e.Object.GetName()]; e.Shard == gained && now != e {
						t.Fatalf("seed %d: %s is back in the gained shard at resourceVersion %s, where the list had %+v", seed, e.Object.GetName(), e.ResourceVersion(), now)
					}
				}
			}
		}
		watchUntil(writes)
		if got, want := s.List("", nil, Interest{}), Sorted(h.list(writes, selects(held...))); !slices.Equal(got, want) {
			t.Fatalf("seed %d: in the end the view has %d objects, the server %d, and they differ", seed, len(got), len(want))
		}
	}
}

func labelled(name, rv, shard string) *Entry {
	return &Entry{Shard: shard, Object: &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), ResourceVersion: rv}}}
}

// gainOfOne is the PartialList with which a Partition that had shard 0 gains shard 1.
func gainOfOne(rv string, entries ...*Entry) *PartialList {
	return &PartialList{ResourceVersion: rv, Entries: entries, Selects: selects("1"), WasOtherShard: func(e *Entry) bool { return !selects("0")(e) }}
}

// An aggregated server may give such resourceVersions.
func TestAPartialListHidesNoEventWhereResourceVersionsHaveNoOrder(t *testing.T) {
	s := NewStore()
	p := s.AddPartition("")
	p.Replace(nil, "pear")
	if from := p.AddPartialList(gainOfOne("plum")); from != "" {
		t.Errorf("the watch goes on from %q, though it could not tell when it has passed the list", from)
	}
	if from := p.AddPartialList(gainOfOne("pear", labelled("a", "fig", "1"))); from != "pear" {
		t.Fatalf("the watch goes on from %q", from)
	}
	p.Event(labelled("a", "apple", "1"), false)
	p.Event(labelled("b", "lime", "1"), false)
	for name, want := range map[string]string{"a": "apple", "b": "lime"} {
		if got := s.Get(object.Key{Name: name}, Interest{}).ResourceVersion(); got != want {
			t.Errorf("%s is at resourceVersion %q, want %q", name, got, want)
		}
	}
}

func TestAReplayedEventNeitherAddsNorDropsAnObjectWithNoLabel(t *testing.T) {
	s := NewStore()
	p := s.AddPartition("")
	p.Replace([]*Entry{labelled("stays", "1", "")}, "1")
	var notified []string
	s.Listen(nil, func(c Change) { notified = append(notified, c.Key.Name+"@"+c.New.ResourceVersion()) })
	p.AddPartialList(gainOfOne("5")) // By then one has gone, and the other has the label of shard 0.
	p.Event(labelled("goes", "2", ""), false)
	p.Event(labelled("stays", "3", ""), false)
	p.Event(labelled("goes", "4", ""), true)
	p.Event(labelled("stays", "5", "0"), false)
	if want := []string{"stays@3", "stays@5"}; !slices.Equal(notified, want) {
		t.Errorf("the changes are %q, want %q", notified, want)
	}
}

func TestAReplayedEventWithAWrongLabelMarksItsObjectUnconfirmed(t *testing.T) {
	s, key := NewStore(), object.Key{Name: "a"}
	p, gain := s.AddPartition(""), gainOfOne("5")
	p.Replace(nil, "1")
	gain.WasOtherShard = func(*Entry) bool { return true } // By its name.
	p.AddPartialList(gain)
	p.Event(labelled(key.Name, "2", "0"), false)
	if visible, unconfirmed := s.Get(key, Interest{}) != nil, s.IsUnconfirmed(key); !visible || !unconfirmed {
		t.Errorf("cached: %t, unconfirmed: %t; the list does not say whether it still exists", visible, unconfirmed)
	}
}
