package controller_test

import (
	"context"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

func (a *applier) patchAs(manager, body string, sub ...string) {
	a.t.Helper()
	_, err := a.client().Patch(a.Context(), "child", types.MergePatchType, []byte(body), metav1.PatchOptions{FieldManager: manager}, sub...)
	noError(a.t, err)
	a.Settle()
}

func TestAReplacementDropsAStatusThatIsNoSubresource(t *testing.T) {
	withApplier(t, poolKind, func(t testing.TB, a *applier) {
		a.apply(`spec: {fixed: {name: one}}`)
		a.patchAs("pool-operator", `{"status":{"instances":3}}`)
		a.replace(`spec: {fixed: {name: two}}`, metav1.DeletePropagationBackground)
		noError(t, a.err)
		a.wantField("status", "absent")
	})
}

func TestAReplacedClaimIsNotTiedToTheOldVolume(t *testing.T) {
	claim := func(class string) string {
		return `spec: {storageClassName: ` + class + `, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`
	}
	for _, how := range []string{"restored", "k3s"} {
		t.Run(how, func(t *testing.T) {
			withApplier(t, schema.GroupVersionKind{Version: "v1", Kind: "PersistentVolumeClaim"}, func(t testing.TB, a *applier) {
				a.apply(claim("slow"))
				a.patchAs(strings.Replace(how, "restored", "kube-controller-manager", 1), `{"metadata":{"annotations":{"pv.kubernetes.io/bind-completed":"yes"}},"spec":{"volumeName":"old"}}`)
				if how == "restored" {
					a.restore()
				}
				a.edit(`metadata: {finalizers: null}`)
				a.replace(claim("fast"), metav1.DeletePropagationBackground)
				noError(t, a.err)
				a.wantField("spec.storageClassName", `"fast"`)
				a.wantField("spec.volumeName", "absent")
				a.wantField("metadata.annotations", "absent")
			})
		})
	}
}

func TestAServiceIsNotDeletedForAnAddressThatIsTaken(t *testing.T) {
	withApplier(t, serviceKind, func(t testing.TB, a *applier) {
		other := ktest.Create(a.Env, &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "other"}, Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}})
		a.apply(`spec: {ports: [{port: 80}]}`)
		a.replace(`spec: {clusterIP: `+other.Spec.ClusterIP+`, ports: [{port: 80}]}`, metav1.DeletePropagationBackground)
		wantError(t, a.err, "replace")
		equal(t, "the Service exists", ktest.Exists[*corev1.Service](a.Env, "child"), true)
	})
}

// remoteHeldBack leaves the replacement of an object in the namespace "system" waiting for a finalizer.
func remoteHeldBack(a *applier) (release func()) {
	_, _ = a.Clientset().CoreV1().Namespaces().Create(a.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "system"}}, metav1.CreateOptions{})
	patch := func(body string) {
		_, err := a.Dynamic().Resource(corev1.SchemeGroupVersion.WithResource(strings.ToLower(a.kind.Kind)+"s")).Namespace("system").
			Patch(a.Context(), "child", types.MergePatchType, []byte(body), metav1.PatchOptions{FieldManager: "admin"})
		noError(a.t, err)
		a.Settle()
	}
	apply := func(value string) {
		obj := a.parse(`metadata: {namespace: system}, immutable: true, data: {k: ` + value + `}`)
		a.run(func(ctx context.Context) error {
			_, _, err := controller.WatchKind(a.manager, a.kind).Replacing(metav1.DeletePropagationBackground).Apply(ctx, obj, controller.Remote)
			return err
		})
	}
	apply("AAAA")
	noError(a.t, a.err)
	patch(`{"metadata":{"finalizers":["test.example.com/hold"],"annotations":{"theirs":"private"}}}`)
	apply("BBBB")
	return func() { patch(`{"metadata":{"finalizers":null}}`) }
}

func TestTheRecordOfARemoteChildLiesBesideItAndGoesWithTheOwner(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		a := startApplier(r, configMapKind)
		release := remoteHeldBack(a)
		records := func() (namespaces string) {
			list, err := a.Clientset().AppsV1().ControllerRevisions("").List(a.Context(), metav1.ListOptions{})
			noError(t, err)
			for _, record := range list.Items {
				namespaces += record.Namespace
			}
			return namespaces
		}
		equal(t, "records in", records(), "system")
		ktest.Delete[*Widget](a.Env, "a", controller.DeleteOptions{PropagationPolicy: metav1.DeletePropagationOrphan})
		release()
		equal(t, "records in", records(), "")
		equal(t, "a exists", ktest.Exists[*Widget](a.Env, "a"), false)
	})
}

