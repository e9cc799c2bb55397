package queue

import (
	"container/list"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// Priority decides which ready keys go first.
type Priority int8

const (
	// Low is for work that can wait, such as an initial list or a resync.
	Low Priority = -1
	// Normal is for fresh changes. Methods that take no priority use it.
	Normal Priority = 0
)

// lowShare is n where every nth Get takes a Low key, if one is waiting.
const lowShare = 10

// Options configures a [Queue]. The zero value works.
type Options[K comparable] struct {
	// Group names a key's group, such as its namespace. If it is nil, all keys are
	// in one. It is called, with no lock held, each time that a key is added.
	Group func(K) string

	// Backoff gives the delays of [Queue.AddRateLimited].
	Backoff Backoff

	// RetryQPS, if positive, limits [Queue.AddRateLimited] to that many retries a
	// second over all keys, after a burst of ten seconds' worth. client-go's
	// default is 10. Other adds are never held up.
	RetryQPS float64

	// Waited, if set, is told how long each key was ready. [Queue.Get] calls it on
	// the worker's goroutine before it returns, with the queue unlocked.
	Waited func(K, time.Duration)
}

// Stats counts a queue's keys at one moment.
type Stats struct {
	// Ready keys wait for a worker.
	Ready int
	// InProgress keys are held by a worker.
	InProgress int
	// Delayed keys have a pending delay. They may also be ready or in progress.
	Delayed int
}

// Queue is a work queue. Make one with [New]. It is safe for concurrent use.
type Queue[K comparable] struct {
	opts Options[K]

	mu           sync.Mutex
	keys         table[K, *entry[K]]
	normal, low  lane[K]
	lowSkipped   int // turns in a row that went to Normal keys while Low ones waited
	inProgress   int
	shuttingDown bool
	draining     bool
	hasWork      sync.Cond
	drained      sync.Cond
	delays       delayHeap[K]
	delaysSet    uint64
	timer        *time.Timer
	retries      *rate.Limiter
}

// entry is all that the queue knows about a key. The key is ready when it is
// dirty and not in progress.
type entry[K comparable] struct {
	key        K
	groupName  string
	dirty      bool // added since a worker last took it
	inProgress bool
	priority   Priority // while dirty
	failures   int
	delay      *delay[K]

	// While ready:
	group   *group
	element *list.Element // in the group
	since   time.Time
}

// New returns an empty queue.
func New[K comparable](opts Options[K]) *Queue[K] {
	q := &Queue[K]{opts: opts, retries: retryLimiter(opts.RetryQPS)}
	q.hasWork.L, q.drained.L = &q.mu, &q.mu
	return q
}

// Add asks for key to be worked on, at [Normal] priority. It leaves a pending
// delay in place.
func (q *Queue[K]) Add(key K) { q.AddWithPriority(key, Normal) }

// AddWithPriority is [Queue.Add] with a priority. A key that is added more than
// once before a worker takes it has the highest of the priorities.
func (q *Queue[K]) AddWithPriority(key K, p Priority) {
	group := q.groupOf(key)
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.shuttingDown {
		q.add(q.entryFor(key, group), p)
	}
}

// Get waits for a ready key and returns it. The caller must then call
// [Queue.Done]. After a shutdown Get still hands out the keys that are ready,
// and reports the shutdown once there are none.
func (q *Queue[K]) Get() (key K, shutdown bool) {
	q.mu.Lock()
	for q.ready() == 0 {
		if q.shuttingDown {
			q.mu.Unlock()
			return key, true
		}
		q.hasWork.Wait()
	}
	e := q.nextLane().pop()
	e.dirty, e.inProgress = false, true
	q.inProgress++
	key, since := e.key, e.since
	q.mu.Unlock()

	if q.opts.Waited != nil {
		q.opts.Waited(key, time.Since(since))
	}
	return key, false
}

// Done ends the work on key, which becomes ready if it was added meanwhile. It
// does nothing for a key that is not in progress.
func (q *Queue[K]) Done(key K) {
	q.mu.Lock()
	defer q.mu.Unlock()
	e := q.keys.items[key]
	if e == nil || !e.inProgress {
		return
	}
	e.inProgress = false
	q.inProgress--
	if e.dirty {
		q.makeReady(e)
	} else {
		q.dropIfIdle(e)
	}
	if q.draining && q.inProgress == 0 {
		q.drained.Broadcast()
	}
}

// Len returns the number of ready keys.
func (q *Queue[K]) Len() int { return q.Stats().Ready }

// Stats returns counts that were all true at the same moment.
func (q *Queue[K]) Stats() Stats {
	q.mu.Lock()
	defer q.mu.Unlock()
	return Stats{Ready: q.ready(), InProgress: q.inProgress, Delayed: len(q.delays)}
}

// ShutDown drops all delays and makes the queue ignore further adds. It also
// ends the wait of any [Queue.ShutDownWithDrain].
func (q *Queue[K]) ShutDown() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.shutDown()
	q.draining = false
	q.drained.Broadcast()
}

// ShutDownWithDrain shuts the queue down and waits until no key is in progress.
// As in client-go, it does not wait for keys that are merely ready.
func (q *Queue[K]) ShutDownWithDrain() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.shutDown()
	q.draining = true
	for q.draining && q.inProgress > 0 {
		q.drained.Wait()
	}
}

// ShuttingDown reports whether the queue has been shut down.
func (q *Queue[K]) ShuttingDown() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.shuttingDown
}

// The methods below need q.mu.

func (q *Queue[K]) shutDown() {
	q.shuttingDown = true
	for len(q.delays) > 0 {
		e := q.delays[len(q.delays)-1].entry
		q.clearDelay(e)
		q.dropIfIdle(e)
	}
	q.hasWork.Broadcast()
}

func (q *Queue[K]) ready() int { return q.normal.len + q.low.len }

// groupOf calls the user's function, so q.mu must not be held.
func (q *Queue[K]) groupOf(key K) string {
	if q.opts.Group == nil {
		return ""
	}
	return q.opts.Group(key)
}

// entryFor returns the key's entry, which it makes if there is none.
func (q *Queue[K]) entryFor(key K, groupName string) *entry[K] {
	e := q.keys.items[key]
	if e == nil {
		e = &entry[K]{key: key}
		q.keys.set(key, e)
	}
	e.groupName = groupName
	return e
}

func (q *Queue[K]) add(e *entry[K], p Priority) {
	switch {
	case !e.dirty:
		e.dirty, e.priority = true, p
		if !e.inProgress {
			q.makeReady(e)
		}
	case e.priority < Normal && p >= Normal:
		e.priority = p
		if !e.inProgress {
			q.low.remove(e)
			q.push(e)
		}
	}
}

func (q *Queue[K]) makeReady(e *entry[K]) {
	e.since = time.Now()
	q.push(e)
	q.hasWork.Signal()
}

func (q *Queue[K]) push(e *entry[K]) {
	if e.priority < Normal {
		q.low.push(e, e.groupName)
	} else {
		q.normal.push(e, e.groupName)
	}
}

// nextLane chooses the lane for one Get. At least one key must be ready.
func (q *Queue[K]) nextLane() *lane[K] {
	switch {
	case q.low.len == 0:
		q.lowSkipped = 0
		return &q.normal
	case q.normal.len == 0 || q.lowSkipped == lowShare-1:
		q.lowSkipped = 0
		return &q.low
	default:
		q.lowSkipped++
		return &q.normal
	}
}

func (q *Queue[K]) dropIfIdle(e *entry[K]) {
	if !e.dirty && !e.inProgress && e.delay == nil && e.failures == 0 {
		q.keys.delete(e.key)
	}
}
