package manager_test

import (
	"context"
	"testing"
	"time"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/internal/manager"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

// startWidgets runs a controller that claims all but "theirs", and asks for a pass every hour.
func startWidgets(env *ktest.Env) (m *manager.Manager) {
	env.Start(func(public *controller.Manager) error {
		m = (*manager.Manager)(public)
		_, err := controller.New(public, controller.Config[*widget.Widget]{
			Name: "widget", For: controller.Watch[*widget.Widget](public, widget.AddToScheme), Conditions: widget.Conditions,
			Claims: func(w *widget.Widget) bool { return w.Name != "theirs" },
			Reconciler: reconcile.Func[*widget.Widget](func(ctx context.Context, _ *widget.Widget) error {
				reconcile.Again(ctx, time.Hour)
				return nil
			}),
		})
		return err
	})
	return m
}

// If it did, this test would deadlock: a listener runs under that lock.
func TestASnapshotNeedsNoStoresLock(t *testing.T) {
	ktest.Run(t, func(t testing.TB, env *ktest.Env) {
		m, taken := startWidgets(env), make(chan manager.Snapshot, 1)
		m.CacheStates()[0].Cache.Listen(func(_ object.Key, before, _ object.Object) {
			if before == nil {
				taken <- m.Snapshot()
			}
		})
		ktest.Create(env, widget.New("a"))
		s := <-taken
		if c := s.Controllers[0]; c.Name != "widget" || c.Kind != "Widget" || c.Phase != "running" || c.Starting {
			t.Errorf("the controller is %+v", c)
		}
		if c := s.Caches[0]; c.GVK.Kind != "Widget" || !c.Synced || c.Problem != nil || c.Watches != 1 {
			t.Errorf("the cache is %+v", c)
		}
		if s.Election != (manager.ElectionState{Leading: true}) {
			t.Errorf("with no election: %+v", s.Election)
		}
	})
}

func TestOnlyAClaimedObjectHasConditionsAndANextPass(t *testing.T) {
	ktest.Run(t, func(t testing.TB, env *ktest.Env) {
		c := startWidgets(env).Controllers()[0]
		for name, want := range map[string]bool{"mine": true, "theirs": false} {
			key := object.KeyOf(ktest.Create(env, widget.New(name)))
			obj := c.Cache().Get(key)
			if list, claimed := c.Conditions(obj); claimed != want || (len(list) > 0) != want || c.Disclaims(obj) == want {
				t.Errorf("%s: claimed is %v, with the conditions %v", name, claimed, list)
			}
			if due, here := c.NextPass(key); !here || due.IsZero() == want {
				t.Errorf("%s: the next pass is at %v, and here is %v", name, due, here)
			}
		}
		if obj := c.Cache().Get(object.Key{Namespace: "default", Name: "absent"}); obj != nil {
			t.Errorf("found %v", obj)
		}
	})
}
