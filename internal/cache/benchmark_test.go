package cache

import (
	"fmt"
	"strconv"
	"testing"

	"go.uber.org/goleak"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// crowd is a Store in which each object has a subscriber of its own, by key,
// owner, label and index.
type crowd struct {
	feed    *Partition
	version int
	heard   int
}

func (c *crowd) entry(i int) *Entry {
	c.version++
	id := strconv.Itoa(i)
	return c.feed.store.Indexed(NewEntry(&metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
		Namespace: "default", Name: id, UID: types.UID(id), ResourceVersion: strconv.Itoa(c.version), Labels: map[string]string{"app": id},
		OwnerReferences: []metav1.OwnerReference{{UID: types.UID("owner" + id), Controller: new(true)}},
	}}, schema.GroupVersionKind{Kind: "Thing"}, false))
}

func newCrowd(size int) *crowd {
	s := NewStore()
	c := &crowd{feed: s.AddPartition("")}
	index := s.AddIndex(func(obj object.Object) ([]any, error) { return []any{obj.GetName()}, nil })
	for i := range size {
		e := c.entry(i)
		c.feed.Event(e, false)
		in := Interest{Subscriber: NewSubscriber(func(Notice) { c.heard++ })}
		s.Get(e.Key(), in)
		s.Owned(object.ControllerUID(e.Object), in)
		s.SubscribeToList("default", labels.SelectorFromSet(e.Object.GetLabels()), in)
		index.Lookup(e.Object.GetName(), in)
	}
	return c
}

func TestAnEventReachesOnlyTheSubscriptionsThatItConcerns(t *testing.T) {
	c := newCrowd(100)
	if c.feed.Event(c.entry(7), false); c.heard != 4 {
		t.Errorf("%d subscriptions heard of it, want 4", c.heard)
	}
}

// Both Stores exist throughout, so that the two runs have the same heap to collect.
func BenchmarkEvent(b *testing.B) {
	for _, c := range []*crowd{newCrowd(1000), newCrowd(100_000)} {
		b.Run(fmt.Sprint(c.feed.store.Len(), " objects and subscribers"), func(b *testing.B) {
			for b.Loop() {
				c.feed.Event(c.entry(c.version%100), false)
			}
		})
	}
}
