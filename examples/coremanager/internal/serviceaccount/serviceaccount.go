// Package serviceaccount gives each namespace its default ServiceAccount, and
// fills the Secrets that ask for a long-lived token.
package serviceaccount

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/reconcile"
)

// Setup adds the controller "serviceaccount" to m.
func Setup(m *controller.Manager) error {
	accounts := watchAccounts(m)
	_, err := controller.New(m, controller.Config[*corev1.Namespace]{
		Name: "serviceaccount", Unsharded: true,
		For: controller.Watch[*corev1.Namespace](m, corev1.AddToScheme), // One that is being deleted gets no pass.
		Reconciler: reconcile.Func[*corev1.Namespace](func(ctx context.Context, namespace *corev1.Namespace) error {
			// The look subscribes, so an account that is deleted comes back.
			_, err := accounts.Get(ctx, namespace.Name, "default")
			if apierrors.IsNotFound(err) {
				account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace.Name, Name: "default"}}
				_, err = accounts.Create(ctx, account, controller.Unowned)
			}
			if apierrors.IsAlreadyExists(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) ||
				errors.Is(err, controller.ErrOutOfScope) { // --namespace leaves it out.
				return nil
			}
			return err
		}),
	})
	return err
}

// watchAccounts caches only metadata, since an account's name and UID are all that matters here.
func watchAccounts(m *controller.Manager) *controller.Kind[*corev1.ServiceAccount] {
	return controller.Watch(m, corev1.AddToScheme, controller.WatchOptions[*corev1.ServiceAccount]{Mode: controller.MetadataOnly})
}
