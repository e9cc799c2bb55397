package standin

import (
	"errors"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

// replicaSets plays the ReplicaSet controller.
type replicaSets struct {
	set     *Set
	reports reports[appsv1.ReplicaSetStatus]
}

func newReplicaSets(s *Set) replicaSets { return replicaSets{s, reports[appsv1.ReplicaSetStatus]{}} }

func (c replicaSets) sync(rs *appsv1.ReplicaSet) error {
	if c.reports.seeded(rs, rs.Status.ObservedGeneration) || terminating(rs) {
		return nil
	}
	err := c.step(rs)
	return thenReport(err, func() error { return c.report(rs, err) })
}

func (s *Set) activePods(rs *appsv1.ReplicaSet) []*corev1.Pod {
	return filter(s.pods.controlledBy(rs), active)
}

func (c replicaSets) step(rs *appsv1.ReplicaSet) error {
	s := c.set
	if err := adopt(s.replicaSets, rs, s.pods, selects[*corev1.Pod](rs.Spec.Selector)); err != nil {
		return err
	}
	pods, want := s.activePods(rs), int(*rs.Spec.Replicas)
	for range want - len(pods) {
		if err := s.createPod(newPod(s.replicaSets, rs, &rs.Spec.Template)); err != nil {
			return err
		}
	}
	return s.deletePods(leastUsefulFirst(pods)[:max(len(pods)-want, 0)]...)
}

func (c replicaSets) report(rs *appsv1.ReplicaSet, stepErr error) error {
	s := c.set
	pods := s.activePods(rs)
	if stepErr == nil && slices.ContainsFunc(pods, s.aboutToStart) {
		return nil // The Pod's start wakes it again. Few tests read this status, and all would pay for the write.
	}
	status := appsv1.ReplicaSetStatus{
		ObservedGeneration: rs.Generation, Replicas: int32(len(pods)), FullyLabeledReplicas: int32(len(pods)),
		ReadyReplicas: count(pods, ready), AvailableReplicas: count(pods, availability(s.replicaSets, rs, rs.Spec.MinReadySeconds)),
	}
	if errors.Is(stepErr, errRefused) {
		if status.Conditions = c.reports[rs.UID].Conditions; len(status.Conditions) == 0 {
			reason := "FailedCreate"
			if status.Replicas > *rs.Spec.Replicas {
				reason = "FailedDelete"
			}
			status.Conditions = []appsv1.ReplicaSetCondition{{
				Type: appsv1.ReplicaSetReplicaFailure, Status: corev1.ConditionTrue, Reason: reason, Message: stepErr.Error(), LastTransitionTime: now(),
			}}
		}
	}
	return c.reports.send(rs, rs.Status.ObservedGeneration, status, func() error {
		return s.replicaSets.updateStatus(rs, func(rs *appsv1.ReplicaSet) { rs.Status = status })
	})
}
