package events

// class is what the Events of a flood have in common, whichever objects they are about.
type class struct{ controller, eventType, reason string }

// part is the Events of a class that have one namespace, or one message.
type part struct {
	class
	text string
}

// ticket is a place in a backlog.
type ticket struct {
	namespace, message part
	// group is the group in the queue, where groups take turns.
	group string
}

// backlog counts unsent Events, and bounds them. A class, and one namespace's part of it, may hold
// only a multiple of the room that is still free, so a flood always leaves room for what differs from it.
type backlog struct {
	capacity, size         int
	byClass                map[class]int
	byNamespace, byMessage map[part]int
}

func newBacklog(capacity int) *backlog {
	return &backlog{capacity: capacity, byClass: map[class]int{}, byNamespace: map[part]int{}, byMessage: map[part]int{}}
}

// offer returns the place that e would get, if there is room. Each class is a group. An Event with
// none ahead of it from its namespace, or with its message, joins another group and so passes a flood.
func (b *backlog) offer(e Event) (t ticket, ok bool) {
	c := class{e.Controller, e.Type, e.Reason}
	t = ticket{part{c, e.Subject.Namespace}, part{c, e.Message}, c.controller + "/" + c.eventType + "/" + c.reason}
	free, share := b.capacity-b.size, 4
	if b.byNamespace[t.namespace] == 0 {
		t.group += "/namespace"
	}
	if b.byMessage[t.message] == 0 {
		t.group, share = t.group+"/message", 6
	}
	return t, b.byClass[c] < 8*free && b.byNamespace[t.namespace] < share*free
}

func (b *backlog) add(t ticket) {
	b.size++
	b.byClass[t.namespace.class]++
	b.byNamespace[t.namespace]++
	b.byMessage[t.message]++
}

func (b *backlog) remove(t ticket) {
	b.size--
	decrement(b.byClass, t.namespace.class)
	decrement(b.byNamespace, t.namespace)
	decrement(b.byMessage, t.message)
}

func decrement[K comparable](counts map[K]int, key K) {
	if counts[key]--; counts[key] == 0 {
		delete(counts, key)
	}
}
