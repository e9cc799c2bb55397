package cache

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// world is a Store that is filled by events, and a plain map of what it should hold.
type world struct {
	*Store
	partition       *Partition
	objects         map[object.Key]*Entry
	resourceVersion int
}

func newWorld() *world {
	s := NewStore()
	return &world{Store: s, partition: s.AddPartition(""), objects: map[object.Key]*Entry{}}
}

// event stores or deletes an object, and returns the change.
func (w *world) event(meta metav1.ObjectMeta, deleted bool) Change {
	w.resourceVersion++
	meta.UID, meta.ResourceVersion = types.UID(meta.Namespace+meta.Name), strconv.Itoa(w.resourceVersion)
	e := NewEntry(&metav1.PartialObjectMetadata{ObjectMeta: meta}, schema.GroupVersionKind{Kind: "Thing"}, false)
	c := Change{Key: e.Key(), Old: w.objects[e.Key()]}
	if w.partition.Event(e, deleted); deleted {
		delete(w.objects, c.Key)
	} else {
		w.objects[c.Key], c.New = e, e
	}
	return c
}

func ownedBy(owner, apiVersion string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: apiVersion, UID: types.UID(owner), Controller: new(true)}}
}

func parse(t testing.TB, text string) labels.Selector {
	t.Helper()
	selector, err := labels.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return selector
}

// picky is a user's own selector, which asks for more than its requirements say.
type picky struct{ labels.Selector }

func (s picky) Matches(l labels.Labels) bool { return s.Selector.Matches(l) && l.Get("a") != "1" }

type dice struct{ *rand.Rand }

func (d dice) of(choices ...string) string { return choices[d.IntN(len(choices))] }
func (d dice) key() string                 { return d.of("a", "b", "c", "wide") }

func (d dice) value(key string) string {
	if key == "wide" {
		return strconv.Itoa(d.IntN(150))
	}
	return d.of("0", "1", "2", "")
}

func (d dice) labels() labels.Set {
	set := labels.Set{}
	for range d.IntN(6) {
		key := d.key()
		set[key] = d.value(key)
	}
	return set
}

func (d dice) selector(t *testing.T) labels.Selector {
	var terms []string
	for range d.IntN(4) {
		key := d.key()
		values := []string{d.value(key), "1"}
		for key == "wide" && d.IntN(100) > 0 {
			values = append(values, d.value(key))
		}
		set := "(" + strings.Join(values, ",") + ")"
		terms = append(terms, d.of(key, "!"+key, key+"="+values[0], key+"=="+values[0], key+"!="+values[0], key+" in "+set, key+" in "+set, key+" notin "+set, key+">0", key+"<2"))
	}
	switch selector := parse(t, strings.Join(terms, ",")); d.IntN(20) {
	case 0:
		return nil
	case 1:
		return labels.Nothing()
	case 2:
		return labels.ValidatedSetSelector(d.labels())
	case 3, 4:
		return picky{selector}
	default:
		return selector
	}
}

// reader is a subscribed read, with the definition of its result.
type reader struct {
	*Subscriber
	what    string
	wants   func(*Entry) bool
	notices []Notice
}

func (r *reader) has(e *Entry) bool { return e != nil && r.wants(e) }

func (w *world) read(t *testing.T, d dice) *reader {
	r := &reader{}
	r.Subscriber = NewSubscriber(func(n Notice) { r.notices = append(r.notices, n) })
	in := Interest{Subscriber: r.Subscriber, Predicate: &Predicate{}}
	var got []*Entry
	if d.IntN(8) == 0 {
		r.what = d.of("p", "q", "rare")
		r.wants = func(e *Entry) bool { return object.ControllerUID(e.Object) == types.UID(r.what) }
		got = w.Owned(types.UID(r.what), in)
		uses := slices.ContainsFunc(got, func(e *Entry) bool { return e.Object.GetOwnerReferences()[0].APIVersion == "old" })
		if may := w.MayOwnUsing(types.UID(r.what), func(u VersionUse) bool { return u.APIVersion == "old" }); may != uses && (uses || len(got) > fewObjects) {
			t.Fatalf("MayOwnUsing = %v for the %d children of %s", may, len(got), r.what)
		}
	} else {
		namespace, selector := d.of("", "", "x", "y", "empty"), d.selector(t)
		r.what = fmt.Sprintf("%T %v in %q", selector, selector, namespace)
		r.wants = func(e *Entry) bool {
			return (namespace == "" || namespace == e.Key().Namespace) && (selector == nil || selector.Matches(labels.Set(e.Object.GetLabels())))
		}
		got = w.List(namespace, selector, in)
	}
	if want := Sorted(slices.DeleteFunc(slices.Collect(maps.Values(w.objects)), func(e *Entry) bool { return !r.wants(e) })); !slices.Equal(got, want) {
		t.Fatalf("%s found %d objects, want %d", r.what, len(got), len(want))
	}
	return r
}

func TestReadsAndTheirNoticesAreThoseOfABruteForceSearch(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			d, w, readers := dice{rand.New(rand.NewPCG(seed, 0))}, newWorld(), make([]*reader, 80)
			for step := range 1500 {
				if i := d.IntN(len(readers)); step >= int(seed)*100 { // The index is built at several sizes.
					if readers[i] != nil {
						readers[i].Close()
					}
					readers[i] = w.read(t, d)
				}
				meta := metav1.ObjectMeta{Namespace: d.of("x", "x", "y", ""), Name: strconv.Itoa(d.IntN(100)), Labels: d.labels()}
				if owner := d.of("p", "p", "q", ""); d.IntN(50) == 0 {
					meta.OwnerReferences = ownedBy(d.of("rare", "q"), "old")
				} else if owner != "" {
					meta.OwnerReferences = ownedBy(owner, "new")
				}
				if old := w.objects[object.Key{Namespace: meta.Namespace, Name: meta.Name}]; old != nil && d.IntN(3) == 0 {
					meta.Labels = old.Object.GetLabels()
				}
				checkNotices(t, w.event(meta, d.IntN(10) < step/500%2*7+1), readers)
			}
			for key := range w.objects {
				checkNotices(t, w.event(metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}, true), readers)
			}
			for _, r := range readers {
				r.Close()
			}
			if left := []int{len(w.topics.first), len(w.topics.lists.edges), len(w.topics.lists.byID), len(w.byOwner), len(w.byLabel.having), len(w.byLabel.slots)}; slices.Max(left) > 0 {
				t.Errorf("with no objects and no subscribers, the tables have these sizes: %v", left)
			}
		})
	}
}

func checkNotices(t *testing.T, c Change, readers []*reader) {
	t.Helper()
	for _, r := range readers {
		if r == nil {
			continue
		}
		was, is := r.has(c.Old), r.has(c.New)
		if n := len(r.notices); n > 1 || (n == 1) != (was || is) || n == 1 && (r.notices[0].Predicate != nil) != (was && is) {
			t.Fatalf("%s got %v for an object that matched before: %v, and after: %v", r.what, r.notices, was, is)
		}
		r.notices = nil
	}
}
