package events

// class is what the Events of a flood have in common, whichever objects they are about.
type class struct{ controller, eventType, reason string }

// source is the part of a class that is in one namespace.
type source struct {
	class
	namespace string
}

func sourceOf(e Event) source {
	return source{class{e.Controller, e.Type, e.Reason}, e.Subject.Namespace}
}

// backlog counts unsent Events, and bounds them. A class or a source may hold only a
// multiple of the room that is still free, so a flood always leaves room for others.
type backlog struct {
	capacity, size int
	byClass        map[class]int
	bySource       map[source]int
}

func newBacklog(capacity int) *backlog {
	return &backlog{capacity: capacity, byClass: map[class]int{}, bySource: map[source]int{}}
}

func (b *backlog) admits(s source) bool {
	free := b.capacity - b.size
	return b.byClass[s.class] < 8*free && b.bySource[s] < 4*free
}

// add returns the Event's group in the queue, where groups take turns. Each class is one. An Event
// with none ahead of it from its source joins a second, and so passes a flood in another namespace.
func (b *backlog) add(s source) (group string) {
	if group = s.controller + "/" + s.eventType + "/" + s.reason; b.bySource[s] == 0 {
		group += "/first"
	}
	b.size++
	b.byClass[s.class]++
	b.bySource[s]++
	return group
}

func (b *backlog) remove(s source) {
	b.size--
	decrement(b.byClass, s.class)
	decrement(b.bySource, s)
}

func decrement[K comparable](counts map[K]int, key K) {
	if counts[key]--; counts[key] == 0 {
		delete(counts, key)
	}
}
