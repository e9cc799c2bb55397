package builtin

import (
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Validate checks an object that has its defaults. Old is nil on a create.
func Validate(obj, old runtime.Object) field.ErrorList {
	return problems(func(p place) {
		switch spec := p.at("spec"); o := obj.(type) {
		case *appsv1.Deployment:
			spec.deployment(o, as(o, old))
		case *appsv1.StatefulSet:
			spec.statefulSet(o, as(o, old))
		case *appsv1.ReplicaSet:
			spec.replicaSet(o, as(o, old))
		case *appsv1.DaemonSet:
			spec.daemonSet(o, as(o, old))
		case *appsv1.ControllerRevision:
			p.controllerRevision(o, as(o, old))
		case *batchv1.Job:
			p.job(o, as(o, old))
		case *batchv1.CronJob:
			p.cronJob(o, as(o, old))
		case *corev1.Pod:
			p.pod(o, as(o, old))
		case *corev1.PodTemplate:
			p.at("template").podTemplate(&o.Template)
		case *corev1.Service:
			p.service(o, as(o, old))
		case *corev1.Secret:
			p.secret(o, as(o, old))
		case *corev1.ConfigMap:
			p.configMap(o, as(o, old))
		case *corev1.PersistentVolumeClaim:
			p.claim(o, as(o, old))
		case *storagev1.StorageClass:
			p.storageClass(o, as(o, old))
		case *networkingv1.Ingress:
			p.ingress(o, as(o, old))
		case *networkingv1.NetworkPolicy:
			spec.networkPolicy(&o.Spec)
		case *policyv1.PodDisruptionBudget:
			spec.budget(&o.Spec)
		case *autoscalingv2.HorizontalPodAutoscaler:
			spec.autoscaler(o, as(o, old))
		case *autoscalingv1.HorizontalPodAutoscaler:
			if old != nil {
				old = OtherVersion(old.DeepCopyObject())
			}
			current := OtherVersion(o.DeepCopy())
			Default(current)
			p.add(Validate(current, old)...)
		case *rbacv1.Role:
			p.rules(o.Rules, true)
		case *rbacv1.ClusterRole:
			p.clusterRole(o)
		case *rbacv1.RoleBinding:
			p.binding(o, as(o, old))
		case *rbacv1.ClusterRoleBinding:
			p.binding((*rbacv1.RoleBinding)(o), (*rbacv1.RoleBinding)(as(o, old)))
		case *admissionv1.ValidatingWebhookConfiguration:
			p.validatingWebhooks(o)
		case *admissionv1.MutatingWebhookConfiguration:
			p.mutatingWebhooks(o)
		case *corev1.Event:
			ns := o.InvolvedObject.Namespace
			p.at("involvedObject", "namespace").invalid(o.EventTime.IsZero() && ns != o.Namespace && (ns != "" || o.Namespace != metav1.NamespaceDefault), ns, "does not match event.namespace")
		case *coordinationv1.Lease:
			atLeast(spec.at("leaseDurationSeconds"), o.Spec.LeaseDurationSeconds, 1)
			atLeast(spec.at("leaseTransitions"), o.Spec.LeaseTransitions, 0)
		}
	})
}

// ValidateSubresource checks a write to a subresource other than scale.
func ValidateSubresource(obj, old runtime.Object, subresource string) field.ErrorList {
	return problems(func(p place) {
		switch subresource {
		case "status":
			p.status(obj, old)
		case "ephemeralcontainers":
			p.ephemeralUpdate(obj.(*corev1.Pod), old.(*corev1.Pod))
		case "resize":
			p.resize(obj.(*corev1.Pod), old.(*corev1.Pod))
		}
	})
}

func (p place) status(obj, old runtime.Object) {
	switch status := p.at("status"); o := obj.(type) {
	case *appsv1.Deployment:
		status.deploymentStatus(&o.Status, &as(o, old).Status)
	case *appsv1.StatefulSet:
		status.statefulSetStatus(&o.Status, &as(o, old).Status)
	case *appsv1.DaemonSet:
		status.daemonSetStatus(&o.Status, &as(o, old).Status)
	case *appsv1.ReplicaSet:
		status.replicaSetStatus(&o.Status)
	case *batchv1.Job:
		status.jobStatus(o, as(o, old))
	case *corev1.Pod:
		p.podStatus(o, as(o, old))
	case *corev1.Service:
		status.serviceStatus(o)
	case *corev1.PersistentVolumeClaim:
		status.claimStatus(&o.Status)
	case *networkingv1.Ingress:
		each(status.at("loadBalancer", "ingress"), o.Status.LoadBalancer.Ingress, func(p place, i *networkingv1.IngressLoadBalancerIngress) { p.entryPoint(i.IP, i.Hostname) })
	case *policyv1.PodDisruptionBudget:
		status.budgetStatus(&o.Status)
	case *autoscalingv2.HorizontalPodAutoscaler:
		status.notNegative(counts{"currentReplicas": o.Status.CurrentReplicas, "desiredReplicas": o.Status.DesiredReplicas})
	case *autoscalingv1.HorizontalPodAutoscaler:
		status.notNegative(counts{"currentReplicas": o.Status.CurrentReplicas, "desiredReplicas": o.Status.DesiredReplicas})
	}
}

// as returns old with the type of its first argument, or nil.
func as[T runtime.Object](_ T, old runtime.Object) T {
	typed, _ := old.(T)
	return typed
}
