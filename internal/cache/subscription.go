package cache

import (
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
}

// Subscriber holds the subscriptions of one pass, in any number of Stores.
type Subscriber struct {
	// notify hears each change to an answer; own marks the pass's own writes.
	notify func(from *Store, c Change, mode Mode, own bool)

	mu     sync.Mutex
	subs   []*subscription
	closed bool
}

// NewSubscriber returns a Subscriber that tells notify of changes.
func NewSubscriber(notify func(from *Store, c Change, mode Mode, own bool)) *Subscriber {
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
// that it may concern without looking at the rest.
type topic struct {
	class                  uint8
	namespace, name, value string
}

const (
	classKey = iota
	classOwner
	classList
)

func keyTopic(key object.Key) topic { return topic{classKey, key.Namespace, key.Name, ""} }

func ownerTopic(owner types.UID) topic { return topic{class: classOwner, name: string(owner)} }

// listTopic files a list under one label that every match must have, if any.
func listTopic(namespace string, selector labels.Selector) topic {
	t := topic{class: classList, namespace: namespace}
	if selector == nil {
		return t
	}
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		switch values := r.ValuesUnsorted(); r.Operator() {
		case selection.Equals, selection.DoubleEquals, selection.In:
			if len(values) == 1 {
				t.name, t.value = r.Key(), values[0]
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
	if to.class == classList {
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
	if sub.topic.class == classList {
		t.lists--
	}
}

// each calls visit for the subscriptions whose answer c changes.
func (t *topics) each(c Change, visit func(*subscription)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	concerned := append(make([]topic, 0, 8), keyTopic(c.Key))
	add := func(to topic) {
		if t.first[to] != nil && !slices.Contains(concerned, to) {
			concerned = append(concerned, to)
		}
	}
	for _, e := range [...]*Entry{c.Old, c.New} {
		if e == nil {
			continue
		}
		add(ownerTopic(object.ControllerUID(e.Object)))
		if t.lists == 0 {
			continue
		}
		for _, namespace := range [...]string{"", c.Key.Namespace} {
			add(topic{class: classList, namespace: namespace})
			for name, value := range e.Object.GetLabels() {
				add(topic{classList, namespace, name, value})
			}
		}
	}
	for _, to := range concerned {
		for sub := t.first[to]; sub != nil; sub = sub.next {
			if matches(sub.selector, c.Old) || matches(sub.selector, c.New) {
				visit(sub)
			}
		}
	}
}

// WakeAll tells every subscriber that its answer has changed, with no object to name.
func (s *Store) WakeAll() {
	s.topics.mu.Lock()
	defer s.topics.mu.Unlock()
	for _, sub := range s.topics.first {
		for ; sub != nil; sub = sub.next {
			if sub.Mode != Self {
				sub.Subscriber.notify(s, Change{}, sub.Mode, false)
			}
		}
	}
}
