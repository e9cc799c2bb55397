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

// Mode says why a pass subscribed, which decides what its own writes mean to it.
type Mode uint8

// The modes.
const (
	// Read: the pass acted on the answer.
	Read Mode = iota
	// Managed: the pass applies or prunes the object, and sees the result of that.
	Managed
	// Self: the object that the pass is for.
	Self
)

// Interest subscribes a read. The zero Interest subscribes to nothing.
type Interest struct {
	Subscriber *Subscriber
	Mode       Mode
	Predicate  *Predicate
}

// Notice tells a subscriber that one of its answers has changed.
type Notice struct {
	From *Store
	Change
	Mode Mode
	// Own marks a write of the subscriber's own pass.
	Own bool
	// Predicate, if set, has yet to say whether the change matters.
	Predicate *Predicate
}

// Subscriber holds the subscriptions of one pass, in any number of Stores.
type Subscriber struct {
	notify func(Notice)

	mu     sync.Mutex
	subs   []*subscription
	closed bool
}

// NewSubscriber returns a Subscriber that tells notify of changes.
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

// topic is what subscriptions are filed under, so that a change finds those
// that it may concern without looking at the rest. It is a hash, to keep them
// small: if two ever collided, that would cost a needless pass.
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

// seed is no state: any value would do, as long as others cannot guess it.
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

// listTopic files a list under one label that every match must have, if any.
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

// subscription is a node in its topic's list, so that leaving a topic costs the
// same however many share it.
type subscription struct {
	Interest
	in         *topics
	topic      topic
	selector   labels.Selector
	prev, next *subscription
}

// topics has its own lock because reads, which subscribe, share the Store's.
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
		return // A read in a loop.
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

// concerns is a change, with the topics that it falls under.
type concerns struct {
	Change
	topics []topic
	sides  []side
}

// side says which versions of the object a topic has.
type side uint8

const (
	sideOld side = 1 << iota
	sideNew
)

func (c *concerns) add(to topic, on side) {
	if i := slices.Index(c.topics, to); i >= 0 {
		c.sides[i] |= on
	} else {
		c.topics, c.sides = append(c.topics, to), append(c.sides, on)
	}
}

func (s *Store) concerns(change Change) *concerns {
	c := &concerns{Change: change, topics: make([]topic, 0, 2), sides: make([]side, 0, 2)}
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

// each calls visit for the subscriptions whose answer c changes. stays is set if
// the object is in the answer both before and after.
func (t *topics) each(c *concerns, visit func(sub *subscription, stays bool)) {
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

// AwaitReady subscribes a reader that the Store could not answer.
func (s *Store) AwaitReady(in Interest) { s.topics.subscribe(in, unreadyTopic, nil) }

// WakeUnready tells those readers to try again.
func (s *Store) WakeUnready() {
	s.topics.mu.Lock()
	defer s.topics.mu.Unlock()
	for sub := s.topics.first[unreadyTopic]; sub != nil; sub = sub.next {
		sub.Subscriber.notify(Notice{From: s, Mode: sub.Mode})
	}
}

// WakeReaders tells those who acted on an answer to read it again.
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
