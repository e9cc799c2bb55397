package controller_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/finalizer"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

// These are stored in clusters, so the tests spell them out.
const (
	ownerLabel    = "evenkeel.dev/owner-uid"
	mapsFinalizer = "configmaps.children.evenkeel.dev/widget"
)

// farNamespace makes a second namespace, which holds the ConfigMap "bystander".
func (r *rig) farNamespace() string {
	r.t.Helper()
	far := r.Namespace() + "-far"
	ktest.Create(r.Env, mapIn(far, "bystander"))
	return far
}

func mapIn(namespace, name string, pairs ...string) *corev1.ConfigMap {
	m := configMap(name, pairs...)
	m.Namespace = namespace
	return m
}

func (r *rig) wantMaps(when, want string) {
	r.t.Helper()
	equal(r.t, "ConfigMaps "+when, strings.Join(r.mapNames(), " "), want)
}

func (r *rig) applyingIn(namespace string, ownership ...controller.Ownership) reconcile.Func[*Widget] {
	return func(ctx context.Context, w *Widget) error {
		_, _, err := r.maps.Apply(ctx, mapIn(namespace, "copy", "from", w.Name), append(ownership, controller.Remote)...)
		return err
	}
}

func TestAChildInAnotherNamespaceIsRepairedPrunedAndDeletedWithItsOwner(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		far := r.farNamespace()
		r.start(withConditions(), func(ctx context.Context, w *Widget) error {
			if _, _, err := r.maps.Apply(ctx, mapIn(far, fmt.Sprint(w.Name, w.Spec.Size), "k", "v"), controller.Remote); err != nil {
				return err
			}
			r.maps.Prune(ctx)
			owned, err := r.maps.Owned(ctx)
			w.Status.Size = len(owned)
			return err
		})
		w := r.create("a")
		child := ktest.Get[*corev1.ConfigMap](r.Env, far+"/a0")
		equal(t, "owner references", len(child.OwnerReferences), 0)
		equal(t, "label", child.Labels[ownerLabel], string(w.UID))
		equal(t, "annotation", child.Annotations["evenkeel.dev/owner"], "Widget.test.example.com "+r.Namespace()+"/a")
		equal(t, "finalizers", strings.Join(w.Finalizers, " "), mapsFinalizer)
		equal(t, "conditions", triple(w.Status.Conditions), "TFF")
		equal(t, "first write", r.Writes()[0].Resource, "widgets")

		ktest.Edit(r.Env, far+"/a0", func(m *corev1.ConfigMap) { m.Data["k"] = "drift" })
		equal(t, "data after drift", r.data(far+"/a0"), "map[k:v]")
		ktest.Delete[*corev1.ConfigMap](r.Env, far+"/a0")
		r.create("b")
		r.wantMaps("after a child's deletion", "a0 b0 bystander")
		equal(t, "children", r.grow("a").Status.Size, 1)
		r.wantMaps("after a rename", "a1 b0 bystander")

		r.ClearHistory()
		r.Restart()
		r.wantWrites(0)
		ktest.Delete[*Widget](r.Env, "a")
		r.wantMaps("after the owner's deletion", "b0 bystander")
		equal(t, "the owner exists", ktest.Exists[*Widget](r.Env, "a"), false)
		r.wantNoErrorLogged()
	})
}

func TestAClusterScopedChildIsCreatedOnceAndGoesWithAnOwnerDeletedDuringAnOutage(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		var gizmos *controller.Kind[*widget.Gizmo]
		r.Start(func(m *controller.Manager) error {
			gizmos = controller.Watch[*widget.Gizmo](m, widget.AddToScheme)
			return nil
		}, r.setup(Config{}, func(ctx context.Context, _ *Widget) error {
			owned, err := gizmos.Owned(ctx)
			if err == nil && len(owned) == 0 {
				_, err = gizmos.Create(ctx, &widget.Gizmo{ObjectMeta: metav1.ObjectMeta{GenerateName: "g-"}})
			}
			return err
		}))
		r.Fail(ktest.Failure{Verb: "create", Resource: "gizmos", Times: 1, LoseResponse: true})
		w := r.create("a")
		count := func() int {
			list, err := r.Dynamic().Resource(widget.GroupVersion.WithResource("gizmos")).List(r.Context(), metav1.ListOptions{LabelSelector: ownerLabel + "=" + string(w.UID)})
			noError(t, err)
			return len(list.Items)
		}
		r.Restart()
		equal(t, "children", count(), 1)
		equal(t, "finalizers", strings.Join(w.Finalizers, " "), "gizmos.test.example.com.children.evenkeel.dev/widget")
		r.Stop()
		ktest.Delete[*Widget](r.Env, "a")
		r.Restart()
		equal(t, "children afterwards", count(), 0)
		equal(t, "the owner exists", ktest.Exists[*Widget](r.Env, "a"), false)
	})
}

