package controller_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

const sharesFinalizer = "configmaps.shares.evenkeel.dev/widget"

// sharing has each Widget share the key of its own name in the ConfigMaps that its annotation "in" lists.
func sharing(name string, inherit []string, options controller.WatchOptions[*corev1.ConfigMap]) func(*controller.Manager) error {
	return func(m *controller.Manager) error {
		configMaps := controller.Watch(m, corev1.AddToScheme, options)
		_, err := controller.New(m, Config{Name: "widget", FieldManager: name, InheritFields: inherit, For: controller.Watch[*Widget](m, widget.AddToScheme),
			Reconciler: reconcile.Func[*Widget](func(ctx context.Context, w *Widget) error {
				var shares []*corev1.ConfigMap
				for target := range strings.FieldsSeq(w.Annotations["in"]) {
					shares = append(shares, configMap(target, w.Name, "v"))
				}
				configMaps.Prune(ctx)
				_, err := controller.ApplyAll(ctx, controller.Kinds{configMaps}, shares, controller.Shared)
				return err
			})})
		return err
	}
}

func (r *rig) startSharing() {
	r.Start(sharing("widget", nil, controller.WatchOptions[*corev1.ConfigMap]{}))
}

func (r *rig) createSharer(name, in string) {
	w := widget.New(name)
	w.Annotations = map[string]string{"in": in}
	ktest.Create(r.Env, w)
}

func (r *rig) shareIn(name, in string) {
	ktest.Edit(r.Env, name, func(w *Widget) { w.Annotations["in"] = in })
}

// wantKeys compares the keys of a ConfigMap with a list such as "a b", or with "gone".
func (r *rig) wantKeys(name, want string) {
	r.t.Helper()
	got := "gone"
	if ktest.Exists[*corev1.ConfigMap](r.Env, name) {
		got = strings.Join(slices.Sorted(maps.Keys(ktest.Get[*corev1.ConfigMap](r.Env, name).Data)), " ")
	}
	equal(r.t, "the keys of "+name, got, want)
}

func sharesLifeCycle(r *rig) {
	ktest.Create(r.Env, configMap("theirs", "other", "v"))
	ktest.Create(r.Env, configMap("empty"))
	r.createSharer("a", "theirs empty ours")
	r.Settle()
	r.createSharer("b", "theirs ours")
	r.wantKeys("theirs", "a b other")
	r.shareIn("a", "")
	r.wantKeys("theirs", "b other")
	r.wantKeys("empty", "")
	r.wantKeys("ours", "b")
	ktest.Delete[*Widget](r.Env, "b")
	r.wantKeys("theirs", "other")
	r.wantKeys("ours", "gone")
	left := ktest.Get[*corev1.ConfigMap](r.Env, "theirs")
	equal(r.t, "marks left", len(left.Labels)+len(left.Annotations), 0)
	equal(r.t, "b exists", ktest.Exists[*Widget](r.Env, "b"), false)
}

func TestSharesAreTakenBackAndOnlyWhatTheyCreatedIsDeleted(t *testing.T) {
	for name, options := range map[string]controller.WatchOptions[*corev1.ConfigMap]{
		"cached": {}, "metadata only": {Mode: controller.MetadataOnly}, "uncached": {Mode: controller.Uncached},
		"hidden by a selector": {Labels: labels.SelectorFromSet(labels.Set{"x": "y"})},
		"transformed":          {Transform: func(m *corev1.ConfigMap) { m.Labels, m.Annotations = nil, nil }},
	} {
		t.Run(name, func(t *testing.T) {
			run := inMemory
			if name == "cached" {
				run = onBoth
			}
			run(t, func(t testing.TB, r *rig) {
				r.Start(sharing("widget", nil, options))
				sharesLifeCycle(r)
				equal(t, "logged", r.logged("Withdrew the share", "theirs"), true)
			})
		})
	}
}

func TestACreatedObjectStaysForWhatOthersPutInIt(t *testing.T) {
	for name, edit := range map[string]func(*corev1.ConfigMap){
		"key":        func(m *corev1.ConfigMap) { m.Data["other"] = "v" },
		"binary key": func(m *corev1.ConfigMap) { m.BinaryData = map[string][]byte{"other": {1}} },
		"annotation": func(m *corev1.ConfigMap) { m.Annotations["other"] = "v" },
	} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(t testing.TB, r *rig) {
				r.startSharing()
				r.createSharer("a", "ours")
				release := r.HoldWatch("configmaps")
				ktest.Edit(r.Env, "ours", edit)
				ktest.Delete[*Widget](r.Env, "a")
				release()
				equal(t, "our key", ktest.Get[*corev1.ConfigMap](r.Env, "ours").Data["a"], "")
			})
		})
	}
}

