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
	partition       *Partition
	resourceVersion int
	notified        int
}

func (c *crowd) entry(i int) *Entry {
	c.resourceVersion++
	id := strconv.Itoa(i)
	return c.partition.store.Indexed(NewEntry(&metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
		Namespace: "default", Name: id, UID: types.UID(id), ResourceVersion: strconv.Itoa(c.resourceVersion), Labels: map[string]string{"app": id},
		OwnerReferences: []metav1.OwnerReference{{UID: types.UID("owner" + id), Controller: new(true)}},
	}}, schema.GroupVersionKind{Kind: "Thing"}, false))
}

func newCrowd(size int) *crowd {
	s := NewStore()
	c := &crowd{partition: s.AddPartition("")}
	index := s.AddIndex(func(obj object.Object) ([]any, error) { return []any{obj.GetName()}, nil })
	for i := range size {
		e := c.entry(i)
		c.partition.Event(e, false)
		in := Interest{Subscriber: NewSubscriber(func(Notice) { c.notified++ })}
		s.Get(e.Key(), in)
		s.Owned(object.ControllerUID(e.Object), in)
		s.SubscribeToList("default", labels.SelectorFromSet(e.Object.GetLabels()), in)
		index.Lookup(e.Object.GetName(), in)
	}
	return c
}

func TestAnEventReachesOnlyTheSubscriptionsThatItConcerns(t *testing.T) {
	c := newCrowd(100)
	if c.partition.Event(c.entry(7), false); c.notified != 4 {
		t.Errorf("%d subscriptions were notified, want 4", c.notified)
	}
}

// Both Stores exist throughout, so that the two runs have the same heap to collect.
func BenchmarkEvent(b *testing.B) {
	for _, c := range []*crowd{newCrowd(1000), newCrowd(100_000)} {
		b.Run(fmt.Sprint(c.partition.store.Len(), " objects and subscribers"), func(b *testing.B) {
			for b.Loop() {
				c.partition.Event(c.entry(c.resourceVersion%100), false)
			}
		})
	}
}
