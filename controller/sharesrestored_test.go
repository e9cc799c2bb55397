package controller_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

func TestARestoredShareHasItsOwnFieldsAndNoOthers(t *testing.T) {
	for name, lose := range map[string]func(*applier){
		"restored": (*applier).restore,
		"wiped":    func(a *applier) { a.edit(`metadata: {managedFields: [{}]}`) },
	} {
		t.Run(name, func(t *testing.T) {
			withApplier(t, configMapKind, func(t testing.TB, a *applier) {
				a.plant(`data: {same: v, held: theirs}`)
				a.try(`data: {same: v, held: ours, changed: one, dropped: v}`, controller.Shared)
				a.run(func(context.Context) error { return nil })
				lose(a)
				a.try(`data: {same: v, held: ours, changed: two}`, controller.Shared)
				wantError(t, a.err, "data.held")
				a.wantField("data", `{"changed":"two","held":"theirs","same":"v"}`)

				a.run(func(context.Context) error { return nil })
				lose(a)
				ktest.Delete[*Widget](a.Env, "a")
				a.wantField("data", `{"held":"theirs","same":"v"}`)
				a.wantField("metadata.labels", "absent")
				a.wantField("metadata.annotations", "absent")
			})
		})
	}
}

func TestARestoredObjectThatAShareCreatedStillGoesWithIt(t *testing.T) {
	withApplier(t, configMapKind, func(t testing.TB, a *applier) {
		a.apply(`data: {k: v}`, controller.Shared)
		a.wantSettled()
		a.restore()
		a.wantSettled()
		ktest.Delete[*Widget](a.Env, "a")
		equal(t, "it exists", ktest.Exists[*corev1.ConfigMap](a.Env, "child"), false)
	})
}

func TestWithdrawalAfterARestoreKeepsOthersListItems(t *testing.T) {
	withApplier(t, deploymentKind, func(_ testing.TB, a *applier) {
		a.plant(workload("", "", ""))
		a.apply(`spec: {template: {spec: {containers: [{name: c, env: [{name: CA, value: v}]}]}}}`, controller.Shared)
		a.restore()
		ktest.Delete[*Widget](a.Env, "a")
		a.wantField("spec.template.spec.containers.0.image", `"i"`)
		a.wantField("spec.template.spec.containers.0.env", "absent")
		a.wantField("metadata.labels", "absent")
	})
}

// The oracle is the object as it was before the share.
func TestARestoredShareTakesBackItsListItemsAndNoOthers(t *testing.T) {
	const dns = `ports: [{containerPort: 53, protocol: UDP}]`
	for name, c := range map[string]struct {
		kind          schema.GroupVersionKind
		theirs, share string
	}{
		"an item with defaults":       {deploymentKind, workload("", "", ""), inPod(`containers: [{name: side, image: s, ` + dns + `}]`)},
		"a key with a default":        {deploymentKind, workload("", "", dns), inPod(`containers: [{name: c, ports: [{containerPort: 53}]}]`)},
		"an item that both name":      {deploymentKind, workload("", "", `env: [{name: A, value: v}]`), inPod(`containers: [{name: c, env: [{name: A, value: v}, {name: B}]}]`)},
		"an atomic list in an item":   {deploymentKind, workload("", "", ""), inPod(`containers: [{name: c, args: [x]}]`)},
		"an atomic map in an item":    {deploymentKind, workload("", "", ""), inPod(`containers: [{name: c, env: [{name: A, valueFrom: {secretKeyRef: {name: s, key: k}}}]}]`)},
		"an atomic map that both set": {deploymentKind, workload("", `nodeSelector: {pool: one}`, ""), inPod(`nodeSelector: {pool: one}`)},
		"a set":                       {deploymentKind, `metadata: {finalizers: [example.com/a]}, ` + workload("", "", ""), `metadata: {finalizers: [example.com/a, example.com/b]}`},
		"a custom kind":               {poolKind, `spec: {env: [{name: a}]}`, `spec: {env: [{name: a}, {name: b, value: v}]}`},
	} {
		t.Run(name, func(t *testing.T) {
			for history, before := range map[string]bool{"tracked": false, "wiped before": true} {
				t.Run(history, func(t *testing.T) {
					withApplier(t, c.kind, func(t testing.TB, a *applier) {
						wipe := func() { a.edit(`metadata: {managedFields: [{}]}`) }
						contents := func() string { return fmt.Sprint(a.stored().Object["spec"], a.stored().GetFinalizers()) }
						if a.plant(c.theirs); before {
							wipe()
						}
						want := contents()
						a.apply(c.share, controller.Shared)
						a.wantSettled()
						a.run(func(context.Context) error { return nil })
						wipe()
						a.apply(c.share, controller.Shared)
						a.run(func(context.Context) error { return nil })
						wipe()
						ktest.Delete[*Widget](a.Env, "a")
						equal(t, "what is left", contents(), want)
						a.edit(`metadata: {finalizers: null}`)
					})
				})
			}
		})
	}
}