func TestCopiedMarksMakeNoShareAndNoCreator(t *testing.T) {
	onBoth(t, func(_ testing.TB, r *rig) {
		r.startSharing()
		r.createSharer("a", "ours")
		ours, copied := ktest.Get[*corev1.ConfigMap](r.Env, "ours"), configMap("copy")
		copied.Labels, copied.Annotations = ours.Labels, ours.Annotations
		ktest.Create(r.Env, copied)
		r.ClearHistory()
		r.Restart()
		r.wantWrites(0)
		r.shareIn("a", "copy")
		r.shareIn("a", "")
		r.wantKeys("copy", "")
	})
}

func TestSharesFollowThePruningRules(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		a := startApplier(r, configMapKind)
		share := func(ctx context.Context, name string) error {
			r.maps.Prune(ctx)
			_, _, err := r.maps.Apply(ctx, configMap(name, "k", "v"), controller.Shared)
			return err
		}
		a.run(func(ctx context.Context) error { return share(ctx, "one") })
		equal(t, "finalizers", fmt.Sprint(r.get("a").Finalizers), "["+sharesFinalizer+"]")
		r.Fail(ktest.Failure{Verb: "get", Name: "unreadable"})
		for name, pass := range map[string]func(context.Context) error{
			"no Prune":       func(context.Context) error { return nil },
			"a failed Apply": func(ctx context.Context) error { return share(ctx, "Not Valid") },
			"Keep":           func(ctx context.Context) error { r.maps.Keep(ctx, configMap("one")); return r.maps.PruneNow(ctx) },
			"a dry run":      func(ctx context.Context) error { return r.maps.DryRun().Withdraw(ctx, "", "one") },
			"a failed read": func(ctx context.Context) error {
				r.maps.Prune(ctx)
				_, err := r.maps.Live().Get(ctx, r.Namespace(), "unreadable")
				return err
			},
		} {
			a.run(pass)
			equal(t, "the share exists after "+name, ktest.Exists[*corev1.ConfigMap](r.Env, "one"), true)
		}
		ktest.Delete[*Widget](r.Env, "a", controller.DeleteOptions{PropagationPolicy: metav1.DeletePropagationOrphan})
		equal(t, "a exists", ktest.Exists[*Widget](r.Env, "a"), false)
		r.wantKeys("one", "k")
	})
}

func TestARefusedWithdrawalKeepsTheOwnerAndNoOtherShare(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.startSharing()
		r.createSharer("a", "one two")
		undo := r.Fail(ktest.Failure{Verb: "delete", Name: "one", Err: apierrors.NewForbidden(corev1.Resource("configmaps"), "one", errors.New("no"))})
		ktest.Delete[*Widget](r.Env, "a")
		r.wantKeys("two", "gone")
		equal(t, "a exists", ktest.Exists[*Widget](r.Env, "a"), true)
		undo()
		r.Restart()
		r.wantKeys("one", "gone")
	})
}

func TestARenamedControllerTakesOverItsShares(t *testing.T) {
	onBoth(t, func(_ testing.TB, r *rig) {
		r.startSharing()
		r.createSharer("a", "kept dropped")
		r.Stop()
		r.shareIn("a", "kept")
		r.Start(sharing("renamed", []string{"widget"}, controller.WatchOptions[*corev1.ConfigMap]{}))
		r.wantKeys("dropped", "gone")
		r.wantKeys("kept", "a")
		ktest.Delete[*Widget](r.Env, "a")
		r.wantKeys("kept", "gone")
	})
}

func TestFieldsThatAnObjectCannotDoWithoutDoNotKeepTheOwner(t *testing.T) {
	withApplier(t, deploymentKind, func(t testing.TB, a *applier) {
		a.apply(`metadata: {labels: {ours: one}}, `+workload("minReadySeconds: 3", "", ""), controller.Shared)
		ktest.Delete[*Widget](a.Env, "a")
		equal(t, "a exists", ktest.Exists[*Widget](a.Env, "a"), false)
		a.wantField("metadata.labels", "absent")
		a.wantField("spec.minReadySeconds", "absent")
		equal(t, "logged", a.logged("Left fields in Deployment"), true)
	})
}