func TestARemoteChildThatTheCacheNeverSawStillGoesWithItsOwner(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		far := r.farNamespace()
		r.start(Config{}, r.applyingIn(far))
		r.HoldWatch("configmaps")
		r.Fail(ktest.Failure{Verb: "apply", Resource: "configmaps", LoseResponse: true})
		r.create("a")
		r.wantMaps("after the lost response", "bystander copy")
		ktest.Delete[*Widget](r.Env, "a")
		r.wantMaps("afterwards", "bystander")
	}, ktest.Retries(0))
}

func TestNoRemoteChildComesBeforeTheFinalizerOrOutlivesIt(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		far := r.farNamespace()
		r.start(Config{}, r.applyingIn(far))
		undo := r.Fail(ktest.Failure{Verb: "patch", Resource: "widgets"})
		r.create("a")
		r.wantMaps("with no finalizer", "bystander")
		undo()
		undo = r.Fail(ktest.Failure{Verb: "delete", Resource: "configmaps"})
		ktest.Delete[*Widget](r.Env, "a")
		equal(t, "the owner waits", ktest.Exists[*Widget](r.Env, "a"), true)
		r.Fail(ktest.Failure{Verb: "delete", Resource: "configmaps", Times: 1, LoseResponse: true})
		undo()
		r.wantMaps("afterwards", "bystander")
		equal(t, "the owner exists", ktest.Exists[*Widget](r.Env, "a"), false)
	})
}

func TestAnotherOwnersRemoteChildIsNeitherTakenNorDeleted(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		far := r.farNamespace()
		r.start(withConditions(), r.applyingIn(far, controller.Adopt))
		r.create("a")
		refusal := ready(r.create("b"))
		equal(t, "reason", refusal.Reason, "NotOwned")
		equal(t, "names the owner", strings.Contains(refusal.Message, r.Namespace()+"/a"), true)
		ktest.Delete[*Widget](r.Env, "b")
		equal(t, "data", r.data(far+"/copy"), "map[from:a]")
		r.create("c")
		ktest.Delete[*Widget](r.Env, "a")
		equal(t, "data once the name is free", r.data(far+"/copy"), "map[from:c]")
	})
}

func TestNamesakesOfARemoteChildAndOfItsOwnerAreStrangers(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		far := r.farNamespace()
		r.start(withConditions(), r.applyingIn(far))
		r.create("a")
		r.Stop()
		ktest.Edit(r.Env, "a", func(w *Widget) { w.Finalizers = nil })
		ktest.Delete[*Widget](r.Env, "a")
		r.create("a")
		r.Restart()
		equal(t, "reason of the owner's namesake", ready(r.get("a")).Reason, "NotOwned")
		ktest.Delete[*corev1.ConfigMap](r.Env, far+"/copy")
		equal(t, "conditions", triple(r.get("a").Status.Conditions), "TFF")

		r.HoldWatch("configmaps")
		ktest.Delete[*corev1.ConfigMap](r.Env, far+"/copy")
		ktest.Create(r.Env, mapIn(far, "copy", "from", "a user"))
		ktest.Delete[*Widget](r.Env, "a")
		equal(t, "the child's namesake", r.data(far+"/copy"), "map[from:a user]")
	})
}

