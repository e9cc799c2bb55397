package queue

import (
	"container/heap"
	"slices"
	"time"
)

// Schedule replaces the key's pending delay, whether that would end sooner or
// later, with one that adds the key after d at priority p. If d is not positive,
// it drops the pending delay and adds the key now.
func (q *Queue[K]) Schedule(key K, d time.Duration, p Priority) {
	group := q.groupOf(key)
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.shuttingDown {
		return
	}
	e := q.entryFor(key, group)
	if d <= 0 {
		q.clearDelay(e)
		q.add(e, p)
		return
	}
	q.setDelay(e, time.Now().Add(d), p)
}

// Cancel drops the key's pending delay. A key that is ready stays so.
func (q *Queue[K]) Cancel(key K) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if e := q.keys.items[key]; e != nil {
		q.clearDelay(e)
		q.dropIfIdle(e)
	}
}

// Due returns the time at which the key's pending delay ends, if it has one.
func (q *Queue[K]) Due(key K) (time.Time, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if e := q.keys.items[key]; e != nil && e.delay != nil {
		return e.delay.due, true
	}
	return time.Time{}, false
}

// AddAfter adds key at [Normal] priority after d, or when its pending delay ends
// if that is sooner. If d is not positive, it is [Queue.Add].
func (q *Queue[K]) AddAfter(key K, d time.Duration) {
	group := q.groupOf(key)
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.shuttingDown {
		q.addAfter(q.entryFor(key, group), d)
	}
}

// AddRateLimited counts a failure of key, and calls [Queue.AddAfter] with the
// backoff for that many, or with the wait that [Options.RetryQPS] asks for if
// that is longer.
func (q *Queue[K]) AddRateLimited(key K) {
	group := q.groupOf(key)
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.shuttingDown {
		e := q.entryFor(key, group)
		e.failures++
		q.addAfter(e, q.retryDelay(e))
	}
}

// Forget resets the key's count of failures. It leaves a pending delay in place.
func (q *Queue[K]) Forget(key K) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if e := q.keys.items[key]; e != nil {
		e.failures = 0
		q.dropIfIdle(e)
	}
}

// NumRequeues returns the number of failures of key since it was last forgotten.
func (q *Queue[K]) NumRequeues(key K) int {
	q.mu.Lock()
	defer q.mu.Unlock()
	if e := q.keys.items[key]; e != nil {
		return e.failures
	}
	return 0
}

// addDue runs when the timer fires. The call can be spurious, since stopping a timer
// does not stop a call that has begun, so it checks the clock.
func (q *Queue[K]) addDue() {
	q.mu.Lock()
	defer q.mu.Unlock()
	now := time.Now()
	for len(q.delays) > 0 && !q.delays[0].due.After(now) {
		d := heap.Pop(&q.delays).(*delay[K])
		d.entry.delay = nil
		q.add(d.entry, d.priority)
	}
	q.setTimer()
}

// The methods below need q.mu.

func (q *Queue[K]) addAfter(e *entry[K], d time.Duration) {
	if d <= 0 {
		q.add(e, Normal)
		return
	}
	due := time.Now().Add(d)
	if pending := e.delay; pending != nil && !pending.due.After(due) {
		pending.priority = Normal
		return
	}
	q.setDelay(e, due, Normal)
}

func (q *Queue[K]) setDelay(e *entry[K], due time.Time, p Priority) {
	q.clearDelay(e)
	q.delaysSet++
	e.delay = &delay[K]{entry: e, due: due, order: q.delaysSet, priority: p}
	heap.Push(&q.delays, e.delay)
	if e.delay.index == 0 {
		q.setTimer()
	}
}

func (q *Queue[K]) clearDelay(e *entry[K]) {
	if e.delay == nil {
		return
	}
	index := e.delay.index
	heap.Remove(&q.delays, index)
	e.delay = nil
	if index == 0 {
		q.setTimer()
	}
}

// setTimer aims the timer at the earliest delay.
func (q *Queue[K]) setTimer() {
	switch {
	case len(q.delays) == 0:
		q.timer.Stop()
	case q.timer == nil:
		q.timer = time.AfterFunc(time.Until(q.delays[0].due), q.addDue)
	default:
		q.timer.Reset(time.Until(q.delays[0].due))
	}
}

type delay[K comparable] struct {
	entry    *entry[K]
	due      time.Time
	order    uint64 // decides between equal times, which virtual time makes common
	index    int    // in the heap
	priority Priority
}

// delayHeap is a [heap.Interface] with the earliest delay first.
type delayHeap[K comparable] []*delay[K]

func (h *delayHeap[K]) Len() int { return len(*h) }

func (h *delayHeap[K]) Less(i, j int) bool {
	a, b := (*h)[i], (*h)[j]
	if c := a.due.Compare(b.due); c != 0 {
		return c < 0
	}
	return a.order < b.order
}

func (h *delayHeap[K]) Swap(i, j int) {
	s := *h
	s[i], s[j] = s[j], s[i]
	s[i].index, s[j].index = i, j
}

func (h *delayHeap[K]) Push(x any) {
	d := x.(*delay[K])
	d.index = len(*h)
	*h = append(*h, d)
}

func (h *delayHeap[K]) Pop() any {
	last := len(*h) - 1
	d := (*h)[last]
	(*h)[last] = nil
	*h = (*h)[:last]
	if cap(*h) > minShrink && last < cap(*h)/4 {
		*h = slices.Clone(*h) // gives back the memory of a burst
	}
	return d
}
