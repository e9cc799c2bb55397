package cache

import (
	"hash/maphash"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// Mode says why a pass subscribed, which decides whether its own writes cause another pass.
type Mode uint8

// The modes.
const (
	// Read: the pass read the object, and may have acted on it.
	Read Mode = iota
	// Managed: the pass applies or prunes the object, and sees the result of that.
	Managed
	// Self: the object that is being reconciled.
	Self
)

// Interest says who subscribes to the result of a read. With the zero Interest, no one does.
type Interest struct {
	Subscriber *Subscriber
	Mode       Mode
	Predicate  *Predicate
}

// Notice tells a subscriber that the result of one of its reads has changed.
type Notice struct {
	From *Store
	Change
	Mode Mode
	// Own marks a write of the subscriber's own pass.
	Own bool
	// Predicate, if set, must still be run to decide whether the change matters.
	Predicate *Predicate
}

// Subscriber holds the subscriptions of one pass, in any number of Stores.
type Subscriber struct {
	notify func(Notice)

	mu     sync.Mutex
	subs   []*subscription
	closed bool
}

// NewSubscriber returns a Subscriber that calls notify for each change.
func NewSubscriber(notify func(Notice)) *Subscriber {
	return &Subscriber{notify: notify}
}

// Close ends all subscriptions, and refuses later ones. s may be nil.
func (s *Subscriber) Close() {
	if s == nil {
		return
	}
	s.mu.Lock()
	subs := s.subs
	s.subs, s.closed = nil, true
	s.mu.Unlock()
	for _, sub := range subs {
		sub.in.remove(sub)
	}
}

// topic is the key under which subscriptions are stored, so that a change finds those
// that it may affect without scanning the rest. It is a hash, to keep subscriptions
// small. A collision would only cost a needless pass.
type topic uint64

type class uint8

const (
	classKey class = iota
	classOwner
	classList
	classIndex
	classUnready
	classBits = 3
)

// seed is random so that no one can craft collisions. Any value would do.
var seed = maphash.MakeSeed()

func topicOf[T comparable](c class, subject T) topic {
	return topic(maphash.Comparable(seed, subject)<<classBits | uint64(c))
}

func (t topic) is(c class) bool { return class(t&(1<<classBits-1)) == c }

func keyTopic(key object.Key) topic    { return topicOf(classKey, key) }
func ownerTopic(owner types.UID) topic { return topicOf(classOwner, owner) }

const unreadyTopic = topic(classUnready)

func labelTopic(namespace, name, value string) topic {
	return topicOf(classList, [...]string{namespace, name, value})
}

// listTopic narrows a list's topic to one label that every match must have, if there is one.
func listTopic(namespace string, selector labels.Selector) topic {
	t := labelTopic(namespace, "", "")
	if selector == nil {
		return t
	}
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		switch values := r.ValuesUnsorted(); r.Operator() {
		case selection.Equals, selection.DoubleEquals, selection.In:
			if len(values) == 1 {
				t = labelTopic(namespace, r.Key(), values[0])
			}
		}
	}
	return t
}

// subscription is a node in its topic's linked list, so that unsubscribing takes constant time.
type subscription struct {
	Interest
	in         *topics
	topic      topic
	selector   labels.Selector
	prev, next *subscription
}

// topics has its own lock because reads subscribe while they hold only the Store's read lock.
type topics struct {
	mu    sync.Mutex
	first map[topic]*subscription
	lists int
}

func (t *topics) subscribe(in Interest, to topic, selector labels.Selector) {
	s := in.Subscriber
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	head := t.first[to]
	if head != nil && head.Interest == in && head.selector == nil {
		return // The same read, repeated.
	}
	sub := &subscription{Interest: in, in: t, topic: to, selector: selector, next: head}
	if head != nil {
		head.prev = sub
	}
	t.first[to] = sub
	if to.is(classList) {
		t.lists++
	}
	s.subs = append(s.subs, sub)
}

func (t *topics) remove(sub *subscription) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if sub.next != nil {
		sub.next.prev = sub.prev
	}
	switch {
	case sub.prev != nil:
		sub.prev.next = sub.next
	case sub.next != nil:
		t.first[sub.topic] = sub.next
	default:
		delete(t.first, sub.topic)
	}
	if sub.topic.is(classList) {
		t.lists--
	}
}

// changeTopics is a change, with the topics that it matches.
type changeTopics struct {
	Change
	topics []topic
	sides  []side
}

// side says whether the old object, the new one or both match a topic.
type side uint8

const (
	sideOld side = 1 << iota
	sideNew
)

func (c *changeTopics) add(to topic, on side) {
	if i := slices.Index(c.topics, to); i >= 0 {
		c.sides[i] |= on
	} else {
		c.topics, c.sides = append(c.topics, to), append(c.sides, on)
	}
}

func (s *Store) topicsOf(change Change) *changeTopics {
	c := &changeTopics{Change: change, topics: make([]topic, 0, 2), sides: make([]side, 0, 2)}
	t := &s.topics
	t.mu.Lock()
	defer t.mu.Unlock()
	for i, e := range [...]*Entry{change.Old, change.New} {
		if e == nil {
			continue
		}
		add := func(to topic) {
			if t.first[to] != nil {
				c.add(to, sideOld<<i)
			}
		}
		add(keyTopic(change.Key))
		add(ownerTopic(object.ControllerUID(e.Object)))
		for _, index := range s.allIndexes() {
			for _, key := range index.keys(e) {
				add(index.topic(key))
			}
		}
		if t.lists == 0 {
			continue
		}
		for _, namespace := range [...]string{"", change.Key.Namespace} {
			add(labelTopic(namespace, "", ""))
			for name, value := range e.Object.GetLabels() {
				add(labelTopic(namespace, name, value))
			}
		}
	}
	return c
}

// each calls visit for the subscriptions whose result c changes. stays is set if the
// object is in the result both before and after.
func (t *topics) each(c *changeTopics, visit func(sub *subscription, stays bool)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i, to := range c.topics {
		for sub := t.first[to]; sub != nil; sub = sub.next {
			was := c.sides[i]&sideOld != 0 && matches(sub.selector, c.Old)
			is := c.sides[i]&sideNew != 0 && matches(sub.selector, c.New)
			if was || is {
				visit(sub, was && is)
			}
		}
	}
}

// AwaitReady subscribes a reader whose read failed because the cache was not ready.
func (s *Store) AwaitReady(in Interest) { s.topics.subscribe(in, unreadyTopic, nil) }

// WakeUnready notifies the subscribers of AwaitReady, so that they try again.
func (s *Store) WakeUnready() {
	s.topics.mu.Lock()
	defer s.topics.mu.Unlock()
	for sub := s.topics.first[unreadyTopic]; sub != nil; sub = sub.next {
		sub.Subscriber.notify(Notice{From: s, Mode: sub.Mode})
	}
}

// WakeReaders notifies every subscription in mode Read, so that the read is repeated.
func (s *Store) WakeReaders() {
	s.topics.mu.Lock()
	defer s.topics.mu.Unlock()
	for _, first := range s.topics.first {
		for sub := first; sub != nil; sub = sub.next {
			if sub.Mode == Read {
				sub.Subscriber.notify(Notice{From: s, Mode: sub.Mode})
			}
		}
	}
}
