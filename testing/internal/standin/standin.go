// Package standin simulates the status updates of the controllers and the kubelet that a
// test's cluster lacks. Each function reports whether it changed its argument.
package standin

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// Deployment completes the rollout of the current generation.
func Deployment(d *appsv1.Deployment) bool {
	if d.Status.ObservedGeneration == d.Generation || d.Spec.Paused {
		return false
	}
	n, now := ptr.Deref(d.Spec.Replicas, 1), metav1.Now()
	d.Status = appsv1.DeploymentStatus{
		ObservedGeneration: d.Generation, Replicas: n, UpdatedReplicas: n, ReadyReplicas: n, AvailableReplicas: n,
		Conditions: []appsv1.DeploymentCondition{
			{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue, Reason: "MinimumReplicasAvailable", LastUpdateTime: now, LastTransitionTime: now},
			{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: "NewReplicaSetAvailable", LastUpdateTime: now, LastTransitionTime: now},
		},
	}
	return true
}

// StatefulSet completes the rollout of the current generation.
func StatefulSet(s *appsv1.StatefulSet) bool {
	if s.Status.ObservedGeneration == s.Generation {
		return false
	}
	n, revision := ptr.Deref(s.Spec.Replicas, 1), fmt.Sprintf("%s-%d", s.Name, s.Generation)
	s.Status = appsv1.StatefulSetStatus{
		ObservedGeneration: s.Generation, Replicas: n, CurrentReplicas: n, UpdatedReplicas: n, ReadyReplicas: n, AvailableReplicas: n,
		CurrentRevision: revision, UpdateRevision: revision,
	}
	return true
}

// Job completes a Job that has not started and is not suspended.
func Job(j *batchv1.Job) bool {
	if j.Status.StartTime != nil || len(j.Status.Conditions) > 0 || ptr.Deref(j.Spec.Suspend, false) {
		return false
	}
	now := metav1.Now()
	j.Status = batchv1.JobStatus{StartTime: &now, CompletionTime: &now, Succeeded: ptr.Deref(j.Spec.Completions, 1)}
	for _, done := range []batchv1.JobConditionType{batchv1.JobSuccessCriteriaMet, batchv1.JobComplete} {
		j.Status.Conditions = append(j.Status.Conditions, batchv1.JobCondition{
			Type: done, Status: corev1.ConditionTrue, Reason: batchv1.JobReasonCompletionsReached, LastProbeTime: now, LastTransitionTime: now,
		})
	}
	return true
}

// Pod marks a Pod as running, unless its status has been set already.
func Pod(p *corev1.Pod) bool {
	if p.Status.Phase != corev1.PodPending && p.Status.Phase != "" || len(p.Status.Conditions)+len(p.Status.ContainerStatuses) > 0 {
		return false
	}
	now := metav1.Now()
	p.Status.Phase, p.Status.StartTime = corev1.PodRunning, &now
	for _, done := range []corev1.PodConditionType{corev1.PodScheduled, corev1.PodInitialized, corev1.ContainersReady, corev1.PodReady} {
		p.Status.Conditions = append(p.Status.Conditions, corev1.PodCondition{Type: done, Status: corev1.ConditionTrue, LastTransitionTime: now})
	}
	for _, c := range p.Spec.Containers {
		p.Status.ContainerStatuses = append(p.Status.ContainerStatuses, corev1.ContainerStatus{
			Name: c.Name, Image: c.Image, Ready: true, Started: new(true),
			State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}},
		})
	}
	return true
}
