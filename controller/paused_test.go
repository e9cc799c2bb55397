package controller_test

import (
	"context"
	"testing"
	"time"

	"github.com/evenkeel-dev/evenkeel/conditions"
	"github.com/evenkeel-dev/evenkeel/errors"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

func TestAPausedObjectSaysSoAndKeepsItsLastResult(t *testing.T) {
	for name, afresh := range map[string]bool{"editing the status": false, "building it afresh": true} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(t testing.TB, r *rig) {
				r.start(withConditions(), func(ctx context.Context, w *Widget) error {
					if r.maps.Prune(ctx); afresh {
						w.Status = Widget{}.Status
					}
					if by := w.Annotations["paused"]; by != "" {
						return errors.Paused("paused by %s", by)
					}
					_, _, err := r.maps.Apply(ctx, configMap("child"))
					return err
				})
				r.create("a")
				ktest.Edit(r.Env, "a", func(w *Widget) { w.Annotations = map[string]string{"paused": "ops"} })
				w := r.grow("a")
				paused, _ := conditions.Get(w.Status.Conditions, conditions.Paused)
				equal(t, "Paused", string(paused.Status)+" "+paused.Reason+" "+paused.Message, "True ReconciliationPaused paused by ops")
				equal(t, "its generation", paused.ObservedGeneration, 2)
				equal(t, "the others", triple(w.Status.Conditions), "TFF")
				equal(t, "their generation", ready(w).ObservedGeneration, 1)
				equal(t, "observedGeneration", w.Status.ObservedGeneration, 1)
				r.wantKeys("child", "")
				r.ClearHistory()
				r.Restart()
				r.wantWrites(0)
				r.wantPasses("a", 1)

				w = ktest.Edit(r.Env, "a", func(w *Widget) { w.Annotations = nil })
				equal(t, "conditions", len(w.Status.Conditions), 3)
				equal(t, "Ready's generation", ready(w).ObservedGeneration, 2)
			})
		})
	}
}

func TestAPauseIsNotRetriedAndLeavesAReconcilersOwnPausedCondition(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.start(withConditions(), func(_ context.Context, w *Widget) error {
			if w.Name == "paused" {
				return errors.Join(errors.Skip, errors.Paused("for now"))
			}
			conditions.Set(&w.Status.Conditions, conditions.False(conditions.Paused, "NotPaused", ""))
			return nil
		})
		equal(t, "is paused", conditions.IsTrue(r.create("paused").Status.Conditions, conditions.Paused), true)
		equal(t, "has its own", conditions.IsFalse(r.create("own").Status.Conditions, conditions.Paused), true)
		r.Advance(time.Hour)
		r.wantPasses("paused", 1)
	})
}