func (r *rig) restoreMap(name string) {
	m := ktest.Get[*corev1.ConfigMap](r.Env, name)
	c := r.Clientset().CoreV1().ConfigMaps(m.Namespace)
	noError(r.t, c.Delete(r.Context(), name, metav1.DeleteOptions{}))
	m.ResourceVersion, m.UID, m.ManagedFields = "", "", nil
	_, err := c.Create(r.Context(), m, metav1.CreateOptions{FieldManager: "backup"})
	noError(r.t, err)
	r.Settle()
}

func TestARestoredShareHasItsAtomicMap(t *testing.T) {
	withApplier(t, deploymentKind, func(t testing.TB, a *applier) {
		a.plant(workload("", "", ""))
		a.apply(`spec: {template: {spec: {nodeSelector: {pool: one}}}}`, controller.Shared)
		a.restore()
		a.try(`spec: {template: {spec: {nodeSelector: {pool: two}}}}`, controller.Shared)
		noError(t, a.err)
		ktest.Delete[*Widget](a.Env, "a")
		a.wantField("spec.template.spec.nodeSelector", "absent")
	})
}

func TestRestoredSharesKeepWhatTheyHaveInCommon(t *testing.T) {
	onBoth(t, func(_ testing.TB, r *rig) {
		var paused atomic.Bool
		r.start(Config{}, func(ctx context.Context, w *Widget) (err error) {
			if !paused.Load() {
				_, _, err = r.maps.Apply(ctx, configMap("t", "common", "v", w.Name, "v"), controller.Shared)
			}
			return err
		})
		r.create("a")
		r.create("b")
		paused.Store(true)
		r.restoreMap("t")
		ktest.Delete[*Widget](r.Env, "a")
		r.wantKeys("t", "b common")
		ktest.Delete[*Widget](r.Env, "b")
		r.wantKeys("t", "gone")
	})
}

func TestARenamedControllerTakesBackARestoredShare(t *testing.T) {
	inMemory(t, func(_ testing.TB, r *rig) {
		r.startSharing()
		ktest.Create(r.Env, configMap("theirs", "other", "v"))
		r.createSharer("a", "theirs")
		r.Stop()
		r.restoreMap("theirs")
		ktest.Delete[*Widget](r.Env, "a")
		r.Start(sharing("new", []string{"widget"}, controller.WatchOptions[*corev1.ConfigMap]{}))
		r.wantKeys("theirs", "other")
	})
}

func TestACopyInAnotherKindIsNoRestoredShare(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.Start(func(m *controller.Manager) error {
			maps, secrets := controller.Watch[*corev1.ConfigMap](m, corev1.AddToScheme), controller.Watch[*corev1.Secret](m, corev1.AddToScheme)
			_, err := controller.New(m, Config{Name: "widget", For: controller.Watch[*Widget](m, widget.AddToScheme),
				Reconciler: reconcile.Func[*Widget](func(ctx context.Context, w *Widget) error {
					secrets.Prune(ctx)
					if _, _, err := maps.Apply(ctx, configMap("x", "k", "v"), controller.Shared); err != nil {
						return err
					}
					_, _, err := secrets.Apply(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "y"}, Data: map[string][]byte{"k": {1}}}, controller.Shared)
					return err
				})})
			return err
		})
		r.createSharer("a", "")
		m := ktest.Get[*corev1.ConfigMap](r.Env, "x")
		ktest.Create(r.Env, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "x", Labels: m.Labels, Annotations: m.Annotations}, Data: map[string][]byte{"k": {2}}})
		r.Settle()
		equal(t, "the other writer's Secret exists", ktest.Exists[*corev1.Secret](r.Env, "x"), true)
	})
}

func TestASettledShareCostsNoGetInAnyMode(t *testing.T) {
	for name, o := range map[string]controller.WatchOptions[*corev1.ConfigMap]{
		"metadata": {Mode: controller.MetadataOnly}, "on demand": {Mode: controller.OnDemand},
		"no data":        {Transform: func(m *corev1.ConfigMap) { m.Data = nil }},
		"no annotations": {Transform: func(m *corev1.ConfigMap) { m.Annotations = nil }},
	} {
		t.Run(name, func(t *testing.T) {
			inMemory(t, func(t testing.TB, r *rig) {
				r.Start(sharing("widget", nil, o))
				r.createSharer("a", "ours")
				r.Settle()
				r.ClearHistory()
				for range 3 {
					r.grow("a")
					r.Settle()
				}
				equal(t, "gets", r.mapRequests("get"), 0)
			})
		})
	}
}

func TestARestoredShareSparesWhatWasAddedSinceItsLastPass(t *testing.T) {
	withApplier(t, poolKind, func(_ testing.TB, a *applier) {
		a.plant(`spec: {note: x}`)
		a.apply(`spec: {backup: {schedule: s}, users: [{name: u}], values: {ours: 1}}`, controller.Shared)
		a.run(func(context.Context) error { return nil })
		a.edit(`spec: {backup: {owner: them}, users: [{name: u}, {name: theirs}], values: {theirs: 1}}`)
		a.restore()
		ktest.Delete[*Widget](a.Env, "a")
		a.wantField("spec.backup", `{"keep":7,"owner":"them"}`)
		a.wantField("spec.users", `[{"name":"theirs"}]`)
		a.wantField("spec.values", `{"theirs":1}`)
	})
}
