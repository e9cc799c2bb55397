package controller_test

import (
	"context"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

func (r *rig) runningPod(name string) *corev1.Pod {
	ktest.Create(r.Env, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"name": name}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "c", Image: "i"}}},
	})
	return ktest.EditStatus(r.Env, name, func(p *corev1.Pod) {
		p.Status.Phase, p.Status.Conditions = corev1.PodRunning, []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	})
}

func TestEvictRespectsTheBudgetAndTheUIDAndIsSeenAtOnce(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		r.start(Config{}, nothing)
		ctx, pods := r.Context(), controller.Watch[*corev1.Pod](r.manager, corev1.AddToScheme)
		_, _ = r.Clientset().CoreV1().ServiceAccounts(r.Namespace()).Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}, metav1.CreateOptions{})
		free, guarded := r.runningPod("free"), r.runningPod("guarded")
		ktest.Create(r.Env, &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Name: "b"}, Spec: policyv1.PodDisruptionBudgetSpec{
			MinAvailable: new(intstr.FromInt32(1)), Selector: &metav1.LabelSelector{MatchLabels: guarded.Labels},
		}})
		defer r.HoldWatch("pods")()
		err := pods.Evict(ctx, guarded)
		if v := errors.Classify(err); !v.Poll || v.Failed || !apierrors.IsTooManyRequests(err) {
			t.Errorf("got %v, want Waiting", err)
		}
		noError(t, pods.DryRun().Evict(ctx, free))
		equal(t, "exists after a dry run", ktest.Exists[*corev1.Pod](r.Env, "free"), true)
		noError(t, pods.Evict(ctx, free))
		_, err = pods.Get(ctx, r.Namespace(), "free")
		equal(t, "is gone for reads", apierrors.IsNotFound(err), true)

		ktest.Delete[*corev1.Pod](r.Env, "guarded")
		ktest.Delete[*policyv1.PodDisruptionBudget](r.Env, "b")
		r.runningPod("guarded")
		noError(t, pods.Evict(ctx, guarded))
		equal(t, "the new Pod exists", ktest.Exists[*corev1.Pod](r.Env, "guarded"), true)
		wantError(t, r.maps.Evict(ctx, configMap("m")), "only Pods")
	})
}

func TestScaleWritesOnlyAChangeAndIsSeenAtOnce(t *testing.T) {
	for _, c := range []struct {
		kind                  schema.GroupVersionKind
		resource, text, field string
	}{{deploymentKind, "deployments", workload("", "", ""), "replicas"}, {poolKind, "pools", `spec: {replicas: 9}`, "instances"}} {
		withApplier(t, c.kind, func(t testing.TB, a *applier) {
			a.plant(c.text)
			ctx, kind := a.Context(), controller.WatchKind(a.manager, c.kind)
			a.Settle()
			defer a.HoldWatch(c.resource)()
			old := a.stored()
			for _, want := range []int32{4, 0} {
				a.ClearHistory()
				noError(t, errors.Join(kind.Scale(ctx, old, want), kind.Scale(ctx, old, want), kind.DryRun().Scale(ctx, old, 7)))
				now, err := kind.Get(ctx, a.Namespace(), "child")
				noError(t, err)
				got, _, _ := unstructured.NestedInt64(now.Object, "spec", c.field)
				equal(t, "the count", got, int64(want))
				a.wantWrites(1)
			}
			noError(t, a.client().Delete(ctx, "child", metav1.DeleteOptions{}))
			a.plant(c.text)
			equal(t, "another object of the name is not found", apierrors.IsNotFound(kind.Scale(ctx, old, 5)), true)
			wantError(t, a.maps.Scale(ctx, ktest.Create(a.Env, configMap("m")), 1), "no scale subresource")
		})
	}
}

func TestScaleRepairsACountThatSomeoneChanges(t *testing.T) {
	inMemory(t, func(_ testing.TB, r *rig) {
		a := startApplier(r, deploymentKind)
		a.plant(workload("", "", ""))
		target := a.stored()
		a.run(func(ctx context.Context) error { return controller.WatchKind(a.manager, a.kind).Scale(ctx, target, 0) })
		a.edit(`spec: {replicas: 5}`)
		a.wantField("spec.replicas", "0")
	})
}

