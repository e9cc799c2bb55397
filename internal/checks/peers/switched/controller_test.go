package switched_test

import (
	"context"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/evenkeel-dev/evenkeel/examples/foo/v1alpha1"
)

// reconciler keeps a ConfigMap for each Foo.
type reconciler struct{ client.Client }

func (r reconciler) Reconcile(ctx context.Context, foo *v1alpha1.Foo) (ctrl.Result, error) {
	child := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: foo.Namespace, Name: foo.Name}}
	_, err := ctrl.CreateOrUpdate(ctx, r, child, func() error { return ctrl.SetControllerReference(foo, child, r.Scheme()) })
	if err != nil {
		return ctrl.Result{}, err
	}
	foo.Status.ObservedGeneration = foo.Generation
	return ctrl.Result{}, r.Status().Update(ctx, foo)
}

func startManager(t *testing.T) {
	options := ctrl.Options{LeaderElection: true, LeaderElectionNamespace: "default", LeaderElectionID: "foo", LeaderElectionReleaseOnCancel: true}
	options.Metrics.BindAddress, options.Controller.SkipNameValidation = "0", new(true)
	manager, err := ctrl.NewManager(cfg, options)
	check(t, err)
	c := manager.GetClient()
	check(t, ctrl.NewControllerManagedBy(manager).For(&v1alpha1.Foo{}).Owns(&corev1.ConfigMap{}).Complete(reconcile.AsReconciler(c, reconciler{c})))
	done := make(chan error)
	go func() { done <- manager.Start(t.Context()) }()
	t.Cleanup(func() { check(t, <-done) })
}

// On envtest's own servers the child would stay for ever.
func TestAChildIsCollectedWithItsOwner(t *testing.T) {
	startManager(t)
	foo := &v1alpha1.Foo{ObjectMeta: metav1.ObjectMeta{Namespace: "default", GenerateName: "site-"}, Spec: v1alpha1.FooSpec{DeploymentName: "web"}}
	check(t, k8sClient.Create(t.Context(), foo))
	key := client.ObjectKeyFromObject(foo)
	eventually(t, func(ctx context.Context) (bool, error) {
		err := k8sClient.Get(ctx, key, foo)
		return foo.Status.ObservedGeneration == 1, err
	})
	check(t, k8sClient.Get(t.Context(), key, &corev1.ConfigMap{}))

	check(t, k8sClient.Delete(t.Context(), foo))
	eventually(t, func(ctx context.Context) (bool, error) {
		return apierrors.IsNotFound(k8sClient.Get(ctx, key, &corev1.ConfigMap{})), nil
	})
}

func eventually(t *testing.T, holds wait.ConditionWithContextFunc) {
	t.Helper()
	check(t, wait.PollUntilContextTimeout(t.Context(), 10*time.Millisecond, time.Minute, true, holds))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
