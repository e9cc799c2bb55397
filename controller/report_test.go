package controller_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-dev/evenkeel/conditions"
	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/finalizer"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

func TestCopyingThePassesConditionsStaysSilent(t *testing.T) {
	inMemory(t, func(_ testing.TB, r *rig) {
		r.start(withConditions(), func(ctx context.Context, w *Widget) error {
			message := ""
			for _, c := range w.Status.Conditions {
				message += c.Message
			}
			_, _, err := r.maps.Apply(ctx, configMap("m", "message", message))
			_, second := r.widgets.UpdateStatus(ctx, w, func(stored *Widget) error { stored.Status = w.Status; return nil })
			return errors.Join(err, second)
		})
		r.create("copied")
		r.ClearHistory()
		r.enqueue("copied")
		r.wantWrites(0)
	})
}

func TestAReconcilerThatBuildsItsStatusAfreshGoesSilent(t *testing.T) {
	inMemory(t, func(_ testing.TB, r *rig) {
		r.start(withConditions(), func(_ context.Context, w *Widget) error {
			time.Sleep(1100 * time.Millisecond)
			w.Status = widget.Status{Phase: "Done"}
			return nil
		})
		r.create("a")
		r.Restart()
		r.wantWrites(1)
		r.wantPasses("a", 3)
	})
}

func TestAFieldSetBackAfterASaveInTheMiddleOfAPassIsSaved(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		r.start(withConditions(), func(ctx context.Context, w *Widget) error {
			_, err := r.widgets.UpdateStatus(ctx, w, func(w *Widget) error { w.Status.Phase = "Working"; return nil })
			equal(t, "the copy's phase after the save", w.Status.Phase, "Working")
			if w.Status.Phase = "Failed"; w.Spec.Size == 2 {
				return errors.RequeueAfter(errors.Join(err, errBoom), time.Hour)
			}
			return errors.Permanent(errors.Join(err, errBoom))
		})
		r.create("a")
		equal(t, "phase", r.grow("a").Status.Phase, "Failed")
		equal(t, "the conditions are still the loop's", triple(r.grow("a").Status.Conditions), "FTT")
	})
}

func TestAFinalizerThatCannotBeRemovedShowsInTheConditions(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		config := withConditions()
		config.Finalizer = counting(new(atomic.Int32))
		r.start(config, nothing)
		r.createHeld("a")
		r.Fail(ktest.Failure{Verb: "patch", Resource: "widgets"})
		ktest.Delete[*Widget](r.Env, "a")
		equal(t, "conditions", triple(r.get("a").Status.Conditions), "FTT")
	})
}

func TestCleanupThatMakesAChildElsewhereFailsWithARemedy(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		config := withConditions()
		config.Finalizer = finalizer.New(finalizerName, func(ctx context.Context, _ *Widget) error {
			backup := configMap("backup")
			backup.Namespace = "kube-system"
			_, _, err := r.maps.Apply(ctx, backup, controller.Remote)
			return err
		})
		r.start(config, nothing)
		r.create("a")
		ktest.Delete[*Widget](r.Env, "a")
		wantError(t, errors.New(ready(r.get("a")).Message), "controller.Unowned")
	})
}

func TestAStatusWithALiveValueCanBePolledWithWhen(t *testing.T) {
	inMemory(t, func(_ testing.TB, r *rig) {
		r.Start(func(m *controller.Manager) error {
			widgets := controller.Watch[*Widget](m, widget.AddToScheme)
			_, err := controller.New(m, Config{
				Name: "usage",
				For:  widgets.When(func(before, after *Widget) bool { return before.Generation != after.Generation }),
				Reconciler: reconcile.Func[*Widget](func(ctx context.Context, w *Widget) error {
					reconcile.Again(ctx, time.Hour)
					_, err := widgets.UpdateStatus(ctx, w, func(w *Widget) error { w.Status.Note += "."; return nil })
					w.Status.Size++
					return err
				}),
			})
			return err
		})
		r.create("a")
		r.Advance(6 * time.Hour)
		r.wantPasses("a", 7)
	})
}

func TestAConditionThatAPassSetsGetsItsGeneration(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.start(withConditions(), func(_ context.Context, w *Widget) error {
			conditions.Set(&w.Status.Conditions, conditions.True("Mine", "Fine", ""))
			return nil
		})
		r.create("a")
		r.ClearHistory()
		mine, _ := conditions.Get(r.grow("a").Status.Conditions, "Mine")
		equal(t, "observedGeneration", mine.ObservedGeneration, 2)
		r.wantPasses("a", 1)
	})
}

func TestUpdateRefusesAChangeOfStatusThatTheServerWouldIgnore(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.start(Config{}, nothing)
		_, err := r.widgets.Update(r.Context(), r.create("a"), func(w *Widget) error { w.Status.Phase = "Lost"; return nil })
		wantError(t, err, "use UpdateStatus")
	})
}

func TestAFinalizerWithNoDomainIsRefusedForABuiltInKind(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.start(Config{}, nothing)
		nothing := func(context.Context, *corev1.ConfigMap) error { return nil }
		_, err := controller.New(r.manager, controller.Config[*corev1.ConfigMap]{
			Name: "maps", For: r.maps, Reconciler: reconcile.Func[*corev1.ConfigMap](nothing), Finalizer: finalizer.New("cleanup", nothing),
		})
		wantError(t, err, "example.com/cleanup")
	})
}
