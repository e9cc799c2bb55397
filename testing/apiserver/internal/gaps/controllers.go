package gaps

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/kinds"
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

// notRun tells of a read that finds no Pod or ReplicaSet where a cluster would have made some.
func (d *Detector) notRun(q *registry.Request) {
	var makers []schema.GroupResource
	switch q.Kind.GroupResource() {
	case corev1.Resource("pods"):
		makers = append(makers, appsv1.Resource("statefulsets"), appsv1.Resource("daemonsets"), appsv1.Resource("replicasets"), batchv1.Resource("jobs"))
		fallthrough
	case appsv1.Resource("replicasets"):
		makers = append(makers, appsv1.Resource("deployments"))
	}
	if len(makers) == 0 || !d.Store.ResourceIsEmpty(q.Kind.GroupResource()) {
		return
	}
	for _, maker := range makers {
		if len(list[kinds.Object](d, maker.Group, maker.Resource, q.Namespace)) > 0 {
			d.advise(cause{Workloads, "controllers"}, "a read found no %s, since nothing here runs %s; write the objects and their status in the test, or use ktest.StandIns", q.Kind.Plural, maker.Resource)
		}
	}
}

// serviceAccount is advice, since envtest does not check this either, and an installer often makes the account.
func (d *Detector) serviceAccount(w write) {
	pod, ok := w.obj.(*corev1.Pod)
	if !ok || !w.creates() {
		return
	}
	if name := pod.Spec.ServiceAccountName; name != "" && name != "default" && get[*corev1.ServiceAccount](d, "", "serviceaccounts", w.Namespace, name) == nil {
		d.advise(cause{ServiceAccounts, name}, "a Pod names ServiceAccount %s, which does not exist, and a cluster would refuse it; create the ServiceAccount first", name)
	}
}

// lingers tells of a deleted Pod that waits for its kubelet.
func (d *Detector) lingers(q *registry.Request) {
	if pod := get[*corev1.Pod](d, "", "pods", q.Namespace, q.Name); pod != nil && pod.DeletionGracePeriodSeconds != nil && *pod.DeletionGracePeriodSeconds > 0 {
		d.advise(cause{Workloads, "kubelet"}, "there is no kubelet, so a deleted Pod that has a node stays; delete it again with no grace period, or use ktest.StandIns")
	}
}

func (d *Detector) aggregation(w write) {
	if role, ok := w.obj.(*rbacv1.ClusterRole); ok && role.AggregationRule != nil {
		d.advise(cause{Controllers, "aggregation"}, "nothing fills in the rules of a ClusterRole that has an aggregationRule; write them in the test, or %s", useRealServer)
	}
}