func TestSubresourcesAndDryRunsPassTheFence(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		a := startApplier(r, deploymentKind)
		a.plant(workload("", "", ""))
		pod := r.runningPod("p")
		pods, deployments := controller.Watch[*corev1.Pod](r.manager, corev1.AddToScheme), controller.Watch[*appsv1.Deployment](r.manager, appsv1.AddToScheme)
		var ended context.Context
		a.run(func(ctx context.Context) error { ended = context.WithoutCancel(ctx); return nil })
		wantError(t, pods.Evict(ended, pod), "its pass has ended")
		wantError(t, pods.DryRun().Delete(ended, pod), "its pass has ended")
		wantError(t, deployments.Scale(ended, ktest.Get[*appsv1.Deployment](r.Env, "child"), 3), "its pass has ended")
	})
}

func TestADryRunIsJudgedAndLeavesNoTrace(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		a := startApplier(r, configMapKind)
		a.apply(`data: {k: stored}`)
		before, owner, dry := a.stored(), r.get("a"), r.maps.DryRun()
		a.run(func(ctx context.Context) error {
			for _, c := range []struct {
				name, value string
				want        controller.Outcome
			}{{"child", "new", controller.Updated}, {"child", "stored", controller.Unchanged}, {"absent", "new", controller.Created}} {
				got, outcome, err := dry.Apply(ctx, configMap(c.name, "k", c.value))
				if err != nil {
					return err
				}
				equal(t, "the result", got.Data["k"]+" "+string(outcome), c.value+" "+string(c.want))
			}
			_, _, err := dry.Apply(ctx, configMap("child", "not valid", "v"))
			wantError(t, err, "not valid")
			child, err := r.maps.Get(ctx, r.Namespace(), "child")
			if err != nil {
				return err
			}
			_, _, shareErr := dry.Apply(ctx, configMap("absent"), controller.Shared)
			_, createErr := dry.Create(ctx, configMap("absent"))
			_, updateErr := dry.Update(ctx, child, func(m *corev1.ConfigMap) error { m.Data["k"] = "new"; return nil })
			_, patchErr := dry.Patch(ctx, child, types.MergePatchType, []byte(`{"data":{"k":"new"}}`))
			_, statusErr := r.widgets.DryRun().UpdateStatus(ctx, owner, func(w *Widget) error { w.Status.ObservedGeneration = 9; return nil })
			dry.Prune(ctx)
			deleteErr := dry.Delete(ctx, child)
			owned, err := r.maps.Owned(ctx)
			if len(owned) != 1 || owned[0].Data["k"] != "stored" {
				t.Errorf("reads see %v", owned)
			}
			return errors.Join(err, shareErr, createErr, updateErr, patchErr, statusErr, deleteErr)
		})
		noError(t, a.err)
		equal(t, "the child's version", a.stored().GetResourceVersion(), before.GetResourceVersion())
		equal(t, "the owner's version", r.get("a").ResourceVersion, owner.ResourceVersion)
		r.wantKeys("absent", "gone")

		a.run(func(ctx context.Context) error {
			r.maps.Prune(ctx)
			_, _, err := dry.Apply(ctx, configMap("child"))
			return err
		})
		r.wantKeys("child", "k")
	})
}

func TestADryRunAgreesWithTheApplyThatNeedsAPatchOrAReplacement(t *testing.T) {
	withApplier(t, deploymentKind, func(t testing.TB, a *applier) {
		a.apply(workload("", "", ""))
		before := a.stored().GetResourceVersion()
		rehearse := func(text string, handle func(*controller.Kind[*unstructured.Unstructured]) *controller.Kind[*unstructured.Unstructured]) (outcome controller.Outcome) {
			obj := a.parse(text)
			a.run(func(ctx context.Context) (err error) {
				_, outcome, err = handle(controller.WatchKind(a.manager, a.kind)).Apply(ctx, obj)
				return err
			})
			return outcome
		}
		plain := (*controller.Kind[*unstructured.Unstructured]).DryRun
		equal(t, "outcome", rehearse(workload("strategy: {type: Recreate}", "", ""), plain), controller.Updated)
		noError(t, a.err)
		selector := `spec: {selector: {matchLabels: {c: d}}, template: {metadata: {labels: {c: d}}, spec: {containers: [{name: c, image: i}]}}}`
		rehearse(selector, plain)
		wantError(t, a.err, "immutable")
		equal(t, "outcome", rehearse(selector, func(k *controller.Kind[*unstructured.Unstructured]) *controller.Kind[*unstructured.Unstructured] {
			return k.Replacing(metav1.DeletePropagationBackground).DryRun()
		}), controller.Created)
		noError(t, a.err)
		equal(t, "the version", a.stored().GetResourceVersion(), before)
	})
}
