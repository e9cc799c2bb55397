package gaps

import (
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/registry"
)

// absent tells of a get of something that every cluster has.
func (d *Detector) absent(q *registry.Request) {
	switch name := q.Kind.GroupKind().String() + " " + q.Name; {
	case name == "ServiceAccount default", name == "ConfigMap kube-root-ca.crt",
		name == "Service kubernetes" && q.Namespace == metav1.NamespaceDefault:
		d.advise(cause{Controllers, name}, "a cluster makes the %s by itself, but here it was not found; create it in the test", name)
	}
}

// lingers tells of a deleted Pod that waits for its kubelet.
func (d *Detector) lingers(q *registry.Request) {
	if pod := get[*corev1.Pod](d, "", "pods", q.Namespace, q.Name); pod != nil && pod.DeletionGracePeriodSeconds != nil && *pod.DeletionGracePeriodSeconds > 0 {
		d.advise(cause{Controllers, "kubelet"}, "there is no kubelet, so a deleted Pod that has a node stays; delete it again with no grace period")
	}
}

func (d *Detector) aggregation(w write) {
	if role, ok := w.obj.(*rbacv1.ClusterRole); ok && role.AggregationRule != nil {
		d.advise(cause{Controllers, "aggregation"}, "nothing fills in the rules of a ClusterRole that has an aggregationRule; write them in the test, or %s", useRealServer)
	}
}
