// Package foo is a whole controller: it keeps one nginx Deployment for each Foo.
package foo

import (
	"context"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/examples/foo/v1alpha1"
	"github.com/evenkeel-dev/evenkeel/finalizer"
	"github.com/evenkeel-dev/evenkeel/reconcile"
)

// Setup adds the Foo controller to m.
func Setup(m *controller.Manager) error {
	return WithCleanup(func(ctx context.Context, foo *v1alpha1.Foo) error {
		// Release outside resources here. The Deployment goes with its owner.
		logr.FromContextOrDiscard(ctx).Info("Cleaned up", "uid", foo.UID)
		return nil
	})(m)
}

// WithCleanup returns a Setup whose finalizer calls cleanup.
func WithCleanup(cleanup func(context.Context, *v1alpha1.Foo) error) func(*controller.Manager) error {
	return func(m *controller.Manager) error {
		_, err := controller.New(m, controller.Config[*v1alpha1.Foo]{
			Name:       "foo",
			For:        controller.Watch[*v1alpha1.Foo](m, v1alpha1.AddToScheme),
			Reconciler: &reconciler{deployments: controller.Watch[*appsv1.Deployment](m, appsv1.AddToScheme)},
			Finalizer:  finalizer.New("foos.samplecontroller.example.com/finalizer", cleanup),
			Conditions: func(f *v1alpha1.Foo) *[]metav1.Condition { return &f.Status.Conditions },
		})
		return err
	}
}

type reconciler struct {
	deployments *controller.Kind[*appsv1.Deployment]
}

func (r *reconciler) Reconcile(ctx context.Context, foo *v1alpha1.Foo) error {
	if foo.Spec.DeploymentName == "" {
		return errors.Permanent(errors.New("spec.deploymentName is empty"))
	}
	d, outcome, err := r.deployments.Apply(ctx, deployment(foo)) // owned, watched, written only if it differs
	if errors.Is(err, controller.ErrNotOwned) {
		reconcile.Warning(ctx, "ErrResourceExists", "%v", err)
		return errors.WithReason(err, "ErrResourceExists")
	} else if err != nil {
		return err
	}
	if outcome != controller.Unchanged {
		reconcile.Event(ctx, "Synced", "Deployment %s %s", d.Name, outcome)
	}
	if err := r.deployments.PruneNow(ctx); err != nil { // after a rename, the old Deployment goes
		return err
	}
	foo.Status.AvailableReplicas = d.Status.AvailableReplicas // saved when the pass ends
	if s, want := d.Status, *d.Spec.Replicas; s.AvailableReplicas < want {
		return errors.Waiting("ScalingUp", "%d of %d replicas are available", s.AvailableReplicas, want)
	} else if s.ObservedGeneration < d.Generation || s.UpdatedReplicas < want || s.Replicas > want {
		return errors.Waiting("RollingOut", "Deployment %s has not finished its rollout", d.Name)
	}
	return nil
}

func deployment(foo *v1alpha1.Foo) *appsv1.Deployment {
	labels := map[string]string{"app": "nginx", "controller": foo.Name}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: foo.Spec.DeploymentName, Labels: labels},
		Spec: appsv1.DeploymentSpec{
			Replicas: foo.Spec.Replicas,
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "nginx", Image: "nginx:latest"}}},
			},
		},
	}
}
