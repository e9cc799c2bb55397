package standin

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// WithoutHistory returns objects as two runs of a test can be compared by. A fault may keep a passing
// spec from the stand-ins, or put another time in a template, and neither is the controllers' mistake.
// So revisions, hashes, and what is only left over from an earlier spec are taken out.
func (s *Set) WithoutHistory(objects []*unstructured.Unstructured) (kept []*unstructured.Unstructured) {
	for _, obj := range objects {
		made := s.made[obj.GetUID()]
		switch s.tableOf(obj.GetAPIVersion(), obj.GetKind()) {
		case s.deployments:
			obj = withoutRevision(obj)
		case s.statefulSets:
			obj = obj.DeepCopy()
			for _, field := range []string{"currentRevision", "currentReplicas", "updateRevision"} {
				unstructured.RemoveNestedField(obj.Object, "status", field)
			}
		case s.jobs:
			obj = withoutResumption(obj)
		case s.replicaSets, s.revisions:
			if made != nil {
				continue
			}
		case s.claims:
			if made != nil && len(s.users(obj)) == 0 && !terminating(obj) {
				continue
			}
		case s.pods:
			if made != nil {
				obj = s.podSummary(obj, made)
			}
		}
		if obj != nil {
			kept = append(kept, obj)
		}
	}
	return kept
}

func withoutRevision(d *unstructured.Unstructured) *unstructured.Unstructured {
	d = d.DeepCopy()
	annotations := d.GetAnnotations()
	if delete(annotations, revisionAnnotation); len(annotations) == 0 {
		annotations = nil
	}
	d.SetAnnotations(annotations)
	value, _, _ := unstructured.NestedFieldNoCopy(d.Object, "status", "conditions")
	conditions, _ := value.([]any)
	for _, c := range conditions {
		if c, ok := c.(map[string]any); ok && c["type"] != string(appsv1.DeploymentAvailable) {
			delete(c, "message") // It names a ReplicaSet or a Pod.
		}
	}
	return d
}

// withoutResumption drops the condition which says that a Job was suspended once.
func withoutResumption(job *unstructured.Unstructured) *unstructured.Unstructured {
	job = job.DeepCopy()
	status := object.Section(job.Object, "status")
	conditions, _ := status["conditions"].([]any)
	status["conditions"] = slices.DeleteFunc(conditions, func(c any) bool {
		fields, _ := c.(map[string]any)
		return fields["reason"] == reasonResumed
	})
	return job
}

// podSummary reduces a stand-in's Pod to what does not follow from its template. It returns nil for one
// that its owner's status says everything about.
func (s *Set) podSummary(obj *unstructured.Unstructured, made metav1.Object) *unstructured.Unstructured {
	pod, ok := s.pods.get(obj.GetNamespace(), obj.GetName())
	if !ok {
		return obj
	}
	summary := &unstructured.Unstructured{}
	summary.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Pod"))
	summary.SetNamespace(pod.Namespace)
	summary.SetUID(pod.UID)
	summary.SetDeletionTimestamp(pod.DeletionTimestamp)
	summary.SetLabels(added(obj.GetLabels(), made.GetLabels()))
	summary.SetAnnotations(added(obj.GetAnnotations(), made.GetAnnotations()))
	if !slices.Equal(pod.Finalizers, made.GetFinalizers()) {
		summary.SetFinalizers(pod.Finalizers)
	}
	summary.Object["ready"] = ready(pod)
	if ref := metav1.GetControllerOfNoCopy(made); s.statefulSets.holds(ref.APIVersion, ref.Kind) {
		summary.SetName(pod.Name)
		summary.SetOwnerReferences(pod.OwnerReferences)
		if set, ok := s.statefulSets.get(pod.Namespace, ref.Name); ok {
			summary.Object["updated"] = revisionOf(pod) == set.Status.UpdateRevision
		}
		return summary
	}
	if len(summary.GetLabels())+len(summary.GetAnnotations())+len(summary.GetFinalizers()) == 0 {
		return nil
	}
	summary.SetName("(of a workload)")
	return summary
}

// added returns the entries of now that then lacks, or nil.
func added(now, then map[string]string) map[string]string {
	maps.DeleteFunc(now, func(key, value string) bool { old, ok := then[key]; return ok && old == value })
	if len(now) == 0 {
		return nil
	}
	return now
}
