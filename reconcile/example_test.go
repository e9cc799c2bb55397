package reconcile_test

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-dev/evenkeel/reconcile"
)

// Outside a pass, Again and Event do nothing and Attempt is 1, so a test can
// call a reconciler like any function.
func Example() {
	var r reconcile.Reconciler[*corev1.Service] = reconcile.Func[*corev1.Service](func(ctx context.Context, s *corev1.Service) error {
		s.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: "192.0.2.1"}}
		reconcile.Event(ctx, "Assigned", "Got an address at attempt %d", reconcile.Attempt(ctx))
		reconcile.Again(ctx, time.Hour) // The address is leased.
		fmt.Println("attempt", reconcile.Attempt(ctx))
		return nil
	})

	service := &corev1.Service{}
	err := r.Reconcile(context.Background(), service)
	fmt.Println(service.Status.LoadBalancer.Ingress[0].IP, err)
	// Output:
	// attempt 1
	// 192.0.2.1 <nil>
}
