package loop

import (
	"context"
	"maps"
	"time"

	"github.com/go-logr/logr"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/finalizer"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/children"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
	"github.com/evenkeel-dev/evenkeel/internal/rebalance"
	"github.com/evenkeel-dev/evenkeel/internal/status"
)

// passRun is one worker's turn with one key, from the read of its object to the timer
// for the next pass.
type passRun struct {
	loop       *Loop
	key        object.Key
	log        logr.Logger
	cause      Cause
	waited     time.Duration
	observers  []func(Record)
	subscriber *cache.Subscriber
	runner     *runner
	freeSlot   func()
	standby    bool
	term       func() error
	// Loop.mu guards what these two point to.
	state   *keyState
	running *passState

	// prepare sets these.
	pass   *pass.Pass
	memory passMemory
	owner  *children.Owner
	status *status.Update

	// copy is the object that the user's code was given, if it was called.
	copy object.Object
	// ignored is set if there turned out to be nothing to do.
	ignored bool
	// outOfScope is set for an object outside the kind's scope, which can only get cleanup.
	outOfScope bool
	// replaced is set once another worker has taken this one's place, at the pass's deadline.
	replaced bool
	readErr  error
}

// read returns the key's object, or nil. With an error, that is what the cache has.
func (r *passRun) read() (*cache.Entry, error) {
	l, s, in := r.loop, r.loop.For.Source, cache.Interest{Subscriber: r.subscriber, Mode: cache.Self}
	if current := s.Cached(r.key, in); current != nil {
		l.locked(func() { r.state.outOfScope = false })
		return current, nil
	}
	ctx, cancel := context.WithTimeout(l.host.Saving, requestTimeout)
	defer cancel()
	current, err := s.Current(ctx, r.key, in)
	l.locked(func() {
		r.outOfScope = r.state.outOfScope && current == nil
		r.state.outOfScope = r.outOfScope
	})
	if r.outOfScope && err == nil {
		current, err = s.Fetch(ctx, r.key) // If this fails, the next sweep finds it again.
		r.outOfScope = current != nil && s.Peek(r.key) == nil
	}
	r.readErr = err
	return current, err
}

// prepare makes the pass over current.
func (r *passRun) prepare(current *cache.Entry) {
	l, s := r.loop, r.state
	l.mu.Lock()
	defer l.mu.Unlock()
	if uid := current.Object.GetUID(); s.uid != uid {
		s.history = history{uid: uid}
	}
	if s.specChanged {
		s.failures, s.waitingSince, s.specChanged = 0, time.Time{}, false
	}
	if r.memory = s.passMemory; s.failures == 0 {
		r.memory.status.FailingSince = r.running.since
	}
	r.memory.status.Conflicts = s.conflicts
	r.pass, r.owner = r.newPass(current, s.failures+1)
	r.pass.Subscriber, r.pass.Previous, r.owner.HadChildren = r.subscriber, s.previous, s.hadChildren
	r.status = l.shared.reporter.Update(r.pass, &r.memory.status, statusHost{r})
	r.pass.Owner = liveOwner{r.owner, r.status, l}
}

func (r *passRun) newPass(found *cache.Entry, attempt int) (*pass.Pass, *children.Owner) {
	l := r.loop
	p := &pass.Pass{
		Controller: l.Name, FieldManager: l.FieldManager, Inherit: l.Inherit, Found: found, Client: l.For.Cluster.Client, Attempt: attempt,
		Events: l.host.Events, Budget: l.shared.budget, Shard: l.host.Shard, Standby: r.standby, Term: r.term, Tracing: len(r.observers) > 0,
	}
	if l.Finalizer != nil {
		p.Retired = l.Finalizer.Retired
	}
	return p, &children.Owner{Kind: l.For, Pass: p, Finalizers: l.shared.finalizers}
}

// run is the pass: a cleanup, or Reconcile, or nothing.
func (r *passRun) run() error {
	l, found := r.loop, r.pass.Found
	claimed, err := l.claims(found)
	if claimed = claimed && !r.outOfScope; err == nil && found.Terminating() {
		err = r.request(func(ctx context.Context) (err error) {
			r.pass.Orphaning, err = r.owner.Orphaning(ctx)
			return err
		})
	}
	switch {
	case err != nil:
		return err
	case found.Err != nil && (claimed || l.mustFinalize(found.Object, false)):
		pass.Event(r.pass.ForLoop(l.host.Saving), "Warning", "Undecodable", found.Err.Error())
		return errors.Permanent(found.Err)
	case l.mustFinalize(found.Object, claimed) && !r.standby:
		err := r.finalize(claimed)
		if err == nil && l.ReconcileDeleting {
			l.Enqueue(r.key) // The loop's own write wakes no one.
		}
		return err
	case !claimed, found.Terminating() && !l.ReconcileDeleting:
		err := r.addWitness() // Its children go with it all the same.
		if r.ignored = err == nil; r.startsOver(err) {
			return nil
		}
		return err
	}
	if err := r.writeBeforeReconcile(); r.startsOver(err) {
		return nil
	} else if err != nil {
		return r.status.Save(nil, err)
	}
	return r.status.Save(r.call(true, func(ctx context.Context, obj object.Object) error { return r.callAndPrune(ctx, obj, l.Reconcile) }))
}

// startsOver reports whether a write failed because the object has changed, and then queues it again.
func (r *passRun) startsOver(err error) bool {
	if !errors.Is(err, pass.ErrChanged) {
		return false
	}
	r.ignored = true
	r.loop.Enqueue(r.key) // A predicate may have dropped that change.
	return true
}

// writeBeforeReconcile makes the loop's own writes that have to come first.
func (r *passRun) writeBeforeReconcile() error {
	if f := r.loop.Finalizer; f == nil || f.Next(r.pass.Found.Object) != finalizer.StepAdd {
		r.addLabels()
	} else if err := r.request(r.addFinalizer); err != nil {
		return err
	}
	if err := r.addWitness(); err != nil {
		return err
	}
	var lost map[children.Lost]bool
	r.loop.locked(func() { lost = maps.Clone(r.state.lostChildren) })
	for child := range lost {
		if err := r.request(func(ctx context.Context) error { return r.owner.Recover(ctx, child) }); err != nil {
			return err
		}
		r.loop.locked(func() { delete(r.state.lostChildren, child) })
	}
	return nil
}

func (r *passRun) addLabels() {
	l := r.loop
	if l.For.Source.LabelsDue(r.pass, r.pass.Found) == nil {
		return
	}
	err := r.request(func(ctx context.Context) error {
		return rebalance.AddLabel(ctx, l.For, r.pass, &r.memory.labelFailures)
	})
	if err != nil && !l.shared.labelRefused.Swap(true) {
		r.log.Error(err, "Cannot label an object with its shard; every replica's watch carries those that lack the label")
	}
}

func (r *passRun) addWitness() error {
	if r.standby || r.memory.witnessDropped || !r.owner.Finalizers.NeedsWitness(r.pass.Found) {
		return nil
	}
	return r.request(func(ctx context.Context) error {
		worked, err := r.owner.AddWitness(ctx)
		r.memory.witnessDropped = !worked
		return err
	})
}

// requestTimeout bounds each of the loop's own requests.
const requestTimeout = 30 * time.Second

// loopContext is for the loop's own requests, which outlive the pass's deadline.
func (r *passRun) loopContext() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(logr.NewContext(r.loop.host.Saving, r.log), requestTimeout)
	return r.pass.ForLoop(ctx), cancel
}

func (r *passRun) request(send func(context.Context) error) error {
	ctx, cancel := r.loopContext()
	defer cancel()
	return send(ctx)
}
