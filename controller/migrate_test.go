package controller_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	appsv1client "k8s.io/client-go/kubernetes/typed/apps/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/finalizer"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
	"github.com/evenkeel-dev/evenkeel/testing/controlplane"
)

func controlledBy(w *Widget) []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(w, widget.GroupVersion.WithKind("Widget"))}
}

// createAs creates m as an earlier controller would have. owner may be nil.
func (r *rig) createAs(manager string, owner *Widget, m *corev1.ConfigMap) {
	r.t.Helper()
	if owner != nil {
		m.OwnerReferences = controlledBy(owner)
	}
	_, err := r.Clientset().CoreV1().ConfigMaps(r.Namespace()).Create(r.Context(), m, metav1.CreateOptions{FieldManager: manager})
	noError(r.t, err)
}

func TestAMigrationChoosesItsFieldManagerInheritsFieldsAndRetiresFinalizers(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		w := widget.New("a")
		w.Finalizers = []string{"old.example.com/cleanup"}
		w = ktest.Create(r.Env, w)
		r.createAs("manager", w, configMap("m", "kept", "1", "later", "1", "stale", "1"))
		r.createAs("manager", w, configMap("unwanted"))
		r.createAs("someone", w, configMap("theirs"))
		ktest.Edit(r.Env, "m", func(m *corev1.ConfigMap) { m.Data["user"] = "1" })

		r.start(Config{
			FieldManager:  "widget-operator",
			InheritFields: []string{"manager"},
			Finalizer:     &finalizer.Finalizer[*Widget]{Name: finalizerName, Cleanup: nothing, Retired: []string{"old.example.com/cleanup"}},
		}, func(ctx context.Context, w *Widget) error {
			m := configMap("m", "kept", "1", "later", "1")
			if w.Spec.Size > 0 {
				delete(m.Data, "later")
			}
			r.maps.Prune(ctx)
			_, _, err := r.maps.Apply(ctx, m)
			return err
		})
		equal(t, "finalizers", strings.Join(r.get("a").Finalizers, " "), finalizerName)
		equal(t, "data", r.data("m"), "map[kept:1 later:1 user:1]")
		r.wantMaps("after the takeover", "m theirs")
		equal(t, "the takeover is logged", r.logged("Took over", `"name"="m"`, `["manager"]`), true)
		equal(t, "the deletion is logged", r.logged("Pruned", "/unwanted"), true)
		stored, err := r.Clientset().CoreV1().ConfigMaps(r.Namespace()).Get(r.Context(), "m", metav1.GetOptions{})
		noError(t, err)
		equal(t, "field managers", len(stored.ManagedFields), 2)
		equal(t, "ours", stored.ManagedFields[0].Manager, "widget-operator")
		r.grow("a")
		equal(t, "data after a key is dropped", r.data("m"), "map[kept:1 user:1]")
		r.ClearHistory()
		r.Restart()
		r.wantWrites(0)
		r.wantNoErrorLogged()
	})
}

func TestFieldsAreInheritedFromEveryEntryOfAnEarlierManager(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		r.createAs("old", r.create("a"), configMap("m", "created", "1"))
		for manager, key := range map[string]string{"old": "applied", "widget": "kept"} {
			_, err := r.Clientset().CoreV1().ConfigMaps(r.Namespace()).Apply(r.Context(),
				corev1ac.ConfigMap("m", r.Namespace()).WithData(map[string]string{key: "1"}), metav1.ApplyOptions{FieldManager: manager})
			noError(t, err)
		}
		r.start(Config{InheritFields: []string{"old"}}, func(ctx context.Context, _ *Widget) error {
			_, _, err := r.maps.Apply(ctx, configMap("m", "kept", "1"))
			return err
		})
		equal(t, "data", r.data("m"), "map[kept:1]")
	})
}