func TestCleanupRunsWhileRemoteChildrenAreStillThere(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		var seen notebook
		r.start(Config{Finalizer: finalizer.New(finalizerName, func(ctx context.Context, _ *Widget) error {
			owned, err := r.maps.Owned(ctx)
			seen.add(len(owned))
			return err
		})}, r.applyingIn(r.farNamespace()))
		r.create("a")
		ktest.Delete[*Widget](r.Env, "a")
		equal(t, "children at cleanup", seen.String(), "1")
		r.wantMaps("afterwards", "bystander")
	})
}

func TestCleanupIsToldWhyItCannotMakeAFirstRemoteChild(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.start(Config{Finalizer: finalizer.New(finalizerName, r.applyingIn(r.farNamespace()))}, nothing)
		r.create("a")
		ktest.Delete[*Widget](r.Env, "a")
		r.wantMaps("afterwards", "bystander")
		equal(t, "the remedy is logged", r.logged(mapsFinalizer, "controller.Unowned"), true)
	})
}

func TestTheCleanupOfAnUnclaimedOwnerCannotMakeAFirstRemoteChild(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		config := unclaimedAt(1, finalizerName)
		config.Finalizer.Cleanup = r.applyingIn(r.farNamespace())
		r.start(config, nothing)
		r.create("a")
		r.grow("a")
		r.wantMaps("afterwards", "bystander")
		equal(t, "the remedy is logged", r.logged(mapsFinalizer, "controller.Unowned"), true)
	})
}

func TestAnOwnerWaitsForAKindOfChildThatIsNoLongerDeclared(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.start(Config{}, nothing)
		w := widget.New("a")
		w.Finalizers = []string{"secrets.children.evenkeel.dev/widget"}
		ktest.Create(r.Env, w)
		ktest.Delete[*Widget](r.Env, "a")
		equal(t, "the remedy is logged", r.logged("secrets", "Watch it in Setup"), true)
		controller.Watch[*corev1.Secret](r.manager, corev1.AddToScheme)
		r.Settle()
		equal(t, "the owner exists", ktest.Exists[*Widget](r.Env, "a"), false)
	})
}

func TestRemoteChildrenStillGoWithTheirOwnersAfterTheControllerIsRenamed(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		far := r.farNamespace()
		r.start(Config{}, func(ctx context.Context, w *Widget) error {
			_, _, err := r.maps.Apply(ctx, mapIn(far, w.Name), controller.Remote)
			return err
		})
		r.create("early")
		r.create("late")
		r.Stop()
		ktest.Delete[*Widget](r.Env, "early")

		r.Start(func(m *controller.Manager) error {
			controller.Watch[*corev1.ConfigMap](m, corev1.AddToScheme)
			_, err := controller.New(m, Config{
				Name: "renamed", For: controller.Watch[*Widget](m, widget.AddToScheme), Reconciler: reconcile.Func[*Widget](nothing),
				InheritFields: []string{"widget"}, Finalizer: &finalizer.Finalizer[*Widget]{Retired: []string{mapsFinalizer}},
			})
			return err
		})
		r.wantMaps("after a deletion during the upgrade", "bystander late")
		equal(t, "finalizers", strings.Join(r.get("late").Finalizers, " "), "configmaps.children.evenkeel.dev/renamed")
		ktest.Delete[*Widget](r.Env, "late")
		r.wantMaps("after a later deletion", "bystander")
		equal(t, "owners", len(ktest.List[*Widget](r.Env)), 0)
	})
}

func TestCleanupHasTheRemoteChildrenOfAnOwnerDeletedDuringARename(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		far := r.farNamespace()
		r.start(Config{Finalizer: finalizer.New(finalizerName, nothing)}, r.applyingIn(far))
		r.create("a")
		r.Stop()
		ktest.Delete[*Widget](r.Env, "a")

		var seen notebook
		r.Start(func(m *controller.Manager) error {
			maps := controller.Watch[*corev1.ConfigMap](m, corev1.AddToScheme)
			cleanup := finalizer.New(finalizerName, func(ctx context.Context, _ *Widget) error {
				owned, err := maps.Owned(ctx)
				if err != nil {
					return err
				}
				seen.add(len(owned))
				_, _, err = maps.Apply(ctx, mapIn(far, "copy", "state", "draining"), controller.Remote)
				return err
			})
			cleanup.Retired = []string{mapsFinalizer}
			_, err := controller.New(m, Config{
				Name: "renamed", For: controller.Watch[*Widget](m, widget.AddToScheme), Reconciler: reconcile.Func[*Widget](nothing),
				InheritFields: []string{"widget"}, Finalizer: cleanup,
			})
			return err
		})
		equal(t, "children at cleanup", seen.String(), "1")
		equal(t, "the owner exists", ktest.Exists[*Widget](r.Env, "a"), false)
		r.wantMaps("afterwards", "bystander")
	})
}

