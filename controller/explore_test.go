package controller_test

import (
	"context"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/evenkeel-dev/evenkeel/controller"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

func TestAReplacementLosesNothingAtAnyFault(t *testing.T) {
	ktest.Explore(t, func(t testing.TB, env *ktest.Env) {
		a := &applier{rig: &rig{Env: env, t: t}, kind: statefulSetKind}
		sizes := []*unstructured.Unstructured{a.parse(statefulSetWith("1Gi", "")), a.parse(statefulSetWith("2Gi", ""))}
		a.start(Config{}, func(ctx context.Context, w *Widget) error {
			_, _, err := controller.WatchKind(a.manager, a.kind).Replacing(metav1.DeletePropagationOrphan).Apply(ctx, sizes[w.Generation-1])
			return err
		})
		a.create("a")
		a.Settle()
		a.edit(`metadata: {annotations: {theirs: one}}, spec: {replicas: 3}`)
		a.grow("a")
		a.Settle()
		a.wantField("spec.replicas", "3")
		a.wantField("metadata.annotations.theirs", `"one"`)
		a.wantField("spec.volumeClaimTemplates.0.spec.resources.requests.storage", `"2Gi"`)
		a.wantNoRecord()
	}, ktest.CRDs(crds), ktest.Except(ktest.LeaderChanges))
}

func TestAnOwnerCanBeDeletedAtAnyPointOfAReplacement(t *testing.T) {
	for _, policy := range []metav1.DeletionPropagation{"Foreground", "Orphan"} {
		t.Run(string(policy), func(t *testing.T) {
			ktest.Explore(t, func(t testing.TB, env *ktest.Env) {
				a := &applier{rig: &rig{Env: env, t: t}, kind: statefulSetKind}
				sizes := []*unstructured.Unstructured{a.parse(statefulSetWith("1Gi", "replicas: 1, ")), a.parse(statefulSetWith("2Gi", "replicas: 1, "))}
				a.Start(a.setup(Config{}, func(ctx context.Context, w *Widget) error {
					_, _, err := controller.WatchKind(a.manager, a.kind).Replacing(metav1.DeletePropagationOrphan).Apply(ctx, sizes[min(w.Generation-1, 1)])
					return err
				}), func(m *controller.Manager) error { controller.WatchKind(m, a.kind); return nil })
				a.create("a")
				a.Settle()
				a.grow("a")
				ktest.Delete[*Widget](a.Env, "a", controller.DeleteOptions{PropagationPolicy: policy})
				a.Settle()
				a.Advance(2 * time.Minute)
				want := 0
				if policy == "Orphan" {
					want = 1
				}
				equal(t, "owner exists", ktest.Exists[*Widget](a.Env, "a"), false)
				equal(t, "Pods", len(ktest.List[*corev1.Pod](a.Env)), want)
				equal(t, "StatefulSets", len(ktest.List[*appsv1.StatefulSet](a.Env)), want)
				for _, r := range ktest.List[*appsv1.ControllerRevision](a.Env) {
					equal(t, "a record is left", strings.HasPrefix(r.Name, "evenkeel"), false)
				}
			}, ktest.CRDs(crds), ktest.StandIns(), ktest.Combinations(0, 0), ktest.Except(ktest.LeaderChanges, ktest.FailedWrites, ktest.LaggingWatches, ktest.Relists), ktest.Ignore("StatefulSet", "spec", "metadata", "status"), ktest.Ignore("Pod", "metadata"), ktest.Ignore("ControllerRevision"))
		})
	}
}

func TestSharesAreTakenBackAtAnyFault(t *testing.T) {
	ktest.Explore(t, func(t testing.TB, env *ktest.Env) {
		r := &rig{Env: env, t: t}
		r.startSharing()
		ktest.Create(env, configMap("theirs", "other", "v"))
		r.Settle()
		r.createSharer("a", "theirs ours")
		r.shareIn("a", "ours")
		ktest.Delete[*Widget](env, "a")
		r.wantKeys("theirs", "other")
		r.wantKeys("ours", "gone")
	}, ktest.CRDs(crds))
}
