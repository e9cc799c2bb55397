package cache

import (
	"hash/maphash"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// Mode says why a pass subscribed, which decides whether its own writes cause another pass.
type Mode uint8

// The modes.
const (
	// Read: the pass read the object, and may have acted on it.
	Read Mode = iota
	// Managed: the pass applies or deletes the object, and sees the result of that.
	Managed
	// Pruned: the pass prunes among the objects. It is like Managed, but only an edit
	// of who owns or manages one is reported.
	Pruned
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
	read   atomic.Int64

	mu     sync.Mutex
	subs   []*subscription
	closed bool
}

// NewSubscriber returns a Subscriber that calls notify for each change.
func NewSubscriber(notify func(Notice)) *Subscriber {
	return &Subscriber{notify: notify}
}

// ObjectsRead returns how many objects the reads of s have returned, counting each time.
func (s *Subscriber) ObjectsRead() int { return int(s.read.Load()) }

// CountRead adds to ObjectsRead. s may be nil.
func (s *Subscriber) CountRead(objects int) {
	if s != nil {
		s.read.Add(int64(objects))
	}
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
// that it may affect without scanning the rest. A list's is a serial number. Any other is
// a hash, to keep subscriptions small. A collision would only cost a needless pass.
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

func keyTopic(key object.Key) topic    { return topicOf(classKey, key) }
func ownerTopic(owner types.UID) topic { return topicOf(classOwner, owner) }

const unreadyTopic = topic(classUnready)

// subscription is a node in its topic's linked list, so that unsubscribing takes constant time.
type subscription struct {
	Interest
	in         *topics
	topic      topic
	list       *filedQuery // nil for any other read
	prev, next *subscription
}

// topics has its own lock because reads subscribe while they hold only the Store's read lock.
type topics struct {
	mu    sync.Mutex
	first map[topic]*subscription
	lists queryTree
}

func (t *topics) subscribe(in Interest, to topic) {
	t.whileOpen(in, func() { t.add(in, to, nil) })
}

func (t *topics) subscribeToList(in Interest, q query) {
	t.whileOpen(in, func() {
		list := t.lists.file(q)
		t.add(in, list.topic, list)
	})
}

// whileOpen calls subscribe, with the locks that add needs, if in has a Subscriber that is not closed.
func (t *topics) whileOpen(in Interest, subscribe func()) {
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
	subscribe()
}

func (t *topics) add(in Interest, to topic, list *filedQuery) {
	head := t.first[to]
	if head != nil && head.Interest == in {
		return // The same read, repeated.
	}
	sub := &subscription{Interest: in, in: t, topic: to, list: list, next: head}
	if head != nil {
		head.prev = sub
	}
	t.first[to] = sub
	in.Subscriber.subs = append(in.Subscriber.subs, sub)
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
		if delete(t.first, sub.topic); sub.list != nil {
			t.lists.remove(sub.list)
		}
	}
}

// changeTopics is a change, with the topics that it matches.
type changeTopics struct {
	Change
	topics []topic
	sides  []side
	// positions is nil while there are few topics.
	positions map[topic]int
}

// side says whether the old object, the new one or both match a topic.
type side uint8

const (
	sideOld side = 1 << iota
	sideNew
)

func (c *changeTopics) add(to topic, on side) {
	i, found := c.positions[to]
	if c.positions == nil {
		i = slices.Index(c.topics, to)
		found = i >= 0
	}
	if found {
		c.sides[i] |= on
		return
	}
	if c.topics, c.sides = append(c.topics, to), append(c.sides, on); len(c.topics) <= fewObjects {
		return
	} else if c.positions == nil {
		c.positions = map[topic]int{}
	}
	for i := len(c.positions); i < len(c.topics); i++ {
		c.positions[c.topics[i]] = i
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
		for _, list := range t.lists.matching(e) {
			c.add(list, sideOld<<i)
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
			visit(sub, c.sides[i] == sideOld|sideNew)
		}
	}
}

// AwaitReady subscribes a reader whose read failed because the cache was not ready.
func (s *Store) AwaitReady(in Interest) { s.topics.subscribe(in, unreadyTopic) }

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
