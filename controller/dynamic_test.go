package controller_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

func TestAnUnstructuredKindIsReconciledAndAppliedLikeATypedOne(t *testing.T) {
	for name, mode := range map[string]controller.Mode{"full": controller.Full, "on demand": controller.OnDemand} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(t testing.TB, r *rig) {
				r.Start(func(m *controller.Manager) error {
					maps := controller.WatchKind(m, corev1.SchemeGroupVersion.WithKind("ConfigMap"), untypedOptions{Mode: mode, Labels: teamA().AsSelector()})
					_, err := controller.New(m, controller.Config[*unstructured.Unstructured]{
						Name: "untyped", For: controller.WatchKind(m, widget.GroupVersion.WithKind("Widget"), untypedOptions{Mode: mode}),
						Reconciler: reconcile.Func[*unstructured.Unstructured](func(ctx context.Context, w *unstructured.Unstructured) error {
							size, _, _ := unstructured.NestedInt64(w.Object, "spec", "size")
							child := &unstructured.Unstructured{Object: map[string]any{"data": map[string]any{"k": "v"}}}
							child.SetName(fmt.Sprint("child", size))
							maps.Prune(ctx)
							_, _, err := maps.Apply(ctx, child)
							return errors.Join(err, unstructured.SetNestedField(w.Object, size, "status", "size"))
						}),
					})
					return err
				})
				r.create("a")
				equal(t, "status.size", r.grow("a").Status.Size, 1)
				equal(t, "the children", fmt.Sprint(r.mapNames()), "[child1]")
				ktest.Edit(r.Env, "child1", func(m *corev1.ConfigMap) { m.Data["k"] = "drift" })
				equal(t, "the data", r.data("child1"), "map[k:v]")
				r.ClearHistory()
				r.Restart()
				r.wantWrites(0)
				r.wantNoErrorLogged()
			}, ktest.Types(corev1.AddToScheme, widget.AddToScheme))
		})
	}
}

// The items of a built-in kind's list do not name their kind.
func TestABuiltInKindIsListedAsUnstructured(t *testing.T) {
	onBothSites(t, func(s *site) {
		_, err := s.core.ConfigMaps(s.namespace).Create(s.Context(), configMap("m"), metav1.CreateOptions{})
		noError(s, err)
		r := s.replica(controller.Options{Namespaces: []string{s.namespace}})
		r.suffer(withoutStreaming())
		r.start()
		maps, err := controller.WatchResource(s.Context(), r.Manager, corev1.SchemeGroupVersion.WithResource("configmaps"))
		noError(s, err)
		m, err := maps.Get(s.Context(), s.namespace, "m")
		noError(s, err)
		equal(s, "its kind", m.GetAPIVersion()+" "+m.GetKind(), "v1 ConfigMap")

		_, err = controller.WatchResource(s.Context(), r.Manager, corev1.SchemeGroupVersion.WithResource("absents"))
		equal(s, "an absent resource is unavailable", errors.Is(err, controller.ErrUnavailable), true)
	})
}

func TestAWriteIsSeenByEveryCacheOfItsKind(t *testing.T) {
	onBothSites(t, func(s *site) {
		r, ctx := s.replica(controller.Options{Namespaces: []string{s.namespace}}), s.Context()
		untyped, all := controller.WatchKind(r.Manager, corev1.SchemeGroupVersion.WithKind("ConfigMap")), r.maps()
		narrow := controller.Watch(r.Manager, corev1.AddToScheme, mapOptions{Mode: controller.MetadataOnly, Labels: teamA().AsSelector()})
		r.start()
		defer r.lag()()
		lists := func() string {
			return namesOf(all.List(ctx, controller.Query{})) + "," + namesOf(narrow.List(ctx, controller.Query{})) + "," + namesOf(untyped.List(ctx, controller.Query{}))
		}
		obj := &unstructured.Unstructured{}
		obj.SetNamespace(s.namespace)
		obj.SetName("m")
		obj.SetLabels(teamA())
		_, err := untyped.Create(ctx, obj)
		noError(s, err)
		equal(s, "the lists", lists(), "m,m,m")
		m, err := narrow.Get(ctx, s.namespace, "m")
		noError(s, err)
		m, err = all.Update(ctx, m, func(m *corev1.ConfigMap) error {
			m.Labels = nil
			return nil
		})
		noError(s, err)
		equal(s, "the lists", lists(), "m,,m")
		noError(s, narrow.Delete(ctx, m))
		equal(s, "the lists", lists(), ",,")
	})
}

func TestAKindDeclaredWhileRunningStopsWithItsLastUser(t *testing.T) {
	onMemorySite(t, func(s *site) {
		s.create("a")
		s.tenant("tenant", "a").create("a")
		r := s.replica(controller.Options{})
		r.start()
		for _, options := range []untypedOptions{{Namespaces: []string{"tenant"}}, {NamespaceLabels: teamA().AsSelector()}} {
			before := r.requests.count("/widgets?")
			kind := widget.GroupVersion.WithKind("Widget")
			first, second := controller.WatchKind(r.Manager, kind, options), controller.WatchKind(r.Manager, kind, options)
			first.Close()
			first.Close()
			equal(s, "the list", namesOf(second.List(s.Context(), controller.Query{})), "a")
			equal(s, "watches", r.requests.count("/widgets?")-before, 1)
			second.Close()
			_, err := second.List(s.Context(), controller.Query{})
			wantError(s, err, "closed")
			before = r.requests.count()
			s.server.CloseWatches()
			elapse(time.Hour)
			equal(s, "later requests", r.requests.count(), before)
		}
	})
}
