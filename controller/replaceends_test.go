package controller_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

func orphanHeldBack(r *rig) *applier {
	a := startApplier(r, statefulSetKind)
	a.apply(statefulSetWith("1Gi", "replicas: 2, "))
	a.edit(`metadata: {finalizers: [test.example.com/hold]}`)
	a.replace(statefulSetWith("2Gi", "replicas: 2, "), metav1.DeletePropagationOrphan)
	return a
}

func TestForegroundDeleteLeavesNoPods(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		a := orphanHeldBack(r)
		ktest.Delete[*Widget](a.Env, "a", controller.DeleteOptions{PropagationPolicy: metav1.DeletePropagationForeground})
		a.edit(`metadata: {finalizers: null}`)
		a.Advance(5 * time.Minute)
		equal(t, "owner exists", ktest.Exists[*Widget](a.Env, "a"), false)
		equal(t, "Pods", len(ktest.List[*corev1.Pod](a.Env)), 0)
	}, ktest.StandIns())
}

func TestOneRefusalOfTheHeirLeavesNoPods(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		a := orphanHeldBack(r)
		ktest.Delete[*Widget](a.Env, "a")
		quota := apierrors.NewForbidden(appsv1.Resource("statefulsets"), "child", errors.New("exceeded quota: q, requested: count/statefulsets.apps=1, used: count/statefulsets.apps=1, limited: count/statefulsets.apps=1"))
		undo := a.Fail(ktest.Failure{Verb: "apply", Resource: "statefulsets", Err: quota})
		a.edit(`metadata: {finalizers: null}`)
		a.Advance(6 * time.Second)
		undo()
		a.Advance(5 * time.Minute)
		equal(t, "Pods", len(ktest.List[*corev1.Pod](a.Env)), 0)
	}, ktest.StandIns())
}

// No stand-in runs here, so the heir waits for its controller.
func TestAChildThatIsWantedAgainTakesItsHeir(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		a := startApplier(r, statefulSetKind)
		a.apply(statefulSetWith("1Gi", ""))
		a.patchAs("kube-controller-manager", `{"status":{"observedGeneration":1}}`, "status")
		a.edit(`metadata: {finalizers: [test.example.com/hold]}`)
		a.replace(statefulSetWith("2Gi", ""), metav1.DeletePropagationOrphan)
		a.run(func(ctx context.Context) error { controller.WatchKind(a.manager, a.kind).Prune(ctx); return nil })
		a.edit(`metadata: {finalizers: null}`)
		a.enqueue("a")
		heir := a.stored().GetUID()
		a.replace(statefulSetWith("2Gi", ""), metav1.DeletePropagationOrphan)
		a.patchAs("kube-controller-manager", `{"status":{"observedGeneration":1}}`, "status")
		a.Advance(10 * time.Minute)
		noError(t, a.err)
		equal(t, "UID", a.stored().GetUID(), heir)
		a.wantNoRecord()
	})
}

func TestTheHeirOfADeletedOwnerWaitsForItsController(t *testing.T) {
	withApplier(t, statefulSetKind, func(t testing.TB, a *applier) {
		a.apply(statefulSetWith("1Gi", ""))
		a.patchAs("kube-controller-manager", `{"status":{"observedGeneration":1}}`, "status")
		a.edit(`metadata: {finalizers: [test.example.com/hold]}`)
		old := a.stored().GetUID()
		a.replace(statefulSetWith("2Gi", ""), metav1.DeletePropagationOrphan)
		ktest.Delete[*Widget](a.Env, "a")
		a.edit(`metadata: {finalizers: null}`)
		a.await(func() bool {
			heir, err := a.client().Get(a.Context(), "child", metav1.GetOptions{})
			return err == nil && heir.GetManagedFields()[0].Manager == "evenkeel-heir-"+string(old)
		})
		a.patchAs("kube-controller-manager", `{"status":{"observedGeneration":1}}`, "status")
		a.await(func() bool { return !ktest.Exists[*Widget](a.Env, "a") })
		equal(t, "the heir exists", ktest.Exists[*appsv1.StatefulSet](a.Env, "child"), false)
	})
}

func TestGivingUpAReplacementSparesAnotherOwnersChild(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		_, _ = r.Clientset().CoreV1().Namespaces().Create(r.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "system"}}, metav1.CreateOptions{})
		a := &applier{rig: r, kind: statefulSetKind}
		sets := r.Clientset().AppsV1().StatefulSets("system")
		var pausedA atomic.Bool
		r.start(Config{}, func(ctx context.Context, w *Widget) error {
			k := controller.WatchKind(a.manager, a.kind)
			if w.Name == "a" && pausedA.Load() {
				return nil
			}
			_, _, err := k.Replacing(metav1.DeletePropagationOrphan).Apply(ctx, a.parse(`metadata: {namespace: system}, `+statefulSetWith([]string{"1Gi", "2Gi"}[w.Generation-1], "")), controller.Remote)
			return err
		})
		patch := func(body string) {
			_, err := sets.Patch(r.Context(), "child", "application/merge-patch+json", []byte(body), metav1.PatchOptions{FieldManager: "hand"})
			noError(t, err)
			r.Settle()
		}
		r.create("a")
		patch(`{"metadata":{"finalizers":["test.example.com/hold"]}}`)
		r.grow("a")
		pausedA.Store(true)
		patch(`{"metadata":{"finalizers":null}}`)
		r.create("b")
		theirs, err := sets.Get(r.Context(), "child", metav1.GetOptions{})
		noError(t, err)
		ktest.Delete[*Widget](r.Env, "a")
		now, err := sets.Get(r.Context(), "child", metav1.GetOptions{})
		noError(t, err)
		equal(t, "the UID of b's child", now.UID, theirs.UID)
	}, ktest.StandIns())
}

// No stand-in runs here, so the second replacement comes before the dependents are adopted.
func TestASecondReplacementKeepsTheHeir(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		a := startApplier(r, statefulSetKind)
		a.apply(statefulSetWith("1Gi", ""))
		a.patchAs("kube-controller-manager", `{"status":{"observedGeneration":1}}`, "status")
		a.replace(statefulSetWith("2Gi", ""), metav1.DeletePropagationOrphan)
		heir := func() bool {
			all := ktest.List[*appsv1.ControllerRevision](a.Env)
			return len(all) == 1 && strings.Contains(string(all[0].Data.Raw), `"heir"`)
		}
		equal(t, "a heir after the first", heir(), true)
		a.edit(`metadata: {finalizers: [test.example.com/hold]}`)
		a.replace(statefulSetWith("3Gi", ""), metav1.DeletePropagationOrphan)
		equal(t, "a heir after the second", heir(), true)
	})
}

func TestTheHeirMakesNoNewClaims(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		a := startApplier(r, statefulSetKind)
		a.apply(statefulSetWith("1Gi", "replicas: 1, "))
		a.edit(`metadata: {finalizers: [test.example.com/hold]}`)
		a.replace(statefulSetWith("2Gi", "replicas: 3, podManagementPolicy: Parallel, "), metav1.DeletePropagationOrphan)
		ktest.Delete[*Widget](a.Env, "a")
		before := len(ktest.List[*corev1.PersistentVolumeClaim](a.Env))
		a.edit(`metadata: {finalizers: null}`)
		a.Advance(5 * time.Minute)
		equal(t, "claims", len(ktest.List[*corev1.PersistentVolumeClaim](a.Env)), before)
	}, ktest.StandIns())
}
