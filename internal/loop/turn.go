package loop

import (
	"context"
	"fmt"
	"maps"
	"sync/atomic"
	"time"

	"github.com/evenkeel-dev/evenkeel/internal/intent"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/finalizer"
	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/kind"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

// passRun is one worker's hold on one key.
type passRun struct {
	*Loop
	key        object.Key
	log        logr.Logger
	cause      Cause
	waited     time.Duration
	state      *state
	running    *running
	subscriber *cache.Subscriber
	observers  []func(Record)
	pass       *pass.Pass
	memo       memo
	// base replaces the pass's object in comparisons, once the reconciler has saved status.
	base atomic.Pointer[cache.Entry]
	// stored are the conditions of storedOf, and shown those of the pass's copy at first.
	storedOf      *cache.Entry
	stored, shown []metav1.Condition
	tidied        *tidied
	removals      *intent.Removals
	// trialDue is set if the next pass has to show who keeps a condition.
	trialDue bool
	left     object.Object

	// ignored is set if there turned out to be nothing to do.
	ignored bool
	// stray is set for an object outside the kind's scope, which can only get cleanup.
	stray      bool
	standby    bool
	finalizing bool
	term       func() error
	replaced   bool
	freeSlot   func()
	runner     *runner
	readFailed bool

	ownerConfirmed atomic.Bool
}

// run is the pass.
func (t *passRun) run() error {
	found := t.pass.Object
	claimed, err := t.claims(found)
	if err != nil {
		return err
	}
	claimed = claimed && !t.stray
	if err := t.noteOrphaning(); err != nil {
		return err
	}
	switch {
	case found.Err != nil && (claimed || t.mustFinalize(found.Object, false)):
		pass.Event(t.pass.ForLoop(t.host.Saving), "Warning", "Undecodable", found.Err.Error())
		return errors.Permanent(found.Err)
	case t.mustFinalize(found.Object, claimed) && !t.pass.Standby:
		err := t.finalize(claimed)
		if err == nil && t.ReconcileDeleting {
			t.Enqueue(t.key) // The loop's own write wakes no one.
		}
		return err
	case !claimed, found.Terminating() && !t.ReconcileDeleting:
		err := t.addWitness() // Its children go with it all the same.
		if t.ignored = err == nil || errors.Is(err, errMoved); t.ignored {
			return nil
		}
		return err
	}
	if err := t.prepareObject(); errors.Is(err, errMoved) {
		t.ignored = true
		t.Enqueue(t.key) // A filter may have passed over that change.
		return nil
	} else if err != nil {
		return t.saveStatus(nil, err)
	}
	return t.saveStatus(t.call(true, t.reconcileAndPrune))
}

func (t *passRun) noteOrphaning() (err error) {
	if t.pass.Object.Terminating() {
		ctx, cancel := t.loopContext()
		defer cancel()
		t.pass.Orphaning, err = t.For.Orphaning(ctx, t.pass.Object)
	}
	return err
}

// prepareObject makes the loop's own writes that come before Reconcile.
func (t *passRun) prepareObject() error {
	if t.Finalizer == nil || t.Finalizer.Next(t.pass.Object.Object) != finalizer.StepAdd {
		t.addShardLabel()
	} else if err := t.addFinalizer(); err != nil {
		return err
	}
	if err := t.addWitness(); err != nil {
		return err
	}
	return t.relabelChildren()
}

// relabelChildren looks after the children that have dropped out of a cache with
// a label selector. To the watch, that looks like their deletion.
func (t *passRun) relabelChildren() error {
	t.mu.Lock()
	departed := maps.Clone(t.state.departed)
	t.mu.Unlock()
	for child := range departed {
		if k := t.For.Of(child.store); k != nil && (k.Options.Labels != nil || k.Split()) && !t.pass.Standby {
			ctx, cancel := t.loopContext()
			err := k.Relabel(ctx, t.pass, child.key)
			if cancel(); !errors.Is(err, kind.ErrUnavailable) && api.IsServerDown(err) || errors.Classify(err).Conflict {
				return err
			} else if err != nil { // A refusal would keep the object from every further pass.
				t.log.Error(err, "Cannot restore the labels of a child, which Owned and Prune now miss")
			}
		}
		t.mu.Lock()
		delete(t.state.departed, child)
		t.mu.Unlock()
	}
	return nil
}

func (t *passRun) reconcileAndPrune(ctx context.Context, obj object.Object) error {
	return t.callAndPrune(ctx, obj, t.Reconcile)
}

// callAndPrune calls Reconcile or a cleanup and, if that returns nil, deletes what Prune asked for.
func (t *passRun) callAndPrune(ctx context.Context, obj object.Object, f func(context.Context, object.Object) error) error {
	restore := kind.HideOwnerLabel(obj)
	err := f(ctx, obj)
	restore()
	err = t.checkUnsaved(ctx, obj, err)
	switch v := errors.Classify(err); {
	case t.pass.Standby:
	case err == nil:
		t.memo.pruneExplained = false
		return t.pass.Prune(ctx)
	case v.Poll && !v.Failed && !t.memo.pruneExplained:
		t.explainHeldPrune(ctx)
	}
	return err
}

// explainHeldPrune logs if a Prune of a pass that waits has work to do.
func (t *passRun) explainHeldPrune(ctx context.Context) {
	for _, pruner := range t.pass.Pruners() {
		if unwanted, _ := pruner.Unwanted(ctx, t.pass); len(unwanted) > 0 {
			t.memo.pruneExplained = true
			t.log.Info("Not pruning while the pass returns Waiting; to delete old children sooner, call PruneNow after the last Apply or, if none is applied, Delete",
				"childKind", unwanted[0].Object.GetObjectKind().GroupVersionKind().Kind, "child", object.Name(unwanted[0].Key()), "children", len(unwanted))
			return
		}
	}
}

// confirmOwner asks the server, once, before an object that has had children
// gets a new one. Watches are not ordered between kinds, so a child's deletion
// can arrive before that of the owner which caused it.
func (t *passRun) confirmOwner(ctx context.Context) error {
	found := t.pass.Object
	now := t.For.Store.Get(t.key, cache.Interest{})
	if !t.ownerConfirmed.Load() || now == nil && (t.For.Options.Selective() || t.For.Split()) {
		var err error
		if now, err = t.For.Fetch(ctx, t.key); err != nil {
			return err
		}
	}
	if !now.Is(found.Object) || now.Terminating() && !found.Terminating() {
		return t.ownerGone()
	}
	t.ownerConfirmed.Store(true)
	return nil
}

func (t *passRun) ownerGone() error {
	return fmt.Errorf("will not write a child of %s: %w", t.For.Resource.Describe(t.key), pass.ErrOwnerGone)
}
