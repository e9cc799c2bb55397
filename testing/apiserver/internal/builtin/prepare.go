package builtin

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// PrepareCreate sets what the server adds to a new object, and nobody owns.
func PrepareCreate(obj runtime.Object, addresses *Addresses) {
	switch o := obj.(type) {
	case *corev1.Namespace:
		o.Status.Phase = corev1.NamespaceActive
		labelNamespace(o)
		if !slices.Contains(o.Spec.Finalizers, corev1.FinalizerKubernetes) {
			o.Spec.Finalizers = append(o.Spec.Finalizers, corev1.FinalizerKubernetes)
		}
	case *corev1.Pod:
		admitPod(&o.Spec)
		o.Status = corev1.PodStatus{Phase: corev1.PodPending, QOSClass: qosClass(&o.Spec)}
	case *corev1.PersistentVolumeClaim:
		o.Status.Phase = corev1.ClaimPending
	case *corev1.Service:
		allocate(&o.Spec, addresses)
	case *batchv1.Job:
		if !*o.Spec.ManualSelector {
			generateSelector(o)
		}
	}
}

func generateSelector(job *batchv1.Job) {
	template, uid := &job.Spec.Template, string(job.UID)
	if template.Labels == nil {
		template.Labels = map[string]string{}
	}
	for key, value := range map[string]string{"job-name": job.Name, batchv1.JobNameLabel: job.Name, "controller-uid": uid, batchv1.ControllerUidLabel: uid} {
		if _, ok := template.Labels[key]; !ok {
			template.Labels[key] = value
		}
	}
	fill(&job.Spec.Selector, &metav1.LabelSelector{})
	if _, ok := job.Spec.Selector.MatchLabels[batchv1.ControllerUidLabel]; !ok {
		metav1.AddLabelToSelector(job.Spec.Selector, batchv1.ControllerUidLabel, uid)
	}
	if len(job.Labels) == 0 {
		job.Labels = template.Labels
	}
}

// PrepareUpdate returns obj with what it keeps of old, for any write but one
// of the status.
func PrepareUpdate(obj, old runtime.Object, subresource string, addresses *Addresses) runtime.Object {
	switch o := obj.(type) {
	case *corev1.Namespace:
		if subresource != "finalize" {
			o.Spec.Finalizers = old.(*corev1.Namespace).Spec.Finalizers
		}
	case *corev1.Pod:
		return preparePod(o, old.(*corev1.Pod), subresource)
	case *corev1.Service:
		inherit(&o.Spec, &old.(*corev1.Service).Spec)
		allocate(&o.Spec, addresses)
	}
	return obj
}

func preparePod(pod, old *corev1.Pod, subresource string) *corev1.Pod {
	if subresource == "" {
		fill(&pod.Spec.Priority, old.Spec.Priority)
		admitPod(&pod.Spec)
		return pod
	}
	out := old.DeepCopy()
	out.ManagedFields = pod.ManagedFields
	switch subresource {
	case "binding":
		out.Spec.NodeName = pod.Spec.NodeName
	case "ephemeralcontainers":
		out.Spec.EphemeralContainers = pod.Spec.EphemeralContainers
	case "resize":
		for c := range containers(&out.Spec) {
			for sent := range containers(&pod.Spec) {
				if sent.Name == c.Name {
					c.Resources, c.ResizePolicy = sent.Resources, sent.ResizePolicy
				}
			}
		}
	}
	return out
}

// PrepareStatus reverts the metadata that a write of the status cannot change.
func PrepareStatus(obj, old runtime.Object) {
	switch o := obj.(type) {
	case *appsv1.Deployment:
		o.Labels = old.(*appsv1.Deployment).Labels
	case *corev1.Pod:
		o.OwnerReferences = old.(*corev1.Pod).OwnerReferences
		fill(&o.Status.QOSClass, old.(*corev1.Pod).Status.QOSClass)
	}
}

// NewGeneration reports a change outside the spec that counts as one.
func NewGeneration(obj, old runtime.Object) bool {
	d, ok := obj.(*appsv1.Deployment)
	return ok && !maps.Equal(d.Annotations, old.(*appsv1.Deployment).Annotations)
}
