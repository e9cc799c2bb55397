package controller_test

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/reconcile"
)

func ExampleApplyAll() {
	var (
		configMaps  *controller.Kind[*corev1.ConfigMap] // from Watch
		deployments *controller.Kind[*appsv1.Deployment]
		rendered    []*unstructured.Unstructured // from a chart
	)
	_ = reconcile.Func[*Widget](func(ctx context.Context, _ *Widget) error {
		kinds := controller.Kinds{configMaps, deployments}
		kinds.Prune(ctx)
		stored, err := controller.ApplyAll(ctx, kinds, rendered)
		for i, obj := range stored {
			if obj == nil {
				reconcile.Warning(ctx, "NotApplied", "%s is out of date", rendered[i].GetName())
			}
		}
		return err
	})
}

func ExampleKind_Replacing() {
	var (
		jobs      *controller.Kind[*batchv1.Job] // from Watch
		migration *batchv1.Job
	)
	_ = reconcile.Func[*Widget](func(ctx context.Context, _ *Widget) error {
		job, _, err := jobs.Replacing(metav1.DeletePropagationBackground).Apply(ctx, migration)
		if err == nil && job.Status.Succeeded == 0 {
			return errors.Waiting("Migrating", "Job %s has not finished", job.Name)
		}
		return err
	})
}

func ExampleOwnership_shared() {
	var configMaps *controller.Kind[*corev1.ConfigMap] // from Watch
	_ = reconcile.Func[*Widget](func(ctx context.Context, w *Widget) error {
		entry := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "colors"}, Data: map[string]string{w.Name: w.Spec.Color}}
		configMaps.Prune(ctx)
		_, _, err := configMaps.Apply(ctx, entry, controller.Shared)
		return err
	})
}