func TestAShareLeavesWhatOthersHoldAndAppliesTheRest(t *testing.T) {
	withApplier(t, configMapKind, func(t testing.TB, a *applier) {
		a.plant(`data: {held: theirs, same: v, blank: ""}, binaryData: {twin: AQ==}`)
		a.try(`data: {held: ours, same: v, blank: ours, twin: ours, free: ours}`, controller.Shared)
		if wantError(t, a.err, "data.held (earlier)", "data.blank", "binaryData.twin"); !errors.Is(a.err, controller.ErrHeld) || errors.Classify(a.err).Retries() {
			t.Errorf("got %v, want a permanent ErrHeld", a.err)
		}
		a.wantField("data", `{"blank":"","free":"ours","held":"theirs","same":"v"}`)
		a.ClearHistory()
		a.Restart()
		a.wantWrites(0)

		a.edit(`data: {held: null, blank: null, free: taken}, binaryData: null`)
		wantError(t, a.err, "data.free (hand)")
		a.wantField("data", `{"blank":"ours","free":"taken","held":"ours","same":"v","twin":"ours"}`)
		ktest.Delete[*Widget](a.Env, "a")
		a.wantField("data", `{"free":"taken","same":"v"}`)
	})
	withApplier(t, serviceKind, func(t testing.TB, a *applier) {
		a.plant(`spec: {selector: {a: b}, ports: [{name: web, port: 80, targetPort: 1}]}`)
		a.try(`spec: {selector: {c: d}, ports: [{name: new, port: 81}, {port: 80, targetPort: 2, appProtocol: h2}]}`, controller.Shared)
		wantError(t, a.err, "spec.selector", `spec.ports[80,"TCP"].targetPort`)
		a.wantField("spec.selector", `{"a":"b"}`)
		a.wantField("spec.ports.0", `{"name":"web","port":80,"protocol":"TCP","targetPort":1}`)
		a.wantField("spec.ports.1.port", "81")
		for _, entry := range a.stored().GetManagedFields() {
			equal(t, entry.Manager+" has a part of port 80", strings.Contains(entry.FieldsV1.GetRawString(), ":80,"), entry.Manager == "earlier")
		}
	})
}

func TestAShareLeavesTheKeysOfAnObjectWithoutManagedFields(t *testing.T) {
	withApplier(t, configMapKind, func(t testing.TB, a *applier) {
		a.plant(`data: {held: theirs}`)
		a.edit(`metadata: {managedFields: [{}]}`)
		a.try(`data: {held: ours, free: ours}`, controller.Shared)
		wantError(t, a.err, "data.held")
		a.wantField("data", `{"free":"ours","held":"theirs"}`)
	})
}

func TestManyObjectsShareOneTargetWithoutConflicts(t *testing.T) {
	const owners = 40
	inMemory(t, func(t testing.TB, r *rig) {
		for i := range owners {
			r.create(fmt.Sprint("w", i))
		}
		server := r.startSlow(func(ctx context.Context, w *Widget) error {
			_, _, err := r.maps.Apply(ctx, configMap("shared", w.Name, "v"), controller.Unowned)
			return err
		})
		equal(t, "keys", len(ktest.Get[*corev1.ConfigMap](r.Env, "shared").Data), owners)
		equal(t, "writes", server.sent.Load(), owners)
	})
}

func TestTwoKindsWithOneFieldManagerKeepTheirOwnShares(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		var passes atomic.Int64
		r.Start(func(m *controller.Manager) error {
			configMaps := controller.Watch[*corev1.ConfigMap](m, corev1.AddToScheme)
			share := func(ctx context.Context, target string) error {
				if passes.Add(1) > 60 {
					return nil
				}
				configMaps.Prune(ctx)
				_, _, err := configMaps.Apply(ctx, configMap(target, "k", "v"), controller.Shared)
				return err
			}
			if _, err := controller.New(m, Config{Name: "widget", FieldManager: "operator", For: controller.Watch[*Widget](m, widget.AddToScheme),
				Reconciler: reconcile.Func[*Widget](func(ctx context.Context, _ *Widget) error { return share(ctx, "widgets") })}); err != nil {
				return err
			}
			_, err := controller.New(m, controller.Config[*corev1.Secret]{Name: "secret", FieldManager: "operator", For: controller.Watch[*corev1.Secret](m, corev1.AddToScheme),
				Reconciler: reconcile.Func[*corev1.Secret](func(ctx context.Context, _ *corev1.Secret) error { return share(ctx, "secrets") })})
			return err
		})
		r.create("a")
		ktest.Create(r.Env, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "a"}})
		r.Settle()
		r.wantKeys("widgets", "k")
		r.wantKeys("secrets", "k")
		equal(t, "few passes", passes.Load() < 10, true)
	})
}

