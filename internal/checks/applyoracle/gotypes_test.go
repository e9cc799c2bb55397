package applyoracle

import (
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	eventsv1 "k8s.io/api/events/v1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	networkingv1 "k8s.io/api/networking/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
)

// goTypes are the Go types that kinds can be used through.
var goTypes = []goType{
	goTypeOf[*Gadget](),
	goTypeOf[*Pipeline](),
	goTypeOf[*admissionregistrationv1.MutatingWebhookConfiguration](),
	goTypeOf[*admissionregistrationv1.ValidatingAdmissionPolicy](),
	goTypeOf[*admissionregistrationv1.ValidatingAdmissionPolicyBinding](),
	goTypeOf[*admissionregistrationv1.ValidatingWebhookConfiguration](),
	goTypeOf[*appsv1.ControllerRevision](),
	goTypeOf[*appsv1.DaemonSet](),
	goTypeOf[*appsv1.Deployment](),
	goTypeOf[*appsv1.ReplicaSet](),
	goTypeOf[*appsv1.StatefulSet](),
	goTypeOf[*autoscalingv1.HorizontalPodAutoscaler](),
	goTypeOf[*autoscalingv2.HorizontalPodAutoscaler](),
	goTypeOf[*batchv1.CronJob](),
	goTypeOf[*batchv1.Job](),
	goTypeOf[*certificatesv1.CertificateSigningRequest](),
	goTypeOf[*coordinationv1.Lease](),
	goTypeOf[*corev1.ConfigMap](),
	goTypeOf[*corev1.Endpoints](), //nolint:staticcheck // It is deprecated, but served.
	goTypeOf[*corev1.Event](),
	goTypeOf[*corev1.LimitRange](),
	goTypeOf[*corev1.Namespace](),
	goTypeOf[*corev1.Node](),
	goTypeOf[*corev1.PersistentVolume](),
	goTypeOf[*corev1.PersistentVolumeClaim](),
	goTypeOf[*corev1.Pod](),
	goTypeOf[*corev1.PodTemplate](),
	goTypeOf[*corev1.ReplicationController](),
	goTypeOf[*corev1.ResourceQuota](),
	goTypeOf[*corev1.Secret](),
	goTypeOf[*corev1.Service](),
	goTypeOf[*corev1.ServiceAccount](),
	goTypeOf[*discoveryv1.EndpointSlice](),
	goTypeOf[*eventsv1.Event](),
	goTypeOf[*flowcontrolv1.FlowSchema](),
	goTypeOf[*flowcontrolv1.PriorityLevelConfiguration](),
	goTypeOf[*networkingv1.IPAddress](),
	goTypeOf[*networkingv1.Ingress](),
	goTypeOf[*networkingv1.IngressClass](),
	goTypeOf[*networkingv1.NetworkPolicy](),
	goTypeOf[*networkingv1.ServiceCIDR](),
	goTypeOf[*nodev1.RuntimeClass](),
	goTypeOf[*policyv1.PodDisruptionBudget](),
	goTypeOf[*rbacv1.ClusterRole](),
	goTypeOf[*rbacv1.ClusterRoleBinding](),
	goTypeOf[*rbacv1.Role](),
	goTypeOf[*rbacv1.RoleBinding](),
	goTypeOf[*resourcev1.DeviceClass](),
	goTypeOf[*resourcev1.ResourceClaim](),
	goTypeOf[*resourcev1.ResourceClaimTemplate](),
	goTypeOf[*resourcev1.ResourceSlice](),
	goTypeOf[*schedulingv1.PriorityClass](),
	goTypeOf[*storagev1.CSIDriver](),
	goTypeOf[*storagev1.CSINode](),
	goTypeOf[*storagev1.CSIStorageCapacity](),
	goTypeOf[*storagev1.StorageClass](),
	goTypeOf[*storagev1.VolumeAttachment](),
	goTypeOf[*storagev1.VolumeAttributesClass](),
}
