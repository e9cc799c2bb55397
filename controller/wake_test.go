package controller_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

func TestAFilteredEditBeforeTheFinalizerIsStoredDoesNotLoseTheObject(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		var once sync.Once
		r.Start(func(m *controller.Manager) error {
			_, err := controller.New(m, Config{
				Name: "widget", Reconciler: reconcile.Func[*Widget](nothing), Conditions: widget.Conditions, Finalizer: counting(new(atomic.Int32)),
				For: controller.Watch[*Widget](m, widget.AddToScheme).When(func(a, b *Widget) bool { return a.Generation != b.Generation }),
				Claims: func(*Widget) bool { // Runs between the read and the write.
					once.Do(func() { r.patch("new", `{"metadata":{"labels":{"a":"b"}}}`) })
					return true
				},
			})
			return err
		})
		equal(t, "conditions", triple(r.create("new").Status.Conditions), "TFF")
	})
}

func TestFailingObjectsThatReadEachOtherStillBackOff(t *testing.T) {
	for name, class := range map[string]func(error) error{"temporary": errors.Temporary, "permanent": errors.Permanent} {
		t.Run(name, func(t *testing.T) {
			inMemory(t, func(t testing.TB, r *rig) {
				var n atomic.Int32
				r.start(withConditions(), func(ctx context.Context, _ *Widget) error {
					time.Sleep(time.Millisecond)
					if _, err := r.widgets.List(ctx, controller.Query{}); err != nil || n.Add(1) > 200 {
						return errors.Skip
					}
					return class(fmt.Errorf("request %d failed", n.Load()))
				})
				r.create("a")
				r.create("b")
				r.Advance(time.Minute)
				if n.Load() > 40 {
					t.Errorf("%d passes in a minute", n.Load())
				}
			}, ktest.Retries(0))
		})
	}
}

func TestAConflictJoinedWithWaitingBacksOffAndIsLogged(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.start(Config{}, func(context.Context, *Widget) error {
			return errors.Join(errors.Waiting("Booting", "soon"), apierrors.NewConflict(schema.GroupResource{}, "x", errBoom))
		})
		r.create("a")
		r.Advance(10 * time.Second)
		if n := len(r.Passes()); n > 12 || !r.logged("keeps meeting conflicts") {
			t.Errorf("%d passes in 10 s, and the logs are %q", n, r.Logs())
		}
	}, ktest.Retries(0))
}

func TestATimerThatFallsDueDuringAPassDoesNotOverruleItsResult(t *testing.T) {
	inMemory(t, func(_ testing.TB, r *rig) {
		r.start(Config{}, func(ctx context.Context, w *Widget) error {
			if w.Spec.Size == 0 {
				reconcile.Again(ctx, time.Second)
				return nil
			}
			time.Sleep(2 * time.Second)
			return errors.RequeueAfter(errBoom, time.Hour)
		})
		r.create("a")
		r.grow("a")
		r.wantPasses("a", 2)
	})
}

func TestReconcileDeletingGivesAPassAfterCleanup(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		var sawDeleting atomic.Bool
		r.start(Config{ReconcileDeleting: true, Finalizer: counting(new(atomic.Int32))}, func(_ context.Context, w *Widget) error {
			sawDeleting.Store(w.DeletionTimestamp != nil)
			return nil
		})
		r.createHeld("a")
		ktest.Delete[*Widget](r.Env, "a")
		equal(t, "Reconcile saw it being deleted", sawDeleting.Load(), true)
	})
}

func TestSettlingWaitsForAPassThatItsRateHoldsBack(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.start(Config{PassRate: 0.1}, copySize)
		r.create("a")
		equal(t, "status.size", r.grow("a").Status.Size, 1)
	})
}

func TestPruneSparesAChildAppliedThroughAnotherHandle(t *testing.T) {
	inMemory(t, func(_ testing.TB, r *rig) {
		var other *controller.Kind[*corev1.ConfigMap]
		r.Start(r.setup(Config{}, func(ctx context.Context, _ *Widget) error {
			r.maps.Prune(ctx)
			_, _, err := other.Apply(ctx, configMap("m"))
			return err
		}), func(m *controller.Manager) error {
			other = controller.Watch(m, corev1.AddToScheme, controller.WatchOptions[*corev1.ConfigMap]{Mode: controller.OnDemand})
			return nil
		})
		r.create("a")
		r.wantWrites(1)
	})
}
