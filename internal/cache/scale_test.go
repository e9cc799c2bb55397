package cache

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// selectorShapes are ways for reader N to list a few of the objects that member makes. R and C are its row and column.
var selectorShapes = []struct{ name, namespace, selector string }{
	{"equality", "default", "instance=N"},
	{"all namespaces", "", "instance=N"},
	{"shared term first", "default", "app=web,instance=N"},
	{"shared term last", "default", "instance=N,tier=front"},
	{"in", "default", "app in (web,db),instance in (N,none)"},
	{"exists", "default", "app,own-N"},
	{"two common terms", "default", "row=R,column=C"},
	{"negation", "default", "app=web,!done"},
}

func member(i int) metav1.ObjectMeta {
	id := strconv.Itoa(i)
	return metav1.ObjectMeta{Namespace: "default", Name: id, Labels: map[string]string{
		"app": "web", "tier": "front", "done": "", "instance": id, "own-" + id: "", "row": strconv.Itoa(i / 50), "column": strconv.Itoa(i % 50),
	}}
}

func selectorFor(t testing.TB, shape string, i int) labels.Selector {
	return parse(t, strings.NewReplacer("N", strconv.Itoa(i), "R", strconv.Itoa(i/50), "C", strconv.Itoa(i%50)).Replace(shape))
}

// watchedMeta counts the looks at an object's labels.
type watchedMeta struct {
	metav1.PartialObjectMetadata
	looks *int
}

func (m *watchedMeta) GetLabels() map[string]string { *m.looks++; return m.Labels }

func TestAListAndAnEventLookOnlyAtWhatTheyConcern(t *testing.T) {
	const size = 300
	for _, shape := range selectorShapes {
		for _, listsFirst := range []bool{false, true} {
			t.Run(fmt.Sprint(shape.name, ", lists first ", listsFirst), func(t *testing.T) {
				w, looks := newWorld(), 0
				fill := func() {
					for i := range size {
						w.resourceVersion++
						meta := member(i)
						meta.ResourceVersion = strconv.Itoa(w.resourceVersion)
						w.partition.Event(&Entry{Object: &watchedMeta{metav1.PartialObjectMetadata{ObjectMeta: meta}, &looks}}, false)
					}
				}
				if !listsFirst {
					fill()
				}
				for i := range size {
					w.List(shape.namespace, selectorFor(t, shape.selector, i), Interest{Subscriber: NewSubscriber(func(Notice) {})})
				}
				if fill(); looks > 25*size {
					t.Errorf("%d lists and a change of each object took %d looks at labels", size, looks)
				}
			})
		}
	}
}

func TestOnlyAListByLabelAmongManyObjectsBuildsTheLabelIndex(t *testing.T) {
	w := newWorld()
	for i := range 100 {
		w.event(member(i), false)
	}
	w.List("", nil, Interest{})
	w.List("default", labels.Everything(), Interest{})
	if w.List("other", parse(t, "app=web"), Interest{}); w.byLabel != nil {
		t.Error("the index was built")
	}
}

// Each of n readers lists by its own selector, and then each of the n objects changes.
func BenchmarkListBySelectorScales(b *testing.B) {
	for _, shape := range selectorShapes {
		for _, size := range []int{400, 4000} {
			b.Run(fmt.Sprint(shape.name, "/", size), func(b *testing.B) {
				for b.Loop() {
					w := newWorld()
					for i := range size {
						w.event(member(i), false)
					}
					for i := range size {
						w.List(shape.namespace, selectorFor(b, shape.selector, i), Interest{Subscriber: NewSubscriber(func(Notice) {})})
					}
					for i := range size {
						w.event(member(i), false)
					}
				}
			})
		}
	}
}

// The n children of one owner are each added, changed and deleted, and after each step a pass looks for outdated ones.
func BenchmarkSiblingsScales(b *testing.B) {
	for _, size := range []int{500, 5000} {
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			for b.Loop() {
				w := newWorld()
				for _, deleted := range []bool{false, false, true} {
					for i := range size {
						w.event(metav1.ObjectMeta{Namespace: "default", Name: strconv.Itoa(i), OwnerReferences: ownedBy("owner", "v1")}, deleted)
						w.MayOwnUsing("owner", func(VersionUse) bool { return false })
					}
				}
			}
		})
	}
}
