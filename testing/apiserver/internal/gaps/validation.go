package gaps

import (
	admission "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/kinds"
)

// validation tells of a write that is checked less than a cluster would.
func (d *Detector) validation(w write) {
	if w.Kind.Typed() && !isValidated(w.obj) {
		kind := w.Kind.GroupKind().String()
		d.advise(cause{Validation, kind}, "kind %s is not validated here beyond its metadata, and a cluster may refuse the object or add defaults; to be sure, %s", kind, useRealServer)
	}
}

func isValidated(obj kinds.Object) bool {
	switch obj.(type) {
	case *corev1.Namespace, *corev1.Event, *eventsv1.Event, *coordinationv1.Lease,
		*corev1.Pod, *corev1.PodTemplate, *corev1.Service, *corev1.ServiceAccount, *corev1.ConfigMap, *corev1.Secret, *corev1.PersistentVolumeClaim,
		*appsv1.ControllerRevision, *appsv1.Deployment, *appsv1.ReplicaSet, *appsv1.StatefulSet, *appsv1.DaemonSet, *batchv1.Job, *batchv1.CronJob,
		*networkingv1.Ingress, *networkingv1.NetworkPolicy, *policyv1.PodDisruptionBudget, *storagev1.StorageClass,
		*autoscalingv1.HorizontalPodAutoscaler, *autoscalingv2.HorizontalPodAutoscaler,
		*rbacv1.Role, *rbacv1.RoleBinding, *rbacv1.ClusterRole, *rbacv1.ClusterRoleBinding,
		*admission.MutatingWebhookConfiguration, *admission.ValidatingWebhookConfiguration:
		return true
	}
	return false
}
