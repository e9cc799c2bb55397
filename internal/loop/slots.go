package loop

import (
	"slices"
	"sync"
)

// slots is a semaphore that the workers of a controller's shards share. A loop with a
// fresh change goes first, but every tenth slot goes to the worker that has waited longest.
type slots struct {
	mu      sync.Mutex
	free    int
	turns   int
	waiting []*waiter
}

type waiter struct {
	loop    *Loop
	granted chan struct{}
}

// takeSlot waits for a slot, and returns nil if the loop halts first. free may be called twice.
func (l *Loop) takeSlot() (free func()) {
	if l.host.Shard == nil {
		return func() {}
	}
	s, w := &l.shared.slots, &waiter{l, make(chan struct{})}
	s.change(func() { s.waiting = append(s.waiting, w) })
	free = sync.OnceFunc(func() { s.change(func() { s.free++ }) })
	select {
	case <-w.granted:
		return free
	case <-l.host.Halt.Done():
	}
	s.change(func() {
		if i := slices.Index(s.waiting, w); i >= 0 {
			s.waiting = slices.Delete(s.waiting, i, i+1)
		} else {
			s.free++
		}
	})
	return nil
}

// change calls edit, and hands out the slots that are free then.
func (s *slots) change(edit func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for edit(); s.free > 0 && len(s.waiting) > 0; s.free-- {
		next := 0
		if s.turns++; s.turns%10 != 0 {
			next = max(0, slices.IndexFunc(s.waiting, func(w *waiter) bool { return w.loop.urgent.Load() > 0 }))
		}
		close(s.waiting[next].granted)
		s.waiting = slices.Delete(s.waiting, next, next+1)
	}
}
