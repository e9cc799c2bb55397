package loop

import (
	"context"
	"fmt"
	"maps"
	"sync/atomic"
	"time"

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

// turn is one worker's hold on one key.
type turn struct {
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
	// base replaces the pass's object in comparisons, once the reconciler has saved status.
	base atomic.Pointer[cache.Entry]
	// standing are the loop's conditions that the reconciler set, once tidied.
	standing []string
	tidied   bool
	// unmarked are the conditions of marked, which the pass's copy was made from.
	marked   object.Object
	unmarked []metav1.Condition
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
func (t *turn) run() error {
	found := t.pass.Owner
	claimed, err := t.claims(found)
	if err != nil {
		return err
	}
	claimed = claimed && !t.stray
	switch {
	case found.Broken != nil && (claimed || t.mustFinalize(found.Object, false)):
		pass.Event(t.pass.ForLoop(t.host.Saving), "Warning", "Undecodable", found.Broken.Error())
		return errors.Permanent(found.Broken)
	case t.mustFinalize(found.Object, claimed) && !t.pass.Standby:
		err := t.finalize(claimed)
		if err == nil && t.ReconcileDeleting {
			t.Enqueue(t.key) // The loop's own write wakes no one.
		}
		return err
	case !claimed, found.Terminating() && !t.ReconcileDeleting:
		t.ignored = true
		return nil
	case t.Finalizer != nil && t.Finalizer.Next(found.Object) == finalizer.StepAdd:
		if err := t.addFinalizer(); errors.Is(err, errMoved) {
			t.ignored = true
			t.Enqueue(t.key) // A filter may have passed over that change.
			return nil
		} else if err != nil {
			return t.saveStatus(nil, err)
		}
	default:
		t.addShardLabel()
	}
	if err := t.relabelChildren(); err != nil {
		return t.saveStatus(nil, err)
	}
	return t.saveStatus(t.call(true, t.reconcileAndPrune))
}

// relabelChildren looks after the children that have dropped out of a cache with
// a label selector. To the watch, that looks like their deletion.
func (t *turn) relabelChildren() error {
	t.mu.Lock()
	departed := maps.Clone(t.state.departed)
	t.mu.Unlock()
	for child := range departed {
		if k := t.For.Of(child.store); k != nil && (k.Options.Labels != nil || k.Split()) && !t.pass.Standby {
			ctx, cancel := t.loopContext()
			err := k.Relabel(ctx, t.pass, child.key)
			if cancel(); !errors.Is(err, kind.ErrUnavailable) && api.Unavailable(err) || errors.Classify(err).Conflict {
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

func (t *turn) reconcileAndPrune(ctx context.Context, obj object.Object) error {
	err := t.Reconcile(ctx, obj)
	if v := errors.Classify(err); v.Failed || v.Conflict || v.Skip {
		return err
	}
	if t.pass.Standby {
		return err
	}
	if pruneErr := t.pass.Prune(ctx); pruneErr != nil {
		return errors.Join(err, pruneErr)
	}
	return err
}

// confirmOwner asks the server, once, before an object that has had children
// gets a new one. Watches are not ordered between kinds, so a child's deletion
// can arrive before that of the owner which caused it.
func (t *turn) confirmOwner(ctx context.Context) error {
	found := t.pass.Owner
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

func (t *turn) ownerGone() error {
	return fmt.Errorf("will not write a child of %s: %w", t.For.Resource.Describe(t.key), pass.ErrOwnerGone)
}
