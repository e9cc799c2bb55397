// Package events sends Kubernetes Events in the background.
//
// client-go's recorders cannot be flushed, fold repeats only up to 4,096 Events, have no
// overall limit, and one of them drops a Warning when an object has had too many Normal Events.
package events

import (
	"context"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/time/rate"

	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/clip"
	"github.com/evenkeel-dev/evenkeel/internal/idle"
	"github.com/evenkeel-dev/evenkeel/queue"
)

const (
	senders = 4
	// overallRate and overallBurst limit the requests a second for all objects together.
	overallRate, overallBurst = 50, 2000
	// outagePause is how long a sender rests after the server has failed it.
	outagePause = time.Second
	// maxRefusals bounds the failures of one Event while others are stored.
	maxRefusals = 8
	// maxWait bounds the wait through an outage. By default, the server would have deleted the Event by then.
	maxWait    = time.Hour
	maxReason  = 128
	maxMessage = 1024
)

// Recorder queues Events and sends them. First writes go before those that only raise a count.
type Recorder struct {
	client  *api.Events
	log     logr.Logger
	queue   *queue.Queue[*series]
	overall *rate.Limiter

	mu       sync.Mutex
	ledger   *ledger
	hurry    chan struct{} // closed and replaced to end the senders' waits
	stored   int           // counts the writes that have succeeded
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
		client:  core,
		log:     log,
		overall: rate.NewLimiter(overallRate, overallBurst),
		ledger:  newLedger(),
		hurry:   make(chan struct{}),
		queue: queue.New(queue.Options[*series]{
			Group:   func(s *series) string { return s.ticket.group },
			Backoff: queue.Backoff{Base: 500 * time.Millisecond, Max: 30 * time.Second},
		}),
	}, nil
}

// Record queues e. It never waits for the server.
func (r *Recorder) Record(e Event) {
	e.Reason, e.Message = clip.Text(e.Reason, maxReason), clip.Text(e.Message, maxMessage)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.flushed != nil {
		return
	}
	if s, err := r.ledger.record(e, time.Now()); err != nil {
		r.drop(e, err)
	} else if s != nil {
		r.schedule(s, s.wait)
	}
}

func (r *Recorder) schedule(s *series, wait time.Duration) {
	if r.flushed != nil {
		wait = 0
	}
	r.queue.Schedule(s, wait, s.priority)
}

// Start starts sending. stop returns when no goroutine is left.
func (r *Recorder) Start(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	for range senders {
		running.Go(func() {
			for ctx.Err() == nil {
				s, shutdown := r.queue.Get()
				if shutdown {
					return
				}
				r.awaitTurn(ctx, s)
				rest := r.deliver(ctx, s)
				if r.queue.Done(s); rest != nil {
					idle.Await(ctx, outagePause, rest)
				}
			}
		})
	}
	return func() {
		cancel()
		r.queue.ShutDown()
		running.Wait()
	}
}

// Flush sends what is left, within the overall limit and for at most the given time. Later Events are dropped.
func (r *Recorder) Flush(within time.Duration) {
	limit := time.NewTimer(within)
	defer limit.Stop()
	select {
	case <-r.flush():
	case <-limit.C:
		r.mu.Lock()
		defer r.mu.Unlock()
		r.log.Info("Dropped the Events for which the stop left no time", "unsent", len(r.ledger.unsent))
	}
}

// Discard drops the unsent Events, for a replica that has lost leadership and may no longer send them.
func (r *Recorder) Discard() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.ledger.unsent {
		r.queue.Forget(s)
		r.queue.Cancel(s)
		r.ledger.release(s)
	}
}

// SendNow sends the unsent Events with no regard to any limit, and reports whether there are any. It is for tests.
func (r *Recorder) SendNow() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.ledger.unsent {
		s.urgent = true
	}
	r.endDelays()
	return len(r.ledger.unsent) > 0
}

func (r *Recorder) flush() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.flushed = make(chan struct{})
	if len(r.ledger.unsent) == 0 {
		close(r.flushed)
	}
	r.endDelays()
	return r.flushed
}

func (r *Recorder) endDelays() {
	for _, s := range r.ledger.unsent {
		r.schedule(s, 0)
	}
	close(r.hurry)
	r.hurry = make(chan struct{})
}

func (r *Recorder) isUnsent(s *series) bool { return r.ledger.unsent[s.key] == s }

// awaitTurn waits until the overall limit allows a request for s.
func (r *Recorder) awaitTurn(ctx context.Context, s *series) {
	r.mu.Lock()
	exempt, hurry := s.urgent || !r.isUnsent(s), r.hurry
	r.mu.Unlock()
	if exempt {
		return
	}
	if wait := r.overall.Reserve().Delay(); wait > 0 {
		idle.Await(ctx, wait, hurry)
	}
}

// deliver writes s once. If the sender should rest, it returns the channel that ends the rest early.
func (r *Recorder) deliver(ctx context.Context, s *series) (rest <-chan struct{}) {
	r.mu.Lock()
	snapshot, unsent, hurry := *s, r.isUnsent(s), r.hurry
	r.mu.Unlock()
	if !unsent || ctx.Err() != nil {
		return nil
	}

	earlier, err := r.send(ctx, snapshot)

	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case !r.isUnsent(s): // Discarded meanwhile.
	case api.IsServerDown(err) && r.flushed == nil:
		if s.noteFailure(r.stored); s.refusals <= maxRefusals && time.Since(s.last) < maxWait {
			r.queue.AddRateLimited(s)
		} else {
			r.finish(s, err)
		}
		return hurry
	case err != nil:
		r.finish(s, err)
	case earlier > 0:
		s.count, s.sent, s.mayExist = s.count+earlier, earlier, false
		r.schedule(s, 0)
	default:
		r.stored++
		s.sent, s.mayExist = snapshot.count, false
		r.finish(s, nil)
	}
	return nil
}

func (r *Recorder) finish(s *series, err error) {
	r.queue.Forget(s)
	if err != nil {
		r.drop(s.Event, err)
	}
	if next := r.ledger.finish(s, err == nil, time.Now()); next != nil {
		r.schedule(next, next.wait)
	} else if r.flushed != nil && len(r.ledger.unsent) == 0 {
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
