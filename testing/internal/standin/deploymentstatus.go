package standin

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// The reasons of a Deployment's Progressing condition.
const (
	reasonProgressing = "ReplicaSetUpdated"
	reasonComplete    = "NewReplicaSetAvailable"
	reasonTimedOut    = "ProgressDeadlineExceeded"
	reasonPaused      = "DeploymentPaused"
)

// deploymentReport is what goes to a Deployment's status subresource. As in a cluster, the
// revision annotation goes there too, so that it makes no new generation.
type deploymentReport struct {
	Revision string
	Status   appsv1.DeploymentStatus
}

func (r deploymentReport) store(d *appsv1.Deployment) {
	if d.Status = r.Status; r.Revision != "" {
		d.Annotations = with(d.Annotations, revisionAnnotation, r.Revision)
	}
}

func (r deploymentReport) condition(kind appsv1.DeploymentConditionType) (found appsv1.DeploymentCondition) {
	if i := slices.IndexFunc(r.Status.Conditions, func(c appsv1.DeploymentCondition) bool { return c.Type == kind }); i >= 0 {
		found = r.Status.Conditions[i]
	}
	return found
}

// follow returns a condition that keeps the times of r's, as far as it is the same.
func (r deploymentReport) follow(kind appsv1.DeploymentConditionType, status corev1.ConditionStatus, reason, message string) appsv1.DeploymentCondition {
	c := r.condition(kind)
	if c.Status != status {
		c.LastTransitionTime = now()
	}
	if c.Status != status || c.Reason != reason {
		c.LastUpdateTime = now()
	}
	c.Type, c.Status, c.Reason, c.Message = kind, status, reason, message
	return c
}

func (r rollout) report(last deploymentReport) deploymentReport {
	fresh, old := r.sets()
	all := append(slices.Clone(old), fresh)
	pods := r.podsOf(all...)
	next := deploymentReport{Revision: last.Revision, Status: appsv1.DeploymentStatus{
		ObservedGeneration: r.owner.Generation, Replicas: int32(len(pods)), UpdatedReplicas: int32(len(r.podsOf(fresh))),
		ReadyReplicas: count(pods, ready), AvailableReplicas: count(pods, r.available),
	}}
	status := &next.Status
	status.UnavailableReplicas = max(sizeOf(all...)-status.AvailableReplicas, 0)
	if fresh != nil {
		next.Revision = fresh.Annotations[revisionAnnotation]
	}
	available := last.follow(appsv1.DeploymentAvailable, corev1.ConditionTrue, "MinimumReplicasAvailable", "Enough Pods are available.")
	if _, unavailable := r.limits(r.replicas); status.AvailableReplicas < r.replicas-unavailable {
		available = last.follow(appsv1.DeploymentAvailable, corev1.ConditionFalse, "MinimumReplicasUnavailable", "Too few Pods are available.")
	}
	status.Conditions = []appsv1.DeploymentCondition{available, r.progressing(last, next)}
	for _, rs := range slices.Backward(all) {
		if rs != nil && len(rs.Status.Conditions) > 0 {
			c := rs.Status.Conditions[0]
			status.Conditions = append(status.Conditions, last.follow(appsv1.DeploymentReplicaFailure, c.Status, c.Reason, c.Message))
			break
		}
	}
	return next
}

func (r rollout) progressing(last, next deploymentReport) appsv1.DeploymentCondition {
	was, is, before := last.Status, next.Status, last.condition(appsv1.DeploymentProgressing)
	say := func(status corev1.ConditionStatus, reason, what string) appsv1.DeploymentCondition {
		return last.follow(appsv1.DeploymentProgressing, status, reason, fmt.Sprintf("ReplicaSet %q %s.", r.freshName(), what))
	}
	allUpdated, sameRevision := is.Replicas == is.UpdatedReplicas, last.Revision == next.Revision
	moved := !sameRevision || is.UpdatedReplicas > was.UpdatedReplicas || is.Replicas-is.UpdatedReplicas < was.Replicas-was.UpdatedReplicas ||
		is.ReadyReplicas > was.ReadyReplicas || is.AvailableReplicas > was.AvailableReplicas
	c := before
	switch fresh, _ := r.sets(); {
	case r.owner.Spec.Paused && before.Reason != reasonTimedOut:
		return say(corev1.ConditionUnknown, reasonPaused, "is paused")
	case fresh != nil && allUpdated && sameRevision && before.Reason == reasonComplete: // Scaling, or a Pod that fails later, is no rollout.
		return before
	case fresh != nil && allUpdated && is.Replicas == r.replicas && is.AvailableReplicas == r.replicas:
		return say(corev1.ConditionTrue, reasonComplete, "has rolled out")
	case moved || before.Reason != reasonProgressing && before.Reason != reasonTimedOut:
		c = say(corev1.ConditionTrue, reasonProgressing, "is rolling out")
		c.LastUpdateTime = now()
	}
	if c.Reason == reasonProgressing && r.deployments.reached(r.owner, c.LastUpdateTime.Add(seconds(ptr.Deref(r.owner.Spec.ProgressDeadlineSeconds, 600)))) {
		return say(corev1.ConditionFalse, reasonTimedOut, "has made no progress within the deadline")
	}
	return c
}
