package loop

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/queue"
)

// Loop is one run of a controller, from Start to Done.
type Loop struct {
	Config
	host Host
	log  logr.Logger

	queue    *queue.Queue[object.Key]
	unlisten func()
	// work ends the reconcilers' contexts, and saving ends the loop's own writes.
	work, saving context.Context
	done         chan struct{}

	// mu is taken under a Store's lock, so nothing that holds it may call a Store.
	mu         sync.Mutex
	objects    map[object.Key]*state
	workers    int
	stopping   bool
	recoveries int
}

// state is what the loop knows of one key.
type state struct {
	history
	subscriber *cache.Subscriber
	cause      Cause
	timer      string
	// gone holds the last versions of deleted objects, for OnGone.
	gone []*cache.Entry
	// specChanged starts the backoff and the polling afresh.
	specChanged bool
	running     *running
}

// history belongs to one object, and is not passed on to a namesake.
type history struct {
	uid                           types.UID
	failures, conflicts, selfWoke int
	waitingSince                  time.Time
	requestFailed, hadChildren    bool
}

// running is what a pass has heard so far.
type running struct {
	since      time.Time
	recoveries int
	// loopWrites is set once the reconciler has returned.
	loopWrites bool
	// ownChange: the reconciler changed something that it had read.
	ownChange bool
	// statusChanged: someone else changed the object's status, and nothing more.
	statusChanged bool
}

// Start gives every object a pass, and then follows changes. The cache must be
// synced. Passes run under work, and what follows each of them under saving.
// publish gets the Loop before the first pass, so that no Enqueue falls between.
func Start(work, saving context.Context, config Config, host Host, publish func(*Loop)) {
	l := &Loop{
		Config: config, host: host, work: work, saving: saving,
		log:     host.Log.WithValues("controller", config.Name, "kind", config.For.Resource.GVK.Kind),
		queue:   queue.New(queue.Options[object.Key]{Group: func(key object.Key) string { return key.Namespace }}),
		objects: map[object.Key]*state{},
		done:    make(chan struct{}),
	}
	l.unlisten = l.For.Store.Listen(func(e *cache.Entry) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.wake(e.Key(), Cause{What: "start"}, queue.Low)
	}, l.objectChanged)
	publish(l)
	for range l.Workers {
		l.addWorker()
	}
}

// Stop lets no further pass begin.
func (l *Loop) Stop() {
	l.mu.Lock()
	l.stopping = true
	l.mu.Unlock()
	l.unlisten()
	l.queue.ShutDown()
}

// Done is closed when Stop has been called and every pass has returned.
func (l *Loop) Done() <-chan struct{} { return l.done }

// Running is a pass that has not returned.
type Running struct {
	Key   object.Key
	Since time.Time
	// HungAt is when it counts, or counted, as hung.
	HungAt time.Time
}

// Running returns the passes under way, oldest first.
func (l *Loop) Running() []Running {
	l.mu.Lock()
	defer l.mu.Unlock()
	var passes []Running
	for key, s := range l.objects {
		if s.running != nil {
			passes = append(passes, Running{key, s.running.since, s.running.since.Add(l.Timeout + hungAfter)})
		}
	}
	slices.SortFunc(passes, func(a, b Running) int { return a.Since.Compare(b.Since) })
	return passes
}

// Stats returns the counts of the queue.
func (l *Loop) Stats() queue.Stats { return l.queue.Stats() }

func (l *Loop) addWorker() {
	l.mu.Lock()
	l.workers++
	l.mu.Unlock()
	go func() {
		defer l.workerEnded()
		for {
			key, shutdown := l.queue.Get()
			if shutdown {
				return
			}
			replaced := l.process(key)
			l.queue.Done(key)
			if l.host.Rested != nil {
				l.host.Rested()
			}
			if replaced {
				return
			}
		}
	}()
}

func (l *Loop) workerEnded() {
	l.mu.Lock()
	l.workers--
	if l.workers > 0 {
		l.mu.Unlock()
		return
	}
	objects := l.objects
	l.objects = map[object.Key]*state{}
	l.mu.Unlock()
	for _, s := range objects {
		s.subscriber.Close()
	}
	close(l.done)
}
