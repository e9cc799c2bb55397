package loop

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/finalizer"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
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
	left       object.Object

	// ignored is set if there turned out to be nothing to do.
	ignored    bool
	replaced   bool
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
	step := finalizer.StepReconcile
	if t.Finalizer != nil {
		step = t.Finalizer.Next(found.Object)
	}
	switch {
	case step == finalizer.StepCleanup, !claimed && t.CleanupUnclaimed && step == finalizer.StepReconcile:
		return t.finalize(claimed)
	case !claimed, found.Terminating() && !t.ReconcileDeleting:
		t.ignored = true
		return nil
	case step == finalizer.StepAdd:
		if err := t.addFinalizer(); errors.Is(err, errMoved) {
			t.ignored = true
			return nil
		} else if err != nil {
			return t.saveStatus(nil, err)
		}
	}
	return t.saveStatus(t.call(true, t.reconcileAndPrune))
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

// finalize runs cleanup and, if it succeeds, lets go of the object. One that is
// not claimed gets no status, which may be another controller's by now.
func (t *turn) finalize(claimed bool) error {
	obj, err := t.call(claimed, t.Finalizer.Cleanup)
	if err == nil {
		var saveErr error
		if claimed && len(t.pass.Owner.Object.GetFinalizers()) > 1 {
			// The object stays for a while, and should not look Ready, or still failing.
			saveErr = t.store(obj, errors.Waiting("Deleting", "cleanup is done; other finalizers remain"))
		}
		if err = t.removeFinalizer(); err == nil {
			return saveErr
		}
	}
	if !claimed {
		return err
	}
	return t.saveStatus(obj, err)
}

// errMoved ends a pass whose object changed before the pass could begin.
var errMoved = errors.New("the object has changed")

func (t *turn) addFinalizer() error {
	name := t.Finalizer.Name
	stored, err := t.editFinalizers(func(current *cache.Entry) ([]string, error) {
		if current.Version() != t.pass.Owner.Version() {
			// It may be deleted by now, or not claimed. The change has queued a pass.
			return nil, errMoved
		}
		return append(slices.Clip(current.Object.GetFinalizers()), name), nil
	})
	if err != nil {
		return err
	}
	if !finalizer.Has(stored.Object, name) {
		return fmt.Errorf("finalizer %s was not stored: an admission webhook may be removing it", name)
	}
	t.pass.Owner = stored
	return nil
}

func (t *turn) removeFinalizer() error {
	_, err := t.editFinalizers(func(current *cache.Entry) ([]string, error) {
		return slices.DeleteFunc(slices.Clone(current.Object.GetFinalizers()), func(f string) bool { return f == t.Finalizer.Name }), nil
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func (t *turn) editFinalizers(edit func(*cache.Entry) ([]string, error)) (*cache.Entry, error) {
	ctx, cancel := t.loopContext()
	defer cancel()
	return t.For.Edit(ctx, t.pass.Owner.Object, false, func(current *cache.Entry) (from, to map[string]any, err error) {
		edited, err := edit(current)
		return finalizerFields(current.Object.GetFinalizers()), finalizerFields(edited), err
	})
}

func finalizerFields(names []string) map[string]any {
	list := make([]any, len(names))
	for i, name := range names {
		list[i] = name
	}
	return map[string]any{"metadata": map[string]any{"finalizers": list}}
}

// confirmOwner asks the server, once, before an object that has had children
// gets a new one. Watches are not ordered between kinds, so a child's deletion
// can arrive before that of the owner which caused it.
func (t *turn) confirmOwner(ctx context.Context) error {
	found := t.pass.Owner
	now := t.For.Store.Get(t.key, cache.Interest{})
	if !t.ownerConfirmed.Load() {
		var err error
		if now, err = t.For.Fetch(ctx, t.key); err != nil {
			return err
		}
	}
	if !now.Is(found.Object) || now.Terminating() && !found.Terminating() {
		return fmt.Errorf("will not write a child of %s: %w", t.For.Resource.Describe(t.key), pass.ErrOwnerGone)
	}
	t.ownerConfirmed.Store(true)
	return nil
}
