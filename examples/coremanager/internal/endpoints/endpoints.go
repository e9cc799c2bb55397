package endpoints

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/reconcile"
)

// The label is kube-controller-manager's, so that each can take over from the other.
const managedByLabel, endpointsManager = "endpoints.kubernetes.io/managed-by", "endpoint-controller"

//nolint:staticcheck // Endpoints are deprecated, and clients still read them.
type (
	endpoints = corev1.Endpoints
	subset    = corev1.EndpointSubset
	host      = corev1.EndpointAddress
	port      = corev1.EndpointPort
)

// Setup adds the controller "endpoints" to m, which keeps the Endpoints object of each Service.
func Setup(m *controller.Manager) error {
	_, err := controller.New(m, controller.Config[*corev1.Service]{
		Name:       "endpoints",
		For:        controller.Watch[*corev1.Service](m, corev1.AddToScheme),
		Reconciler: &reconciler{pods: watchPods(m), endpoints: controller.Watch[*endpoints](m, corev1.AddToScheme)},
		Claims:     hasBackends,
		Unsharded:  true,
		// A Service that waits for its load balancer to be removed still gets traffic.
		ReconcileDeleting: true,
	})
	return err
}

type reconciler struct {
	pods      *controller.Kind[*corev1.Pod]
	endpoints *controller.Kind[*endpoints]
}

func (r *reconciler) Reconcile(ctx context.Context, service *corev1.Service) error {
	pods, err := backends(ctx, r.pods, service)
	if err != nil {
		return err
	}
	want, truncated := truncate(subsets(service, pods), maxAddresses)
	// Not Apply: the labels are to be the Service's and no others, whoever set them.
	fill := func(e *endpoints) error {
		e.Labels = labelsFor(service, labels.Set{managedByLabel: endpointsManager})
		delete(e.Annotations, corev1.EndpointsOverCapacity)
		if truncated {
			metav1.SetMetaDataAnnotation(&e.ObjectMeta, corev1.EndpointsOverCapacity, "truncated")
		}
		if !equality.Semantic.DeepEqual(e.Subsets, want) {
			e.Subsets = want
			delete(e.Annotations, corev1.EndpointsLastChangeTriggerTime) // A predecessor's, and now wrong.
		}
		return nil
	}

	current, err := r.endpoints.Get(ctx, service.Namespace, service.Name)
	if err == nil {
		_, err = r.endpoints.Update(ctx, current, fill)
	} else if apierrors.IsNotFound(err) {
		fresh := &endpoints{ObjectMeta: metav1.ObjectMeta{Namespace: service.Namespace, Name: service.Name}}
		if err = fill(fresh); err == nil {
			_, err = r.endpoints.Create(ctx, fresh, controller.Unowned) // The API server deletes it with the Service.
		}
	}
	return unlessTerminating(err)
}

// Leftovers adds the controller "endpoints/leftovers" to m. It deletes the
// Endpoints that were made again just after they had gone with their Service.
func Leftovers(m *controller.Manager) error {
	all := controller.Watch[*endpoints](m, corev1.AddToScheme)
	services := controller.Watch[*corev1.Service](m, corev1.AddToScheme)
	_, err := controller.New(m, controller.Config[*endpoints]{
		Name: "endpoints/leftovers", For: all, Unsharded: true,
		Claims: func(e *endpoints) bool { return e.Labels[managedByLabel] == endpointsManager },
		Reconciler: reconcile.Func[*endpoints](func(ctx context.Context, e *endpoints) error {
			for _, services := range []*controller.Kind[*corev1.Service]{services, services.Live()} {
				if _, err := services.Get(ctx, e.Namespace, e.Name); !apierrors.IsNotFound(err) {
					return err
				}
			}
			return all.Delete(ctx, e)
		}),
	})
	return err
}
