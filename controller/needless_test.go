package controller_test

import (
	"context"
	"runtime"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

// PassRate holds a worker between taking a key and beginning its pass.
func TestChangesBeforeAPassBeginsCallForNoFurtherPass(t *testing.T) {
	for name, f := range map[string]reconcile.Func[*Widget]{
		"with no timer": nothing,
		"with a timer": func(ctx context.Context, _ *Widget) error {
			reconcile.Again(ctx, time.Hour)
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			inMemory(t, func(_ testing.TB, r *rig) {
				r.start(Config{PassRate: 0.1}, f)
				r.create("a")
				for _, size := range []string{"1", "2"} {
					r.patch("a", `{"spec":{"size":`+size+`}}`)
					r.Advance(time.Second)
				}
				r.wantPasses("a", 1)
				r.Advance(time.Minute)
				r.wantPasses("a", 2)
			})
		})
	}
}

func TestOneChangeToWhatWasReadTwiceCallsForOnePass(t *testing.T) {
	inMemory(t, func(_ testing.TB, r *rig) {
		ktest.Create(r.Env, configMap("m"))
		r.start(Config{}, func(ctx context.Context, w *Widget) error {
			if _, err := r.maps.Get(ctx, w.Namespace, "m"); err != nil {
				return err
			}
			_, err := r.maps.When(func(_, _ *corev1.ConfigMap) bool {
				for range 1000 { // The pass that the first read calls for begins meanwhile.
					runtime.Gosched()
				}
				return true
			}).List(ctx, controller.Query{Namespace: w.Namespace})
			return err
		})
		r.create("a")
		for _, value := range []string{"1", "2", "3", "4", "5"} {
			ktest.Edit(r.Env, "m", func(m *corev1.ConfigMap) { m.Data = map[string]string{"k": value} })
		}
		r.wantPasses("a", 6)
	})
}

func TestAPassThatWasSparedMakesNoHotLoopOfAHeartbeat(t *testing.T) {
	inMemory(t, func(_ testing.TB, r *rig) {
		r.start(Config{PassRate: 0.1}, func(ctx context.Context, w *Widget) error {
			reconcile.Again(ctx, time.Minute)
			_, _, err := r.maps.Apply(ctx, configMap(w.Name, "beat", time.Now().String()))
			return err
		})
		r.create("a")
		for _, size := range []string{"1", "2"} {
			r.patch("a", `{"spec":{"size":`+size+`}}`)
			r.Advance(time.Second)
		}
		r.Advance(2 * time.Hour)
		r.wantPasses("a", 121)
	})
}