func TestAShareThatCreatedAnotherKindDoesNotKeepItsOwner(t *testing.T) {
	for kind, text := range map[schema.GroupVersionKind]string{
		{Group: "networking.k8s.io", Version: "v1", Kind: "Ingress"}:           `spec: {rules: [{host: a.example.com}]}`,
		{Group: "autoscaling", Version: "v2", Kind: "HorizontalPodAutoscaler"}: `spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: d}}`,
		{Version: "v1", Kind: "PersistentVolumeClaim"}:                         `spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`,
		serviceKind:     `spec: {ports: [{port: 80}]}`,
		jobKind:         jobWith("one"),
		roleBindingKind: `subjects: [{kind: ServiceAccount, name: s}], roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: r}`,
	} {
		t.Run(kind.Kind, func(t *testing.T) {
			ktest.Run(t, func(t testing.TB, env *ktest.Env) {
				a := startApplier(&rig{Env: env, t: t}, kind)
				a.apply(text, controller.Shared)
				ktest.Delete[*Widget](env, "a")
				equal(t, "a exists", ktest.Exists[*Widget](env, "a"), false)
			}, ktest.OnCluster(&plane), ktest.Without(ktest.Idempotence))
		})
	}
}

func TestAHeldKeyHoldsUpNoWithdrawal(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		a := startApplier(r, configMapKind)
		a.plant(`data: {k: theirs}`)
		share := func(name string) {
			a.run(func(ctx context.Context) error {
				_, err := controller.ApplyAll(ctx, controller.Kinds{r.maps}, []*corev1.ConfigMap{configMap(name, "k", "v", "l", "v")}, controller.Shared)
				return errors.Join(err, r.maps.PruneNow(ctx))
			})
		}
		share("old")
		share("child")
		r.wantKeys("old", "gone")
	})
}

func TestAShareMovesBetweenUnownedAndShared(t *testing.T) {
	withApplier(t, configMapKind, func(_ testing.TB, a *applier) {
		a.plant(`data: {theirs: v}`)
		a.apply(`data: {k: one, old: v}`, controller.Unowned)
		a.apply(`data: {k: two}`, controller.Shared)
		a.wantField("data", `{"k":"two","theirs":"v"}`)
		a.apply(`data: {l: three}`, controller.Unowned)
		ktest.Delete[*Widget](a.Env, "a")
		a.wantField("data", `{"l":"three","theirs":"v"}`)
		a.wantField("metadata.labels", "absent")
	})
}

func TestAShareChangesWhatAnInheritedManagerWrote(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		_, err := r.Clientset().CoreV1().ConfigMaps(r.Namespace()).Create(r.Context(), configMap("old", "a", "stale", "other", "v"), metav1.CreateOptions{FieldManager: "manager"})
		noError(t, err)
		r.Start(sharing("widget", []string{"manager"}, controller.WatchOptions[*corev1.ConfigMap]{}))
		r.createSharer("a", "old")
		equal(t, "the value", ktest.Get[*corev1.ConfigMap](r.Env, "old").Data["a"], "v")
	})
}

func TestSharedDoesNotTakeTheUnownedFieldsOfAnotherKind(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		var passes atomic.Int64
		r.Start(func(m *controller.Manager) error {
			configMaps := controller.Watch[*corev1.ConfigMap](m, corev1.AddToScheme)
			share := func(ctx context.Context, key string, how controller.Ownership) error {
				if passes.Add(1) > 200 {
					return nil
				}
				_, _, err := configMaps.Apply(ctx, configMap("common", key, "v"), how)
				return err
			}
			if _, err := controller.New(m, Config{Name: "widget", FieldManager: "operator", For: controller.Watch[*Widget](m, widget.AddToScheme),
				Reconciler: reconcile.Func[*Widget](func(ctx context.Context, _ *Widget) error { return share(ctx, "w", controller.Unowned) })}); err != nil {
				return err
			}
			_, err := controller.New(m, controller.Config[*corev1.Secret]{Name: "secret", FieldManager: "operator", For: controller.Watch[*corev1.Secret](m, corev1.AddToScheme),
				Reconciler: reconcile.Func[*corev1.Secret](func(ctx context.Context, _ *corev1.Secret) error { return share(ctx, "s", controller.Shared) })})
			return err
		})
		r.create("a")
		ktest.Create(r.Env, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "a"}})
		r.Settle()
		equal(t, "few passes", passes.Load() < 15, true)
		r.wantKeys("common", "s w")
	})
}
