package queue

import "container/list"

// lane holds the ready keys of one priority, and serves their groups round-robin.
type lane[K comparable] struct {
	groups table[string, *group]
	order  list.List // of *group, with the one that goes next in front
	len    int
}

// group is the ready keys of one name in a lane. It is never empty.
type group struct {
	name    string
	entries list.List     // of *entry[K], oldest first
	element *list.Element // in the lane's order
}

// push puts e last in the named group. A new group goes last in the lane.
func (l *lane[K]) push(e *entry[K], name string) {
	g := l.groups.items[name]
	if g == nil {
		g = &group{name: name}
		g.element = l.order.PushBack(g)
		l.groups.set(name, g)
	}
	e.group, e.element = g, g.entries.PushBack(e)
	l.len++
}

// pop takes the first key of the first group, which then goes last.
func (l *lane[K]) pop() *entry[K] {
	g := l.order.Front().Value.(*group)
	l.order.MoveToBack(g.element)
	e := g.entries.Front().Value.(*entry[K])
	l.remove(e)
	return e
}

func (l *lane[K]) remove(e *entry[K]) {
	g := e.group
	g.entries.Remove(e.element)
	e.group, e.element = nil, nil
	l.len--
	if g.entries.Len() == 0 {
		l.order.Remove(g.element)
		l.groups.delete(g.name)
	}
}
