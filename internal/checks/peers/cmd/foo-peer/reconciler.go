package main

import (
	"context"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/evenkeel-dev/evenkeel/examples/foo/v1alpha1"
)

const (
	finalizer  = "foos.samplecontroller.example.com/finalizer"
	ownerIndex = "owner"
)

var (
	errNoName   = errors.New("spec.deploymentName is empty")
	errNotOwned = errors.New("is not this Foo's child")
)

type reconciler struct {
	client.Client
	events events.EventRecorder
}

func setup(ctx context.Context, m ctrl.Manager) error {
	err := m.GetFieldIndexer().IndexField(ctx, &appsv1.Deployment{}, ownerIndex, func(d client.Object) []string {
		if owner := metav1.GetControllerOfNoCopy(d); owner != nil {
			return []string{string(owner.UID)}
		}
		return nil
	})
	if err != nil {
		return err
	}
	// The controller's own writes to a Foo need no further pass.
	lacksFinalizer := predicate.NewPredicateFuncs(func(foo client.Object) bool { return !controllerutil.ContainsFinalizer(foo, finalizer) })
	return ctrl.NewControllerManagedBy(m).
		For(&v1alpha1.Foo{}, builder.WithPredicates(predicate.Or(predicate.GenerationChangedPredicate{}, lacksFinalizer))).
		Owns(&appsv1.Deployment{}).
		WithOptions(controller.Options{MaxConcurrentReconciles: 8}).
		Complete(&reconciler{Client: m.GetClient(), events: m.GetEventRecorder("foo")})
}

// Reconcile sets no timer for a rollout, since the Deployment's changes wake it.
func (r *reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	foo := &v1alpha1.Foo{}
	if err := r.Get(ctx, req.NamespacedName, foo); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if !foo.DeletionTimestamp.IsZero() {
		if !controllerutil.RemoveFinalizer(foo, finalizer) {
			return ctrl.Result{}, nil
		}
		ctrl.LoggerFrom(ctx).Info("Cleaned up")
		return ctrl.Result{}, client.IgnoreNotFound(r.Update(ctx, foo))
	}
	if controllerutil.AddFinalizer(foo, finalizer) {
		if err := r.Update(ctx, foo); err != nil {
			return ctrl.Result{}, err
		}
	}
	d, err := r.syncDeployment(ctx, foo)
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		return ctrl.Result{}, err // A stale cache says nothing about the Foo.
	}
	if err := r.saveStatus(ctx, foo, d, err); err != nil {
		return ctrl.Result{}, err
	}
	if errors.Is(err, errNoName) {
		err = reconcile.TerminalError(err)
	}
	return ctrl.Result{}, err
}

func (r *reconciler) syncDeployment(ctx context.Context, foo *v1alpha1.Foo) (*appsv1.Deployment, error) {
	if foo.Spec.DeploymentName == "" {
		return nil, errNoName
	}
	d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: foo.Namespace, Name: foo.Spec.DeploymentName}}
	outcome, err := r.writeDeployment(ctx, foo, d)
	if errors.Is(err, errNotOwned) {
		r.events.Eventf(foo, nil, corev1.EventTypeWarning, "ErrResourceExists", "Sync", "%v", err)
	}
	if err != nil {
		return nil, err
	}
	if outcome != controllerutil.OperationResultNone {
		r.events.Eventf(foo, nil, corev1.EventTypeNormal, "Synced", "Sync", "Deployment %s %s", d.Name, outcome)
	}
	return d, r.prune(ctx, foo)
}

// writeDeployment does without CreateOrUpdate, whose second copy and deep
// comparison would cost every pass.
func (r *reconciler) writeDeployment(ctx context.Context, foo *v1alpha1.Foo, d *appsv1.Deployment) (controllerutil.OperationResult, error) {
	switch err := r.Get(ctx, client.ObjectKeyFromObject(d), d); {
	case apierrors.IsNotFound(err):
		shape(d, foo)
		if err := ctrl.SetControllerReference(foo, d, r.Scheme()); err != nil {
			return "", err
		}
		return controllerutil.OperationResultCreated, r.Create(ctx, d)
	case err != nil:
		return "", err
	case !metav1.IsControlledBy(d, foo):
		return "", fmt.Errorf("the Deployment %s %w", d.Name, errNotOwned)
	case shape(d, foo):
		return controllerutil.OperationResultUpdated, r.Update(ctx, d)
	}
	return controllerutil.OperationResultNone, nil
}

// prune removes the Deployment that a rename leaves behind.
func (r *reconciler) prune(ctx context.Context, foo *v1alpha1.Foo) error {
	var owned appsv1.DeploymentList
	err := r.List(ctx, &owned, client.InNamespace(foo.Namespace), client.MatchingFields{ownerIndex: string(foo.UID)},
		client.UnsafeDisableDeepCopy,
		// Or else it would wait for every other worker's Deployment too.
		client.DisableReadYourWritesConsistency)
	for i := range owned.Items {
		if d := &owned.Items[i]; d.Name != foo.Spec.DeploymentName {
			err = errors.Join(err, client.IgnoreNotFound(r.Delete(ctx, d.DeepCopy(), client.Preconditions{UID: &d.UID})))
		}
	}
	return err
}
