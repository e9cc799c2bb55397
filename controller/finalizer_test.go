package controller_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/finalizer"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

func counting(cleanups *atomic.Int32) *finalizer.Finalizer[*Widget] {
	return finalizer.New(finalizerName, func(context.Context, *Widget) error {
		cleanups.Add(1)
		return nil
	})
}

func (r *rig) createHeld(name string) {
	r.t.Helper()
	w := widget.New(name)
	w.Finalizers = []string{"other.example.com/hold"}
	ktest.Create(r.Env, w)
}

func TestPromise4TheFinalizerIsStoredFirstAndRemovedOnlyAfterCleanup(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		var mayGo atomic.Bool
		config := withConditions()
		config.Finalizer = finalizer.New(finalizerName, func(context.Context, *Widget) error {
			if !mayGo.Load() {
				return errors.Permanent(errBoom)
			}
			return nil
		})
		r.start(config, func(ctx context.Context, w *Widget) error {
			stored, err := r.raw().Get(ctx, w.Name, metav1.GetOptions{})
			if err != nil || !finalizer.Has(stored, finalizerName) || w.DeletionTimestamp != nil {
				t.Errorf("Reconcile was called for %v (%v)", stored, err)
			}
			return nil
		})
		r.create("a")
		r.wantPasses("a", 1)
		ktest.Delete[*Widget](r.Env, "a")
		equal(t, "conditions while cleanup fails", triple(r.get("a").Status.Conditions), "FFT")
		mayGo.Store(true)
		r.enqueue("a")
		equal(t, "it exists", ktest.Exists[*Widget](r.Env, "a"), false)
	})
}

func TestNoReconcileWhileTheFinalizerCannotBeStored(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		var reconciled atomic.Bool
		config := withConditions()
		config.Finalizer = counting(new(atomic.Int32))
		r.start(config, func(context.Context, *Widget) error { reconciled.Store(true); return nil })
		undo := r.Fail(ktest.Failure{Verb: "patch", Resource: "widgets"})
		equal(t, "conditions", triple(r.create("a").Status.Conditions), "FTT")
		equal(t, "reconciled", reconciled.Load(), false)
		undo()
		equal(t, "conditions afterwards", triple(r.get("a").Status.Conditions), "TFF")
	})
}

func TestAFinalizerRemovedBetweenOurReadAndWriteIsNotBroughtBack(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		var cleanups atomic.Int32
		r.start(Config{Finalizer: finalizer.New(finalizerName, func(context.Context, *Widget) error {
			cleanups.Add(1)
			r.patch("a", `{"metadata":{"finalizers":["`+finalizerName+`"]}}`)
			return nil
		})}, nothing)
		r.createHeld("a")
		defer r.HoldWatch("widgets")()
		ktest.Delete[*Widget](r.Env, "a")
		r.showOnce("a")
		equal(t, "it exists", ktest.Exists[*Widget](r.Env, "a"), false)
		r.enqueue("a") // The watch has not told of its end, but the cache knows.
		equal(t, "cleanups", cleanups.Load(), 1)
		r.wantNoErrorLogged()
	})
}

func TestPromise4OtherFinalizersAreNeverDropped(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		var cleanups atomic.Int32
		var once sync.Once
		config := withConditions()
		config.Finalizer = counting(&cleanups)
		config.Claims = func(*Widget) bool { // Runs between the read and the write.
			once.Do(func() { r.patch("a", `{"metadata":{"finalizers":["other.example.com/hold"]}}`) })
			return true
		}
		r.start(config, nothing)
		equal(t, "finalizers", fmt.Sprint(r.create("a").Finalizers), "[other.example.com/hold "+finalizerName+"]")
		ktest.Delete[*Widget](r.Env, "a")
		r.enqueue("a")
		w := r.get("a")
		equal(t, "finalizers after cleanup", fmt.Sprint(w.Finalizers), "[other.example.com/hold]")
		equal(t, "Ready's reason", ready(w).Reason, "Deleting")
		equal(t, "cleanups", cleanups.Load(), 1)
	})
}

func TestReconcileIsCalledForADeletedObjectOnlyOnRequest(t *testing.T) {
	for _, asked := range []bool{false, true} {
		inMemory(t, func(t testing.TB, r *rig) {
			r.start(Config{ReconcileDeleting: asked}, nothing)
			r.createHeld("a")
			ktest.Delete[*Widget](r.Env, "a")
			equal(t, "a second pass", len(r.Passes()) == 2, asked)
		})
	}
}

func TestPromise4UnclaimedObjectsGetNoWriteButKeepTheirCleanup(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		var cleanups atomic.Int32
		config := withConditions()
		config.Finalizer = counting(&cleanups)
		config.Claims = func(w *Widget) bool { return w.Spec.Size == 1 }
		r.start(config, nothing)
		r.create("a")
		r.wantWrites(0)
		r.grow("a")
		r.ClearHistory()
		equal(t, "it keeps the finalizer", finalizer.Has(r.grow("a"), finalizerName), true)
		r.wantWrites(0)
		equal(t, "cleanups before the deletion", cleanups.Load(), 0)
		ktest.Delete[*Widget](r.Env, "a")
		equal(t, "cleanups", cleanups.Load(), 1)
		equal(t, "it exists", ktest.Exists[*Widget](r.Env, "a"), false)
	})
}

func TestCleanupUnclaimedLetsGoAtOnce(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		var cleanups atomic.Int32
		r.start(Config{Finalizer: counting(&cleanups), CleanupUnclaimed: true, Claims: func(w *Widget) bool { return w.Spec.Size == 0 }}, nothing)
		r.create("a")
		equal(t, "finalizers", len(r.grow("a").Finalizers), 0)
		equal(t, "cleanups", cleanups.Load(), 1)
	})
}

func TestADeletionThatArrivesWithTheEchoOfOurWriteGetsCleanup(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		var cleanups atomic.Int32
		r.start(Config{Finalizer: counting(&cleanups)}, copySize)
		r.create("a")
		restore := r.BreakWatch("widgets")
		r.grow("a")
		r.showOnce("a") // The pass saves status.
		ktest.Delete[*Widget](r.Env, "a")
		restore()
		equal(t, "cleanups", cleanups.Load(), 1)
		equal(t, "it exists", ktest.Exists[*Widget](r.Env, "a"), false)
	})
}

func TestDeletingAnOwnerWithNoFinalizerMakesNoChildAgain(t *testing.T) {
	for _, policy := range []metav1.DeletionPropagation{metav1.DeletePropagationForeground, metav1.DeletePropagationBackground, metav1.DeletePropagationOrphan} {
		t.Run(string(policy), func(t *testing.T) {
			onBoth(t, func(t testing.TB, r *rig) {
				r.start(withConditions(), func(ctx context.Context, w *Widget) error {
					_, _, err := r.maps.Apply(ctx, configMap(w.Name))
					return err
				})
				r.create("a")
				r.ClearHistory()
				release := r.HoldWatch("widgets") // The child's change comes first.
				ktest.Delete[*Widget](r.Env, "a", controller.DeleteOptions{PropagationPolicy: policy})
				release()
				equal(t, "the child exists", ktest.Exists[*corev1.ConfigMap](r.Env, "a"), policy == metav1.DeletePropagationOrphan)
				r.wantWrites(0)
				r.wantNoErrorLogged()
			})
		})
	}
}