func TestAnUnownedApplyInheritsOnlyTheFieldsThatItNames(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		r.createAs("old", nil, configMap("shared", "a", "1", "a-extra", "1", "b", "1"))
		r.start(Config{InheritFields: []string{"old"}, Finalizer: finalizer.New(finalizerName, func(ctx context.Context, _ *Widget) error {
			return r.maps.Withdraw(ctx, "", "shared")
		})}, func(ctx context.Context, w *Widget) error {
			m := configMap("shared", w.Name, "1")
			if w.Spec.Size == 0 {
				m.Data[w.Name+"-extra"] = "1"
			}
			_, _, err := r.maps.Apply(ctx, m, controller.Unowned)
			return err
		})
		r.create("a")
		equal(t, "data", r.data("shared"), "map[a:1 a-extra:1 b:1]")
		r.ClearHistory()
		r.enqueue("a")
		equal(t, "requests when nothing differs", len(r.Requests()), 0)
		r.grow("a")
		equal(t, "data after a key is dropped", r.data("shared"), "map[a:1 b:1]")
		r.create("b")
		ktest.Delete[*Widget](r.Env, "b")
		equal(t, "data after a withdrawal", r.data("shared"), "map[a:1]")
	})
}

func TestAControllerThatKeepsItsOldNameDoesNotInheritFromItself(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.createAs("widget", r.create("a"), configMap("m", "stale", "1"))
		r.start(Config{InheritFields: []string{"widget"}}, func(ctx context.Context, w *Widget) error {
			r.maps.Prune(ctx)
			m, _, err := r.maps.Apply(ctx, configMap("m", "kept", "1"))
			if err != nil || w.Status.Phase != "" {
				return err
			}
			w.Status.Phase = "Made"
			if _, err = r.maps.Create(ctx, configMap("once")); err != nil {
				return err
			}
			_, err = r.maps.Update(ctx, m, func(m *corev1.ConfigMap) error {
				m.Data["updated"] = "1"
				return nil
			})
			return err
		})
		r.wantMaps("after Prune", "m once")
		equal(t, "data", r.data("m"), "map[kept:1 updated:1]")
	})
}

func TestAnObjectDeletedUnderARetiredFinalizerGetsCleanup(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		w := widget.New("a")
		w.Finalizers = []string{"old.example.com/cleanup", "other.example.com/hold"}
		ktest.Create(r.Env, w)
		ktest.Delete[*Widget](r.Env, "a")
		var cleanups atomic.Int32
		f := counting(&cleanups)
		f.Retired = []string{"old.example.com/cleanup"}
		r.start(Config{Finalizer: f}, nothing)
		equal(t, "cleanups", cleanups.Load(), 1)
		equal(t, "finalizers", strings.Join(r.get("a").Finalizers, " "), "other.example.com/hold")
	})
}

func TestAFinalizerWithNoSuccessorIsJustRemoved(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		for _, name := range []string{"alive", "deleted"} {
			w := widget.New(name)
			w.Finalizers = []string{"old.example.com/cleanup"}
			ktest.Create(r.Env, w)
		}
		ktest.Delete[*Widget](r.Env, "deleted")
		r.start(Config{Finalizer: &finalizer.Finalizer[*Widget]{Retired: []string{"old.example.com/cleanup"}}}, nothing)
		equal(t, "finalizers", len(r.get("alive").Finalizers), 0)
		equal(t, "the deleted one exists", ktest.Exists[*Widget](r.Env, "deleted"), false)
	})
}

func TestTheGarbageCollectorsFinalizersCannotBeRetired(t *testing.T) {
	for name, want := range map[string]string{"orphan": "garbage collector", "foregroundDeletion": "garbage collector", "two words": "not valid"} {
		wantError(t, (&finalizer.Finalizer[*Widget]{Retired: []string{name}}).Validate(), name, want)
		wantError(t, (&finalizer.Finalizer[*Widget]{Name: finalizerName, Cleanup: nothing, Retired: []string{name}}).Validate(), name, want)
	}
}

