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

// Loop runs one controller for one term of leadership, or for one shard while that is held.
type Loop struct {
	Config
	host Host
	log  logr.Logger

	queue   *queue.Queue[object.Key]
	shared  *Shared
	workers sync.WaitGroup
	ended   atomic.Bool
	// needsSweep is set once an object may hold one of the loop's own finalizers.
	needsSweep atomic.Bool
	// urgent counts the keys with a fresh change that waits for a worker.
	urgent atomic.Int32

	// mu is taken under a Store's lock, so nothing that holds it may call a Store.
	mu        sync.Mutex
	objects   map[object.Key]*keyState
	listening bool
	outages   outages
	// initial are the objects found at the start that have not had a pass.
	initial        map[object.Key]bool
	firstRoundDone func()
	inbox          inbox
}

// keyState is what the loop knows of one key.
type keyState struct {
	history
	subscriber *cache.Subscriber
	cause      Cause
	timer      string
	waited     time.Duration
	// gone holds the last versions of deleted objects, for OnGone.
	gone []*cache.Entry
	// specChanged starts the backoff and the polling afresh.
	specChanged bool
	// outOfScope is set when a sweep has found the object outside the kind's scope.
	outOfScope bool
	// urgent is set while a fresh change waits for its pass.
	urgent bool
	// lostChildren are children that have gone, or else lost a label.
	lostChildren map[children.Lost]bool
	running      *passState
}

// history belongs to one object, and is not passed on to a new one of the same name.
type history struct {
	uid                            types.UID
	failures, conflicts, selfWakes int
	waitingSince                   time.Time
	requestFailed, hadChildren     bool
	previous                       *cache.Entry
	// notBefore is when the last pass's Retry-After ends.
	notBefore time.Time
	// recalled is set from recallStalled until the end of the pass that it asks for.
	recalled bool
	// pace is nil unless the last pass was large.
	pace *pace
	passMemory
}

// passMemory is the part of a history that only passes use. Each works on a copy.
type passMemory struct {
	// witnessDropped is set if the server or the cache does not keep the witness of orphaning.
	witnessDropped bool
	// pruneExplained is set once the log says that waiting holds back Prune.
	pruneExplained bool
	// labelFailures is for rebalance.AddLabel.
	labelFailures uint32
	status        status.Memory
}

// passState is what has happened during a pass that decides whether another follows.
type passState struct {
	since time.Time
	// recoveries is the loop's count when the pass began.
	recoveries int
	// loopWrites is set while the user's code is not running, so that any write is the loop's own.
	loopWrites bool
	// ownChange: the reconciler changed something that it had read.
	ownChange bool
	// statusChanged: someone else changed the object's status, and nothing more.
	statusChanged bool
	// reportsFailure is set while the pass saves a failure in its object's status.
	reportsFailure bool
	// siblingFailed: it read another of the controller's objects, in whose status a failure was then saved.
	siblingFailed bool
}

// New returns a Loop that is ready to Run.
func New(config Config, host Host) *Loop {
	l := &Loop{
		Config: config, host: host, shared: host.Shared,
		log:     host.Log.WithValues("controller", config.Name, "kind", config.For.Resource.GVK.Kind),
		objects: map[object.Key]*keyState{},
		initial: map[object.Key]bool{},
	}
	l.queue = queue.New(queue.Options[object.Key]{Group: func(key object.Key) string { return key.Namespace }, Waited: l.waited})
	return l
}

// Run waits for the channels in after, gives every object a pass, closes
// firstRoundDone, and follows changes until Halt ends. It returns when every pass has.
func (l *Loop) Run(after []<-chan struct{}, firstRoundDone chan<- struct{}) {
	defer l.ended.Store(true)
	l.firstRoundDone = sync.OnceFunc(func() { close(firstRoundDone) })
	defer l.firstRoundDone() // Those who wait for a controller that is removed go on.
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
			l.addInitial(e.Key())
		} else {
			rest = append(rest, e.Key())
		}
	}, l.objectChanged)
	for _, key := range rest {
		l.addInitial(key)
	}
	l.initialDone(object.Key{})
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
	l.objects = map[object.Key]*keyState{}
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

func (l *Loop) addInitial(key object.Key) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.initial[key] = true
	l.wake(key, Cause{What: Start}, queue.Low)
}

// initialDone notes that key has had its first pass, or hangs in it.
func (l *Loop) initialDone(key object.Key) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if delete(l.initial, key); len(l.initial) == 0 {
		l.initial = nil
		l.firstRoundDone()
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
