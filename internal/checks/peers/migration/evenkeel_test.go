package migration_test

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/examples/foo/v1alpha1"
	"github.com/evenkeel-dev/evenkeel/finalizer"
)

type reconciler struct {
	*outside
	deployments *controller.Kind[*appsv1.Deployment]
}

func (r *reconciler) Setup(m *controller.Manager) error {
	r.deployments = controller.Watch[*appsv1.Deployment](m, appsv1.AddToScheme)
	_, err := controller.New(m, controller.Config[*v1alpha1.Foo]{
		Name:          "foo",
		For:           controller.Watch[*v1alpha1.Foo](m, v1alpha1.AddToScheme),
		Reconciler:    r,
		Finalizer:     finalizer.New(oldFinalizer, r.release),
		Conditions:    func(f *v1alpha1.Foo) *[]metav1.Condition { return &f.Status.Conditions },
		InheritFields: []string{"manager"}, // the old binary's name
	})
	return err
}

func (r *reconciler) Reconcile(ctx context.Context, foo *v1alpha1.Foo) error {
	d, _, err := r.deployments.Apply(ctx, deployment(foo))
	if err != nil {
		return err
	}
	foo.Status.AvailableReplicas = d.Status.AvailableReplicas
	if d.Status.AvailableReplicas < *d.Spec.Replicas {
		return errors.Waiting("ScalingUp", "%d replicas are available", d.Status.AvailableReplicas)
	}
	return nil
}
