package loop

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/children"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/status"
	"github.com/evenkeel-dev/evenkeel/queue"
)

// Loop is one run of a controller.
type Loop struct {
	Config
	host Host
	log  logr.Logger

	queue   *queue.Queue[object.Key]
	common  *Common
	workers sync.WaitGroup
	ended   atomic.Bool
	// needsSweep is set once an object is known to hold a finalizer for children.
	needsSweep atomic.Bool
	// urgent counts the states that are.
	urgent atomic.Int32

	// mu is taken under a Store's lock, so nothing that holds it may call a Store.
	mu         sync.Mutex
	objects    map[object.Key]*state
	listening  bool
	recoveries int
	// unseen are the objects found at the start that have not had a pass.
	unseen  map[object.Key]bool
	settled func()
	inbox   inbox
}

// state is what the loop knows of one key.
type state struct {
	history
	subscriber *cache.Subscriber
	cause      Cause
	timer      string
	waited     time.Duration
	// gone holds the last versions of deleted objects, for OnGone.
	gone []*cache.Entry
	// specChanged starts the backoff and the polling afresh.
	specChanged bool
	// stray is set when a sweep has found the object outside the kind's scope.
	stray bool
	// urgent is set while a fresh change waits for its pass.
	urgent bool
	// departed are children that have gone, or else lost a label.
	departed map[children.Lost]bool
	running  *running
}

// history belongs to one object, and is not passed on to a namesake.
type history struct {
	uid                           types.UID
	failures, conflicts, selfWoke int
	waitingSince                  time.Time
	requestFailed, hadChildren    bool
	previous                      *cache.Entry
	memo
}

// memo is the part of a history that only passes use. Each works on a copy.
type memo struct {
	// witnessDropped is set if the server or the cache does not keep the witness of orphaning.
	witnessDropped bool
	// pruneExplained is set once the log says that waiting holds back Prune.
	pruneExplained bool
	// labelFailures is for rebalance.AddLabel.
	labelFailures uint32
	status        status.Memory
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
	// reportsFailure is set while the pass saves a failure in its object's status.
	reportsFailure bool
	// siblingFailed: another object that it read has had its failure saved.
	siblingFailed bool
}

// New returns a Loop that is ready to Run.
func New(config Config, host Host) *Loop {
	l := &Loop{
		Config: config, host: host, common: host.Common,
		log:     host.Log.WithValues("controller", config.Name, "kind", config.For.Resource.GVK.Kind),
		objects: map[object.Key]*state{},
		unseen:  map[object.Key]bool{},
	}
	l.queue = queue.New(queue.Options[object.Key]{Group: func(key object.Key) string { return key.Namespace }, Waited: l.waited})
	return l
}

// Run waits for the channels in after, gives every object a pass, closes
// settled, and follows changes until Halt ends. It returns when every pass has.
func (l *Loop) Run(after []<-chan struct{}, settled chan<- struct{}) {
	defer l.ended.Store(true)
	l.settled = sync.OnceFunc(func() { close(settled) })
	defer l.settled() // Those who wait for a controller that is removed go on.
	for _, ready := range after {
		select {
		case <-ready:
		case <-l.host.Halt.Done():
			return
		}
	}
	l.setListening(true)
	// What has changed since its last pass goes ahead of what has probably converged.
	var rest []object.Key
	unlisten := l.For.Source.Store.ListenTo(l.host.Shard.Has, func(e *cache.Entry) {
		if e.Terminating() || object.Unobserved(e.Object) {
			l.found(e.Key())
		} else {
			rest = append(rest, e.Key())
		}
	}, l.objectChanged)
	for _, key := range rest {
		l.found(key)
	}
	l.seen(object.Key{})
	for range l.Workers {
		l.addWorker()
	}
	if l.For.Source.Options.Leavable() && !l.EveryReplica {
		l.workers.Go(l.sweep)
	}

	<-l.host.Halt.Done()
	l.setListening(false)
	unlisten()
	l.queue.ShutDown()
	l.workers.Wait()

	l.mu.Lock()
	objects := l.objects
	l.objects = map[object.Key]*state{}
	l.mu.Unlock()
	for _, s := range objects {
		s.subscriber.Close()
	}
}

func (l *Loop) setListening(listening bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.listening = listening
}

func (l *Loop) found(key object.Key) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unseen[key] = true
	l.wake(key, Cause{What: Start}, queue.Low)
}

// seen notes that key has had its first pass, or hangs in it.
func (l *Loop) seen(key object.Key) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if delete(l.unseen, key); len(l.unseen) == 0 {
		l.unseen = nil
		l.settled()
	}
}

func (l *Loop) waited(key object.Key, d time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if s := l.objects[key]; s != nil {
		s.waited = d
	}
}

// Started reports whether the loop is giving passes.
func (l *Loop) Started() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.listening
}

// Has reports whether key is this loop's.
func (l *Loop) Has(key object.Key) bool { return l.host.Shard.Has(key) }

// Ended reports whether Run has returned.
func (l *Loop) Ended() bool { return l.ended.Load() }

// Due returns when the key's timer fires, if it has one.
func (l *Loop) Due(key object.Key) (time.Time, bool) { return l.queue.Due(key) }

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