func TestRetiringTheFinalizerOfAKindOfChildUnderBothNamesLetsGoOfIt(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		retired := []string{"secrets.children.evenkeel.dev/old", "secrets.children.evenkeel.dev/widget"}
		for _, name := range []string{"deleted", "living"} {
			w := widget.New(name)
			w.Finalizers = retired
			ktest.Create(r.Env, w)
		}
		ktest.Delete[*Widget](r.Env, "deleted")
		r.start(Config{Finalizer: &finalizer.Finalizer[*Widget]{Retired: retired}}, nothing)
		equal(t, "the deleted owner exists", ktest.Exists[*Widget](r.Env, "deleted"), false)
		equal(t, "finalizers", len(r.get("living").Finalizers), 0)
	})
}

func TestAChildWhoseFinalizerIsRetiredIsRefused(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		config := withConditions()
		config.Finalizer = &finalizer.Finalizer[*Widget]{Retired: []string{mapsFinalizer}}
		r.start(config, r.applyingIn(r.farNamespace()))
		message := ready(r.create("a")).Message
		equal(t, "the remedy is in "+message, containsAll(message, mapsFinalizer, "Retired", "Unowned"), true)
		r.wantMaps("after the refusal", "bystander")
	})
}

func TestCleanupCannotMakeAChildWhoseFinalizerIsRetired(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		w := widget.New("a")
		w.Finalizers = []string{finalizerName, mapsFinalizer}
		ktest.Create(r.Env, w)
		ktest.Delete[*Widget](r.Env, "a")
		cleanup := finalizer.New(finalizerName, r.applyingIn(r.farNamespace()))
		cleanup.Retired = []string{mapsFinalizer}
		r.start(Config{Finalizer: cleanup}, nothing)
		r.wantMaps("afterwards", "bystander")
		equal(t, "the remedy is logged", r.logged(mapsFinalizer, "Retired", "Unowned"), true)
	})
}

func TestARemoteChildGoesWithItsOwnerAfterItsNamespaceHasLeftTheScope(t *testing.T) {
	inMemory(t, func(_ testing.TB, r *rig) {
		far, chosen := r.farNamespace(), labels.Set{"chosen": "yes"}
		ktest.Edit(r.Env, far, func(n *corev1.Namespace) { n.Labels = chosen })
		r.Start(func(m *controller.Manager) error {
			r.maps = controller.Watch(m, corev1.AddToScheme, controller.WatchOptions[*corev1.ConfigMap]{NamespaceLabels: chosen.AsSelector()})
			_, err := controller.New(m, Config{Name: "widget", For: controller.Watch[*Widget](m, widget.AddToScheme), Reconciler: r.applyingIn(far)})
			return err
		})
		r.create("a")
		r.wantMaps("at first", "bystander copy")
		ktest.Edit(r.Env, far, func(n *corev1.Namespace) { n.Labels = nil })
		ktest.Delete[*Widget](r.Env, "a")
		r.wantMaps("afterwards", "bystander")
	})
}

func TestAnOwnerWaitsForChildrenThatOnlyAnotherVersionServes(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.start(Config{}, nothing)
		retired := widget.GroupVersion.WithKind("Gizmo")
		retired.Version = "v1alpha0"
		controller.WatchKind(r.manager, retired, untypedOptions{Optional: true})
		for name, finalizer := range map[string]string{"served": "gizmos.", "gone": "things."} {
			w := widget.New(name)
			w.Finalizers = []string{finalizer + retired.Group + ".children.evenkeel.dev/widget"}
			ktest.Create(r.Env, w)
			ktest.Delete[*Widget](r.Env, name)
			equal(t, "the owner of children that are "+name+" exists", ktest.Exists[*Widget](r.Env, name), name == "served")
		}
	})
}
