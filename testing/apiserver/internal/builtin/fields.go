package builtin

import (
	"cmp"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
)

// Fields returns what a field selector can ask about obj, beyond its name.
func Fields(obj runtime.Object) fields.Set {
	switch o := obj.(type) {
	case *corev1.Pod:
		return fields.Set{
			"spec.nodeName": o.Spec.NodeName, "spec.restartPolicy": string(o.Spec.RestartPolicy),
			"spec.schedulerName": o.Spec.SchedulerName, "spec.serviceAccountName": o.Spec.ServiceAccountName,
			"spec.hostNetwork": strconv.FormatBool(o.Spec.HostNetwork), "status.phase": string(o.Status.Phase),
			"status.podIP": o.Status.PodIP, "status.nominatedNodeName": o.Status.NominatedNodeName,
		}
	case *corev1.Event:
		return withReference("involvedObject.", o.InvolvedObject, fields.Set{
			"reason": o.Reason, "type": o.Type, "reportingComponent": o.ReportingController,
			"source": cmp.Or(o.Source.Component, o.ReportingController),
		})
	case *eventsv1.Event:
		return withReference("regarding.", o.Regarding, fields.Set{"reason": o.Reason, "type": o.Type, "reportingController": o.ReportingController})
	case *corev1.Secret:
		return fields.Set{"type": string(o.Type)}
	case *corev1.Service:
		return fields.Set{"spec.clusterIP": o.Spec.ClusterIP, "spec.type": string(o.Spec.Type)}
	case *corev1.Namespace:
		return fields.Set{"status.phase": string(o.Status.Phase)}
	case *corev1.Node:
		return fields.Set{"spec.unschedulable": strconv.FormatBool(o.Spec.Unschedulable)}
	case *corev1.ReplicationController:
		return fields.Set{"status.replicas": strconv.Itoa(int(o.Status.Replicas))}
	case *appsv1.ReplicaSet:
		return fields.Set{"status.replicas": strconv.Itoa(int(o.Status.Replicas))}
	case *batchv1.Job:
		return fields.Set{"status.successful": strconv.Itoa(int(o.Status.Succeeded))}
	case *certificatesv1.CertificateSigningRequest:
		return fields.Set{"spec.signerName": o.Spec.SignerName}
	}
	return fields.Set{}
}

func withReference(prefix string, ref corev1.ObjectReference, set fields.Set) fields.Set {
	set[prefix+"apiVersion"], set[prefix+"kind"] = ref.APIVersion, ref.Kind
	set[prefix+"namespace"], set[prefix+"name"], set[prefix+"uid"] = ref.Namespace, ref.Name, string(ref.UID)
	set[prefix+"resourceVersion"], set[prefix+"fieldPath"] = ref.ResourceVersion, ref.FieldPath
	return set
}
