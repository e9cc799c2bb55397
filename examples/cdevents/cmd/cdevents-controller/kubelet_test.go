//go:build unix

package main

import (
	"crypto/sha256"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// running gives pod the status that a kubelet would, with all containers ready since then.
func running(pod *corev1.Pod, since metav1.Time) {
	status := corev1.PodStatus{Phase: corev1.PodRunning, StartTime: &since, HostIP: "192.0.2.1", PodIP: "192.0.2.2", QOSClass: pod.Status.QOSClass}
	for _, condition := range []corev1.PodConditionType{corev1.PodReady, corev1.PodScheduled, corev1.PodReadyToStartContainers, corev1.PodInitialized, corev1.ContainersReady} {
		status.Conditions = append(status.Conditions, corev1.PodCondition{Type: condition, Status: corev1.ConditionTrue, LastTransitionTime: since})
	}
	of := func(c corev1.Container, state corev1.ContainerState) corev1.ContainerStatus {
		s := corev1.ContainerStatus{
			Name: c.Name, Image: c.Image, State: state, Ready: true, Started: new(state.Running != nil), Resources: &c.Resources,
			ImageID:     fmt.Sprintf("%s@sha256:%x", c.Image, sha256.Sum256([]byte(c.Image))),
			ContainerID: fmt.Sprintf("containerd://%x", sha256.Sum256([]byte(string(pod.UID)+c.Name))),
		}
		for _, mount := range c.VolumeMounts {
			s.VolumeMounts = append(s.VolumeMounts, corev1.VolumeMountStatus{Name: mount.Name, MountPath: mount.MountPath})
		}
		return s
	}
	for _, c := range pod.Spec.InitContainers {
		done := &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: since, FinishedAt: since}
		status.InitContainerStatuses = append(status.InitContainerStatuses, of(c, corev1.ContainerState{Terminated: done}))
	}
	for _, c := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, of(c, corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: since}}))
	}
	pod.Status = status
}

// restarted says that the first container of a running Pod failed before it started.
func restarted(pod *corev1.Pod) {
	c := &pod.Status.ContainerStatuses[0]
	c.RestartCount, c.LastTerminationState.Terminated = 2, &corev1.ContainerStateTerminated{Reason: "Error", ExitCode: 1, FinishedAt: *pod.Status.StartTime}
}

// waiting takes the first container of a running Pod down.
func waiting(pod *corev1.Pod, reason string) {
	c := &pod.Status.ContainerStatuses[0]
	c.Ready, c.State = false, corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}
	pod.Status.Conditions[0].Status = corev1.ConditionFalse
}
