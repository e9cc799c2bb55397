package controller_test

import (
	"context"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/finalizer"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

func selecting(t testing.TB, selector string) mapOptions {
	parsed, err := labels.Parse(selector)
	noError(t, err)
	return mapOptions{Labels: parsed}
}

func TestPruneLeavesTheChildrenOfAnotherSelectorAlone(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.startWith(widgetOptions{}, selecting(t, "primary"), Config{}, func(ctx context.Context, w *Widget) error {
			if w.Spec.Size > 0 {
				r.maps.Prune(ctx)
				return nil
			}
			_, _, err := controller.Watch(r.manager, corev1.AddToScheme, selecting(t, "replica")).Apply(ctx, configMap("replica"))
			return err
		})
		r.create("a")
		r.grow("a")
		equal(t, "children", fmt.Sprint(r.mapNames()), "[replica]")
	})
}

func TestALabelThatTakesAChildOutOfTheSelectorIsNeverErased(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.startWith(widgetOptions{}, selecting(t, "!archived"), Config{}, func(ctx context.Context, w *Widget) (err error) {
			if r.maps.Prune(ctx); w.Spec.Size == 0 {
				_, _, err = r.maps.Apply(ctx, configMap("m"))
			}
			return err
		})
		r.create("a")
		r.Stop()
		r.editMap("m", func(m *corev1.ConfigMap) { m.Labels = map[string]string{"archived": "yes"} })()
		r.grow("a")
		r.Restart()
		equal(t, "children", fmt.Sprint(r.mapNames()), "[m]")
	})
}

func TestAFieldSelectorHidesNoChild(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		r.startWith(widgetOptions{}, mapOptions{Fields: fields.OneTermEqualSelector("metadata.name", "m1")}, withConditions(), func(ctx context.Context, w *Widget) error {
			r.maps.Prune(ctx)
			_, _, err := r.maps.Apply(ctx, configMap(fmt.Sprint("m", w.Spec.Size)))
			return err
		})
		equal(t, "conditions", triple(r.create("a").Status.Conditions), "TFF")
		r.grow("a")
		equal(t, "children", fmt.Sprint(r.mapNames()), "[m1]")
	})
}

func unclaimedAt(size int, finalizerName string) Config {
	return Config{CleanupUnclaimed: true, Claims: func(w *Widget) bool { return w.Spec.Size != size }, Finalizer: finalizer.New(finalizerName, nothing)}
}

func TestLettingGoOfAnObjectSparesAnotherControllersChildren(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		far := r.farNamespace()
		r.Start(r.setup(unclaimedAt(1, finalizerName), r.applyingIn(far)), func(m *controller.Manager) error {
			_, err := controller.New(m, Config{Name: "other", For: r.widgets, Reconciler: reconcile.Func[*Widget](func(ctx context.Context, _ *Widget) error {
				_, _, err := r.maps.Apply(ctx, mapIn(far, "theirs"), controller.Remote)
				return err
			})})
			return err
		})
		r.create("a")
		before := ktest.Get[*corev1.ConfigMap](r.Env, far+"/theirs").UID
		r.grow("a")
		equal(t, "their child's UID", ktest.Get[*corev1.ConfigMap](r.Env, far+"/theirs").UID, before)
	})
}

func TestAnInstanceLeavesTheChildrenOfAnObjectThatItNeverClaimed(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		far := r.farNamespace()
		r.start(unclaimedAt(1, "test.example.com/first"), r.applyingIn(far))
		r.create("a")
		r.Stop()
		r.ClearHistory()
		r.start(unclaimedAt(0, "test.example.com/second"), r.applyingIn(far))
		r.wantWrites(0)
	})
}

func TestAMissingOptionalKindStopsNeitherPruneNorADeletion(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		var monitors *controller.Kind[*unstructured.Unstructured]
		r.Start(func(m *controller.Manager) error {
			monitors = controller.WatchKind(m, schema.GroupVersionKind{Group: "monitoring.coreos.com", Version: "v1", Kind: "ServiceMonitor"},
				controller.WatchOptions[*unstructured.Unstructured]{Optional: true})
			return nil
		}, r.setup(withConditions(), func(ctx context.Context, w *Widget) error {
			r.maps.Prune(ctx)
			monitors.Prune(ctx)
			monitor := &unstructured.Unstructured{}
			monitor.SetName(w.Name)
			if _, _, err := monitors.Apply(ctx, monitor); err != nil && !errors.Is(err, controller.ErrUnavailable) {
				return err
			}
			_, _, err := r.maps.Apply(ctx, configMap(fmt.Sprint("m", w.Spec.Size)))
			return err
		}))
		r.create("a")
		equal(t, "conditions", triple(r.grow("a").Status.Conditions), "TFF")
		equal(t, "children", fmt.Sprint(r.mapNames()), "[m1]")
		ktest.Edit(r.Env, "a", func(w *Widget) {
			w.Finalizers = []string{"servicemonitors.monitoring.coreos.com.children.evenkeel.dev/widget"}
		})
		ktest.Delete[*Widget](r.Env, "a")
		equal(t, "the owner exists", ktest.Exists[*Widget](r.Env, "a"), false)
	})
}

func TestTheFixtureListsObjectsInANamespaceThatTheTestCreated(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		target := ktest.Create(r.Env, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: r.Namespace()[len(r.Namespace())-5:] + "-target"}})
		r.start(Config{}, r.applyingIn(target.Name))
		r.create("a")
		equal(t, "objects", len(r.mapNames()), 1)
	})
}