func webDeployment(debug bool) *appsv1.Deployment {
	pod := podTemplate(0)
	pod.Spec.ServiceAccountName = "web"
	pod.Spec.Containers[0].ReadinessProbe = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"true"}}}}
	d := &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec:       appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{MatchLabels: pod.Labels}, Template: pod},
	}
	if debug {
		d.Spec.MinReadySeconds = 5
		d.Spec.Template.Spec.Containers = append(d.Spec.Template.Spec.Containers, corev1.Container{Name: "debug", Image: "debug"})
	}
	return d
}

func TestADeploymentMadeWithCreateAndUpdateIsTakenOverWithNoRollout(t *testing.T) {
	withDeployments := controlplane.Shared{Options: controlplane.Options{CRDs: []string{crds}, Controllers: []string{"deployment"}}}
	t.Cleanup(withDeployments.Stop)
	s, ctx := realSite(t, &withDeployments), t.Context()
	apps := appsv1client.NewForConfigOrDie(s.config)
	client := apps.Deployments(s.namespace)
	observed := func() (d *appsv1.Deployment, replicaSets int) {
		// observedGeneration is not enough: a sync that only scales moves it too.
		s.await("a ReplicaSet of the present template", func() bool {
			var err error
			d, err = client.Get(ctx, "web", metav1.GetOptions{})
			noError(t, err)
			list, err := apps.ReplicaSets(s.namespace).List(ctx, metav1.ListOptions{})
			noError(t, err)
			replicaSets = len(list.Items)
			return d.Status.ObservedGeneration == d.Generation && slices.ContainsFunc(list.Items, func(rs appsv1.ReplicaSet) bool {
				delete(rs.Spec.Template.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
				return cmp.Equal(rs.Spec.Template, d.Spec.Template)
			})
		})
		return d, replicaSets
	}

	s.create("a")
	old := webDeployment(false)
	old.OwnerReferences, old.Annotations = controlledBy(s.get("a")), map[string]string{"old/hash": "1"}
	_, err := client.Create(ctx, old, metav1.CreateOptions{FieldManager: "manager"})
	noError(t, err)
	old.Spec = webDeployment(true).Spec
	_, err = client.Update(ctx, old, metav1.UpdateOptions{FieldManager: "manager"})
	noError(t, err)
	_, err = client.Patch(ctx, "web", types.MergePatchType,
		[]byte(`{"spec":{"replicas":3,"template":{"metadata":{"annotations":{"kubectl.kubernetes.io/restartedAt":"then"}}}}}`), metav1.PatchOptions{FieldManager: "kubectl"})
	noError(t, err)
	before, replicaSets := observed()

	r := s.replica(controller.Options{})
	deployments := controller.Watch[*appsv1.Deployment](r.Manager, appsv1.AddToScheme)
	r.control("widget", Config{InheritFields: []string{"manager"}}, func(ctx context.Context, w *Widget) error {
		_, _, err := deployments.Apply(ctx, webDeployment(w.Spec.Size == 1))
		if err == nil {
			w.Status.Size = w.Spec.Size
		}
		return err
	})
	r.start()
	defer func() { noError(t, r.stop()) }()
	s.awaitSize("a", 1)
	after, replicaSetsAfter := observed()
	equal(t, "change to the spec", cmp.Diff(before.Spec, after.Spec), "")
	equal(t, "ReplicaSets", replicaSetsAfter, replicaSets)
	equal(t, "the old annotation", after.Annotations["old/hash"], "")

	s.resize("a", 2)
	s.awaitSize("a", 2)
	after, replicaSetsAfter = observed()
	equal(t, "containers, minReadySeconds and replicas", fmt.Sprint(len(after.Spec.Template.Spec.Containers), after.Spec.MinReadySeconds, *after.Spec.Replicas), "1 0 3")
	equal(t, "ReplicaSets after a real change", replicaSetsAfter, replicaSets+1)
}
