package migration_test

import (
	"context"
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlconfig "sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/evenkeel-dev/evenkeel/examples/foo/v1alpha1"
)

type FooReconciler struct {
	client.Client
	*outside
}

func (r *FooReconciler) SetupWithManager(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).For(&v1alpha1.Foo{}).Owns(&appsv1.Deployment{}).Complete(r)
}

func (r *FooReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	foo := &v1alpha1.Foo{}
	if err := r.Get(ctx, req.NamespacedName, foo); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if !foo.DeletionTimestamp.IsZero() {
		if !controllerutil.RemoveFinalizer(foo, oldFinalizer) {
			return ctrl.Result{}, nil
		}
		if err := r.release(ctx, foo); err != nil {
			return ctrl.Result{}, err
		}
		return ctrl.Result{}, r.Update(ctx, foo)
	}
	if controllerutil.AddFinalizer(foo, oldFinalizer) {
		if err := r.Update(ctx, foo); err != nil {
			return ctrl.Result{}, err
		}
	}
	d := &appsv1.Deployment{ObjectMeta: deployment(foo).ObjectMeta}
	if _, err := controllerutil.CreateOrUpdate(ctx, r.Client, d, func() error {
		mutate(d, foo)
		return controllerutil.SetControllerReference(foo, d, r.Scheme())
	}); err != nil {
		return ctrl.Result{}, err
	}
	ready := metav1.Condition{Type: "Ready", Status: metav1.ConditionTrue, Reason: "Reconciled"}
	if d.Status.AvailableReplicas < *d.Spec.Replicas {
		ready.Status, ready.Reason = metav1.ConditionFalse, "ScalingUp"
	}
	meta.SetStatusCondition(&foo.Status.Conditions, ready)
	foo.Status.AvailableReplicas, foo.Status.ObservedGeneration = d.Status.AvailableReplicas, foo.Generation
	return ctrl.Result{}, r.Status().Update(ctx, foo)
}

func runOnControllerRuntime(ctx context.Context, config *rest.Config, namespace string, o *outside) error {
	mgr, err := ctrl.NewManager(config, ctrl.Options{
		Scheme: newScheme(), Metrics: metricsserver.Options{BindAddress: "0"},
		Cache:          cache.Options{DefaultNamespaces: map[string]cache.Config{namespace: {}}},
		Controller:     ctrlconfig.Controller{SkipNameValidation: new(true)}, // Names are global, and -count repeats them.
		LeaderElection: true, LeaderElectionNamespace: namespace, LeaderElectionID: leaseName,
		LeaderElectionReleaseOnCancel: true, RetryPeriod: new(200 * time.Millisecond),
	})
	if err != nil {
		return err
	}
	if err := (&FooReconciler{mgr.GetClient(), o}).SetupWithManager(mgr); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

func newScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	if err := errors.Join(v1alpha1.AddToScheme(scheme), appsv1.AddToScheme(scheme)); err != nil {
		panic(err)
	}
	return scheme
}