func TestOrphanedDependentsGoIfTheChildIsGivenUpInTheMiddle(t *testing.T) {
	for name, giveUp := range map[string]func(*applier){
		"the owner is deleted": func(a *applier) { ktest.Delete[*Widget](a.Env, "a") },
		"the child is pruned": func(a *applier) {
			a.run(func(ctx context.Context) error { controller.WatchKind(a.manager, a.kind).Prune(ctx); return nil })
		},
	} {
		t.Run(name, func(t *testing.T) {
			inMemory(t, func(t testing.TB, r *rig) {
				a := startApplier(r, statefulSetKind)
				a.apply(statefulSetWith("1Gi", "replicas: 2, "))
				a.edit(`metadata: {finalizers: [test.example.com/hold]}`)
				a.replace(statefulSetWith("2Gi", "replicas: 2, "), metav1.DeletePropagationOrphan)
				giveUp(a)
				equal(t, "Pods", len(ktest.List[*corev1.Pod](a.Env)), 2)
				a.edit(`metadata: {finalizers: null}`)
				equal(t, "Pods", len(ktest.List[*corev1.Pod](a.Env)), 0)
				equal(t, "StatefulSets and records", len(ktest.List[*appsv1.StatefulSet](a.Env))+len(ktest.List[*appsv1.ControllerRevision](a.Env)), 0)
				for _, owner := range ktest.List[*Widget](a.Env) {
					equal(t, "finalizers", len(owner.Finalizers), 0)
				}
			}, ktest.StandIns())
		})
	}
}

func TestARecordIsNoChild(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		a := startApplier(r, secretKind)
		remoteHeldBack(a)
		a.run(func(ctx context.Context) error {
			owned, err := controller.WatchKind(a.manager, a.kind).Owned(ctx)
			for _, o := range owned {
				equal(t, "a child's name", o.GetName(), "child")
			}
			return err
		})
	})
}

func TestARenamedControllerFinishesAReplacement(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		a := startApplier(r, statefulSetKind)
		heldBack(a)
		a.Stop()
		a.edit(`metadata: {finalizers: null}`)
		r.start(Config{FieldManager: "renamed", InheritFields: []string{"widget"}}, func(ctx context.Context, _ *Widget) error { return a.pass(ctx) })
		a.wantField("spec.replicas", "3")
		a.wantNoRecord()
	})
}

func TestAWebhookThatUsesTheNameCausesNoReplacementAtARestart(t *testing.T) {
	prefix := func(_ context.Context, c apiserver.Change) error {
		if c.Resource.Resource == "pools" && c.Before == nil {
			return unstructured.SetNestedField(c.After.Object, c.After.GetName()+"-one", "spec", "fixed", "name")
		}
		return nil
	}
	inMemory(t, func(t testing.TB, r *rig) {
		a := startApplier(r, poolKind)
		a.replace(`spec: {fixed: {name: one}}`, metav1.DeletePropagationBackground)
		old := a.stored().GetUID()
		a.Restart()
		equal(t, "UID", a.stored().GetUID(), old)
	}, ktest.CRDs(poolCRD), ktest.Admit(prefix))
}

func TestAFightOverAnImmutableFieldBacksOff(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		a := startApplier(r, schema.GroupVersionKind{Version: "v1", Kind: "Pod"})
		a.replace(`spec: {tolerations: [{key: ours, operator: Exists}], containers: [{name: c, image: i}]}`, metav1.DeletePropagationBackground)
		for range 16 {
			a.edit(`[{op: add, path: /spec/tolerations/-, value: {key: theirs, operator: Exists}}, {op: add, path: /metadata/finalizers, value: [test.example.com/hold]}]`)
			if errors.Classify(a.err).Reason == "Contested" {
				return
			}
			a.edit(`metadata: {finalizers: null}`) // As after any Pod's grace period.
		}
		t.Error("the Pod was replaced 16 times with no pause")
	})
}

func TestAFullQuotaDoesNotBlockAReplacement(t *testing.T) {
	ktest.Run(t, func(t testing.TB, env *ktest.Env) {
		a := startApplier(&rig{Env: env, t: t}, jobKind)
		a.apply(jobWith("one"))
		q := &applier{rig: a.rig, kind: schema.GroupVersionKind{Version: "v1", Kind: "ResourceQuota"}}
		q.plant(`spec: {hard: {count/jobs.batch: "1"}}`)
		q.patchAs("quota", `{"status":{"hard":{"count/jobs.batch":"1"},"used":{"count/jobs.batch":"1"}}}`, "status")
		a.replace(jobWith("two"), metav1.DeletePropagationBackground)
		// No controller lowers the quota's usage here, so the new Job has to wait for the test to.
		equal(t, "the old Job was deleted", a.logged("Replacing a child"), true)
		q.patchAs("quota", `{"status":{"used":{"count/jobs.batch":"0"}}}`, "status")
		a.await(func() bool { a.enqueue("a"); return a.err == nil })
		a.wantField("spec.template.spec.containers.0.image", `"two"`)
	}, ktest.OnCluster(&plane), ktest.Without(ktest.Idempotence))
}
