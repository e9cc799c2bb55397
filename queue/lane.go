package queue

// lane holds the ready keys of one priority, and lets their groups take turns.
type lane[K comparable] struct {
	groups table[string, group[K]]
	// turn is the group that goes next, in a ring of those that have ready keys.
	turn *node[string, group[K]]
	len  int
}

// group is a list of ready keys, which is never empty.
type group[K comparable] struct {
	first, last *node[K, state[K]]
	prev, next  *node[string, group[K]]
}

// push puts e last in the named group. A new group goes last in the ring.
func (l *lane[K]) push(e *node[K, state[K]], name string, hash uint64) {
	g := l.groups.ensure(name, hash)
	if last := g.value.last; last != nil {
		last.value.next, e.value.prev = e, last
	} else {
		g.value.first = e
		l.join(g)
	}
	g.value.last, e.value.group = e, g
	l.len++
}

// pop takes the first key of the group whose turn it is.
func (l *lane[K]) pop() *node[K, state[K]] {
	e := l.turn.value.first
	l.turn = l.turn.value.next
	l.remove(e)
	return e
}

func (l *lane[K]) remove(e *node[K, state[K]]) {
	s := &e.value
	g := s.group
	if s.prev == nil {
		g.value.first = s.next
	} else {
		s.prev.value.next = s.next
	}
	if s.next == nil {
		g.value.last = s.prev
	} else {
		s.next.value.prev = s.prev
	}
	s.group, s.prev, s.next = nil, nil, nil
	l.len--
	if g.value.first == nil {
		l.leave(g)
		l.groups.remove(g)
	}
}

func (l *lane[K]) join(g *node[string, group[K]]) {
	if l.turn == nil {
		g.value.prev, g.value.next, l.turn = g, g, g
		return
	}
	last := l.turn.value.prev
	g.value.prev, g.value.next = last, l.turn
	last.value.next, l.turn.value.prev = g, g
}

func (l *lane[K]) leave(g *node[string, group[K]]) {
	prev, next := g.value.prev, g.value.next
	if next == g {
		l.turn = nil
		return
	}
	prev.value.next, next.value.prev = next, prev
	if l.turn == g {
		l.turn = next
	}
}
