package cdevents_test

import (
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

// The helpers here play the Deployment controller and the kubelet. The tests in
// cmd/cdevents-controller hold the first to the real one.

const revisionKey = "deployment.kubernetes.io/revision"

func image(tag string) string { return "ghcr.io/acme/books:" + tag }

func purl(tag string) string { return "pkg:oci/books?repository_url=ghcr.io%2Facme%2Fbooks&tag=" + tag }

// newDeployment has not begun its first rollout.
func newDeployment(name, tag string) *appsv1.Deployment {
	labels := map[string]string{"app": name}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"team": "shop"}, Annotations: map[string]string{revisionKey: "1"}},
		Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(2)),
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "api", Image: image(tag)}}},
			},
		},
	}
}

// deploy makes a Deployment whose first rollout is complete.
func (w *world) deploy(name, tag string) {
	ktest.Create(w.Env, newDeployment(name, tag))
	w.finish(name)
}

// change gives a Deployment a new revision, and leaves its status behind.
func (w *world) change(name, tag string) {
	ktest.Edit(w.Env, name, func(d *appsv1.Deployment) {
		revision, _ := strconv.Atoi(d.Annotations[revisionKey])
		d.Annotations[revisionKey], d.Spec.Template.Spec.Containers[0].Image = strconv.Itoa(revision+1), image(tag)
	})
}

// begin leaves a rollout with one new Pod beside the old ones.
func (w *world) begin(name, tag string) {
	w.change(name, tag)
	w.progress(name, "ReplicaSetUpdated", 1)
}

func (w *world) finish(name string) { w.progress(name, "NewReplicaSetAvailable", 0) }

func (w *world) fail(name string) { w.progress(name, "ProgressDeadlineExceeded", 1) }

func (w *world) rollOut(name, tag string) {
	w.change(name, tag)
	w.finish(name)
	w.Settle()
}

func (w *world) progress(name, reason string, surge int32) {
	ktest.EditStatus(w.Env, name, func(d *appsv1.Deployment) {
		n := *d.Spec.Replicas
		d.Status = appsv1.DeploymentStatus{
			ObservedGeneration: d.Generation, Replicas: n + surge, UpdatedReplicas: n, ReadyReplicas: n, AvailableReplicas: n,
			Conditions: []appsv1.DeploymentCondition{
				{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue},
				{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: reason, LastUpdateTime: metav1.Now()},
			},
		}
		if surge > 0 {
			d.Status.UpdatedReplicas = surge
		}
		if reason == "ProgressDeadlineExceeded" {
			d.Status.Conditions[1].Status = corev1.ConditionFalse
		}
	})
}

func (w *world) remove(name string) { ktest.Delete[*appsv1.Deployment](w.Env, name) }

// newPod is a replica of the Deployment "books" that has been well for an hour.
func newPod(name string) *corev1.Pod {
	since := metav1.NewTime(time.Now().Add(-time.Hour))
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"team": "shop", "pod-template-hash": "5d4f"}},
		Spec: corev1.PodSpec{
			InitContainers: []corev1.Container{{Name: "migrate", Image: image("tools")}},
			Containers:     []corev1.Container{{Name: "api", Image: image("1")}},
		},
		Status: corev1.PodStatus{
			Phase: corev1.PodRunning,
			InitContainerStatuses: []corev1.ContainerStatus{{
				Name: "migrate", Ready: true, State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{FinishedAt: since}},
			}},
			ContainerStatuses: []corev1.ContainerStatus{{
				Name: "api", Ready: true, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: since}},
			}},
		},
	}
}

// addPods makes replicas of the Deployment "books".
func (w *world) addPods(names ...string) {
	for _, name := range names {
		w.addPod(newPod(name), "ReplicaSet", "books-5d4f")
	}
}

func (w *world) addPod(pod *corev1.Pod, ownerKind, ownerName string) {
	if ownerKind != "" {
		// No server here knows this group, so none collects the Pod as garbage.
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "owners.example.com/v1", Kind: ownerKind, Name: ownerName, UID: "owner", Controller: new(true)}}
	}
	ktest.Create(w.Env, pod)
}

func (w *world) removePod(name string) { ktest.Delete[*corev1.Pod](w.Env, name) }

// mishap changes a container's status.
type mishap func(*corev1.ContainerStatus)

// befall changes the main container of a Pod in one write.
func (w *world) befall(pod string, mishaps ...mishap) {
	ktest.EditStatus(w.Env, pod, func(p *corev1.Pod) {
		for _, m := range mishaps {
			m(&p.Status.ContainerStatuses[0])
		}
	})
}

// dies is followed by waits or runs.
func dies(reason string, exitCode int32) mishap {
	return func(c *corev1.ContainerStatus) {
		c.RestartCount++
		c.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{Reason: reason, ExitCode: exitCode, FinishedAt: metav1.Now()}
	}
}

func waits(reason string) mishap {
	return func(c *corev1.ContainerStatus) {
		c.Ready, c.State = false, corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}
	}
}

func runs(c *corev1.ContainerStatus) {
	c.Ready, c.State = true, corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}}
}

func crashes(c *corev1.ContainerStatus) {
	dies("Error", 1)(c)
	waits("CrashLoopBackOff")(c)
}
