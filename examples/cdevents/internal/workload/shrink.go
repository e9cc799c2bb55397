package workload

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// These two are not valid annotations, so no stored object has them.
	fingerprintKey = "template fingerprint"
	selectorKey    = "pod selector"

	defaultContainerKey = "kubectl.kubernetes.io/default-container"

	maxImages = 16
	maxText   = 512
)

// ShrinkDeployment is the Transform of Deployments. It leaves a fingerprint in
// place of the Pod template, text in place of the selector, and the containers'
// images, the main one first.
func ShrinkDeployment(d *appsv1.Deployment) {
	template, _ := json.Marshal(d.Spec.Template) // It cannot fail for this type.
	sum := sha256.Sum256(template)
	d.Annotations = shortOnly(d.Annotations)
	d.Annotations[fingerprintKey] = hex.EncodeToString(sum[:8])
	d.Annotations[selectorKey] = metav1.FormatLabelSelector(d.Spec.Selector)

	all := slices.Concat(d.Spec.Template.Spec.Containers, d.Spec.Template.Spec.InitContainers)
	main := d.Spec.Template.Annotations[defaultContainerKey]
	if i := slices.IndexFunc(all, func(c corev1.Container) bool { return c.Name == main }); i > 0 {
		all[0], all[i] = all[i], all[0]
	}
	containers := make([]corev1.Container, min(len(all), maxImages))
	for i := range containers {
		containers[i] = corev1.Container{Name: all[i].Name, Image: Cut(all[i].Image, maxText)}
	}
	d.Spec = appsv1.DeploymentSpec{
		Replicas: d.Spec.Replicas, Paused: d.Spec.Paused,
		Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: containers}},
	}
	d.Status.Conditions = slices.Clone(slices.DeleteFunc(d.Status.Conditions, func(c appsv1.DeploymentCondition) bool {
		return c.Type != appsv1.DeploymentProgressing
	}))
}

// ShrinkPod is the Transform of Pods. It leaves only the containers that have a
// story, each with the image that its spec names, and Ready also if it has done
// its job. StartTime becomes the latest start of any other, and GenerateName the
// name of the Pod's Deployment, since even one label would cost a map.
func ShrinkPod(pod *corev1.Pod) {
	status := corev1.PodStatus{Phase: pod.Status.Phase}
	var latest time.Time
	notable := func(statuses []corev1.ContainerStatus, specs []corev1.Container, policy corev1.RestartPolicy) (kept []corev1.ContainerStatus) {
		for _, c := range statuses {
			restarts := policy == corev1.RestartPolicyAlways
			if i := slices.IndexFunc(specs, func(spec corev1.Container) bool { return spec.Name == c.Name }); i >= 0 {
				c.Image = specs[i].Image
				if own := specs[i].RestartPolicy; own != nil {
					restarts = *own == corev1.ContainerRestartPolicyAlways
				}
			}
			if t := c.State.Terminated; t != nil {
				c.Ready = succeeded(t) && !restarts
			}
			if c.RestartCount == 0 && lastEnd(c) == nil && up(c) {
				latest = later(latest, changedAt(c))
				continue
			}
			kept = append(kept, corev1.ContainerStatus{
				Name: c.Name, Image: Cut(c.Image, maxText), Ready: c.Ready, RestartCount: c.RestartCount,
				State: shrinkState(c.State), LastTerminationState: shrinkState(c.LastTerminationState),
			})
		}
		return kept
	}
	status.InitContainerStatuses = notable(pod.Status.InitContainerStatuses, pod.Spec.InitContainers, corev1.RestartPolicyOnFailure)
	status.ContainerStatuses = notable(pod.Status.ContainerStatuses, pod.Spec.Containers, pod.Spec.RestartPolicy)
	status.StartTime = &metav1.Time{Time: latest}
	pod.Spec, pod.Status, pod.GenerateName = corev1.PodSpec{}, status, deploymentOf(pod)

	if Suspect(pod) { // Templates may want these.
		pod.Annotations = shortOnly(pod.Annotations)
	} else {
		pod.Labels, pod.Annotations = nil, nil
	}
}

// shrinkState drops the message of a termination, which can be a container's log.
func shrinkState(s corev1.ContainerState) corev1.ContainerState {
	if w := s.Waiting; w != nil {
		s.Waiting = &corev1.ContainerStateWaiting{Reason: w.Reason, Message: Cut(w.Message, maxText)}
	}
	if t := s.Terminated; t != nil {
		s.Terminated = &corev1.ContainerStateTerminated{Reason: Cut(t.Reason, maxText), ExitCode: t.ExitCode, FinishedAt: t.FinishedAt}
	}
	return s
}

// shortOnly drops annotations such as kubectl's copy of the whole object.
func shortOnly(annotations map[string]string) map[string]string {
	kept := map[string]string{}
	for key, value := range annotations {
		if len(value) <= maxText && key != corev1.LastAppliedConfigAnnotation {
			kept[key] = value
		}
	}
	return kept
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
