// Package events sends Kubernetes Events in the background.
//
// client-go's recorders cannot be flushed, and one of them drops a Warning
// when an object has had too many Normal Events.
package events

import (
	"context"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/clip"
	"github.com/evenkeel-dev/evenkeel/queue"
)

const (
	senders = 4
	// maxUnsent bounds memory while the server is slow. Beyond it Events are dropped.
	maxUnsent = 4096
	// repeatInterval is the least time between two writes of one Event.
	repeatInterval = 5 * time.Second
	maxAttempts    = 8
	maxReason      = 128
	maxMessage     = 1024
)

// Subject is the object that an Event is about.
type Subject struct {
	APIVersion string    `json:"apiVersion"`
	Kind       string    `json:"kind"`
	Namespace  string    `json:"namespace,omitempty"`
	Name       string    `json:"name"`
	UID        types.UID `json:"uid"`
}

// Event is one occurrence to report. Equal Events become one Kubernetes Event with a count.
type Event struct {
	Controller            string
	Subject               Subject
	Type, Reason, Message string
}

// series counts the occurrences of one Event.
type series struct {
	name        string
	count, sent int32
	first, last time.Time
	written     time.Time
}

// Recorder queues Events and sends them.
type Recorder struct {
	client *api.Events
	log    logr.Logger
	queue  *queue.Queue[Event]

	mu       sync.Mutex
	unsent   map[Event]*series
	sent     recent
	stamp    int64 // makes names unique when the clock has not moved
	dropped  int
	loggedAt time.Time
	flushed  chan struct{} // set by a stop, and closed when nothing is unsent
}

// NewRecorder returns a Recorder. It sends nothing until Start.
func NewRecorder(client *api.Client, log logr.Logger) (*Recorder, error) {
	core, err := client.Events()
	if err != nil {
		return nil, err
	}
	return &Recorder{
		client: core,
		log:    log,
		unsent: map[Event]*series{},
		queue: queue.New(queue.Options[Event]{
			Group:   func(e Event) string { return e.Subject.Namespace },
			Backoff: queue.Backoff{Base: 500 * time.Millisecond, Max: 30 * time.Second},
		}),
	}, nil
}

// Record queues e. It never waits for the server.
func (r *Recorder) Record(e Event) {
	e.Reason, e.Message = clip.Text(e.Reason, maxReason), clip.Text(e.Message, maxMessage)
	now := time.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.flushed != nil {
		return
	}
	s := r.unsent[e]
	if s == nil {
		if len(r.unsent) >= maxUnsent {
			r.drop(e, errBacklog)
			return
		}
		if s = r.sent.take(e, now); s == nil {
			r.stamp = max(r.stamp+1, now.UnixNano())
			s = &series{name: eventName(e.Subject.Name, r.stamp), first: now}
		}
		r.unsent[e] = s
		r.schedule(e, s)
	}
	s.count++
	s.last = now
}

func (r *Recorder) schedule(e Event, s *series) {
	if wait := time.Until(s.written.Add(repeatInterval)); wait > 0 && r.flushed == nil {
		r.queue.AddAfter(e, wait)
	} else {
		r.queue.Add(e)
	}
}

// Start starts sending. stop returns when no goroutine is left.
func (r *Recorder) Start(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	for range senders {
		running.Go(func() {
			for ctx.Err() == nil {
				e, shutdown := r.queue.Get()
				if shutdown {
					return
				}
				r.deliver(ctx, e)
				r.queue.Done(e)
			}
		})
	}
	return func() {
		cancel()
		r.queue.ShutDown()
		running.Wait()
	}
}

// Flush sends what is left, for at most the given time. Later Events are dropped.
func (r *Recorder) Flush(within time.Duration) {
	limit := time.NewTimer(within)
	defer limit.Stop()
	select {
	case <-r.flush():
	case <-limit.C:
	}
}

// Discard drops the unsent Events, for a replica that has lost leadership and may no longer send them.
func (r *Recorder) Discard() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for e := range r.unsent {
		r.queue.Forget(e)
	}
	clear(r.unsent)
}

// SendNow sends the delayed Events now, and reports whether any Event is unsent.
func (r *Recorder) SendNow() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for e := range r.unsent {
		r.queue.Schedule(e, 0, queue.Normal)
	}
	return len(r.unsent) > 0
}

func (r *Recorder) flush() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.flushed = make(chan struct{})
	if len(r.unsent) == 0 {
		close(r.flushed)
	}
	for e := range r.unsent {
		r.queue.Add(e)
	}
	return r.flushed
}

func (r *Recorder) deliver(ctx context.Context, e Event) {
	r.mu.Lock()
	s := r.unsent[e]
	if s == nil {
		r.mu.Unlock()
		return
	}
	snapshot := *s
	r.mu.Unlock()

	err := r.send(ctx, e, snapshot)

	r.mu.Lock()
	defer r.mu.Unlock()
	if r.unsent[e] != s { // Discarded meanwhile.
		return
	}
	if api.IsServerDown(err) && r.flushed == nil && r.queue.NumRequeues(e) < maxAttempts {
		r.queue.AddRateLimited(e)
		return
	}
	r.queue.Forget(e)
	s.written = time.Now()
	if err != nil {
		r.drop(e, err)
	} else if s.sent = snapshot.count; s.sent < s.count {
		r.schedule(e, s)
		return
	}
	r.sent.add(e, s)
	delete(r.unsent, e)
	if r.flushed != nil && len(r.unsent) == 0 {
		close(r.flushed)
	}
}

// drop logs lost Events at most once a minute, since a missing permission loses them all.
func (r *Recorder) drop(e Event, err error) {
	r.dropped++
	if time.Since(r.loggedAt) < time.Minute {
		return
	}
	r.log.Error(err, "Dropped an Event", "controller", e.Controller, "kind", e.Subject.Kind,
		"namespace", e.Subject.Namespace, "name", e.Subject.Name, "reason", e.Reason, "droppedSoFar", r.dropped)
	r.loggedAt = time.Now()
}
