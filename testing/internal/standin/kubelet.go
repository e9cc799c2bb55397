package standin

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// kubelet schedules, starts, crashes and stops Pods. It writes a status only when a Pod
// moves to another stage or image, so one that the test has stored stays until then.
type kubelet struct {
	*Set
	lives map[types.UID]life
}

// life is the stage that a Pod has been in since some time, and the images that it runs.
type life struct {
	stage  stage
	since  time.Time
	images []string
}

// stage completes the sentence "The Pod …".
type stage string

const (
	starting  stage = "starts"
	gated     stage = "runs, and waits for its readiness gates"
	running   stage = "is ready"
	crashing  stage = "crashes"
	failed    stage = "fails"
	succeeded stage = "succeeds"
	stopping  stage = "stops"
)

func newKubelet(s *Set) *kubelet { return &kubelet{s, map[types.UID]life{}} }

func unstarted(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodPending && len(pod.Status.ContainerStatuses) == 0 &&
		!slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady || c.Type == corev1.PodScheduled && c.Status != corev1.ConditionTrue && c.Reason != corev1.PodReasonSchedulingGated
		})
}

// mayStart reports whether no scheduling gate and no unbound claim holds a Pod back.
func (s *Set) mayStart(pod *corev1.Pod) bool {
	return s.obstacle(pod) == ""
}

// obstacle completes the sentence "The Pod waits for …". It is empty if the Pod may start.
func (s *Set) obstacle(pod *corev1.Pod) string {
	if gates := pod.Spec.SchedulingGates; len(gates) > 0 {
		return "scheduling gate " + gates[0].Name
	}
	for _, name := range claimsOf(pod) {
		if claim, exists := s.claims.get(pod.Namespace, name); exists && claim.Status.Phase != corev1.ClaimBound {
			return "claim " + name + ", which is not bound"
		}
	}
	return ""
}

func (k *kubelet) sync(pod *corev1.Pod) error {
	if terminating(pod) {
		return k.stop(pod)
	}
	if finished(pod) {
		return nil
	}
	l, known := k.lives[pod.UID]
	switch {
	case !unstarted(pod) && (!known || l.stage == starting): // The test has stored a status.
		l = life{k.healthy(pod), time.Time{}, imagesOf(pod)}
	case known:
	case !k.mayStart(pod):
		k.pods.waitFor(pod, k.obstacle(pod))
		return nil
	case awaitsScheduler(pod):
		return k.bind(pod)
	default:
		l = life{stage: starting, since: time.Now()}
	}
	k.lives[pod.UID] = l
	next, due := k.next(pod, l)
	if !due {
		return k.followImages(pod, l)
	}
	k.Tell(fmt.Sprintf("Pod %s %s", pod.Name, next))
	if err := k.pods.updateStatus(pod, func(pod *corev1.Pod) { setStage(pod, next) }); err != nil {
		return err
	}
	k.lives[pod.UID] = life{next, time.Now(), imagesOf(pod)}
	if l.stage == starting {
		k.adviseOnStart(pod)
	}
	return nil
}

// followImages reports an image that was changed in place. It counts no restart, since
// their number would depend on which of a controller's edits a run under Explore skips.
func (k *kubelet) followImages(pod *corev1.Pod, l life) error {
	images := imagesOf(pod)
	if l.stage == starting || slices.Equal(l.images, images) {
		return nil
	}
	follow := func(statuses []corev1.ContainerStatus, containers []corev1.Container) {
		for _, c := range containers {
			if i := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == c.Name }); i >= 0 {
				statuses[i].Image = c.Image
			}
		}
	}
	err := k.pods.updateStatus(pod, func(pod *corev1.Pod) {
		follow(pod.Status.InitContainerStatuses, pod.Spec.InitContainers)
		follow(pod.Status.ContainerStatuses, pod.Spec.Containers)
	})
	if err == nil {
		k.lives[pod.UID] = life{l.stage, l.since, images}
	}
	return err
}

// next returns the stage that follows l, and whether it is time for that.
func (k *kubelet) next(pod *corev1.Pod, l life) (next stage, due bool) {
	const longestBackoff = 5 * time.Minute
	if l.stage == starting && !k.pods.reached(pod, l.since.Add(k.Delay)) {
		return "", false
	}
	owner := metav1.GetControllerOfNoCopy(pod)
	ofJob := owner != nil && k.jobs.holds(owner.APIVersion, owner.Kind)
	switch fails := k.Fails(pod); {
	case fails && pod.Spec.RestartPolicy == corev1.RestartPolicyNever:
		return failed, true
	case fails && l.stage == crashing:
		// Restarts go on only where a backoffLimit will end them.
		return crashing, ofJob && k.Plays(Jobs) && k.pods.reached(pod, l.since.Add(k.wait(backoff(restarts(pod), longestBackoff))))
	case fails:
		return crashing, true
	case l.stage != k.healthy(pod):
		return k.healthy(pod), true
	}
	return succeeded, ofJob && !l.since.IsZero() && k.pods.reached(pod, l.since.Add(k.Delay))
}

// healthy returns the stage of a Pod whose containers run.
func (*kubelet) healthy(pod *corev1.Pod) stage {
	if closedGate(pod) != "" {
		return gated
	}
	return running
}

// closedGate returns the first readiness gate whose condition is not true, or "".
func closedGate(pod *corev1.Pod) corev1.PodConditionType {
	for _, gate := range pod.Spec.ReadinessGates {
		if podCondition(pod, gate.ConditionType).Status != corev1.ConditionTrue {
			return gate.ConditionType
		}
	}
	return ""
}

func imagesOf(pod *corev1.Pod) (images []string) {
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		images = append(images, c.Image)
	}
	return images
}

func (k *kubelet) bind(pod *corev1.Pod) error {
	binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID}, Target: corev1.ObjectReference{Kind: "Node", Name: node}}
	if err := k.pods.request("POST", pod).Name(pod.Name).SubResource("binding").Body(binding).Do(k.ctx).Error(); err != nil {
		return classify(err)
	}
	k.wrote()
	return nil
}

// stop ends a graceful deletion. Until then the Pod stays ready, as one does that is slow to shut down.
func (k *kubelet) stop(pod *corev1.Pod) error {
	grace := seconds(ptr.Deref(pod.DeletionGracePeriodSeconds, 0))
	if grace == 0 {
		return nil // Only finalizers hold it.
	}
	if k.lives[pod.UID].stage != stopping {
		k.lives[pod.UID] = life{stage: stopping, since: time.Now()}
	}
	if !k.pods.reached(pod, k.lives[pod.UID].since.Add(min(k.Delay, grace))) {
		return nil
	}
	k.Tell(fmt.Sprintf("Pod %s %s", pod.Name, stopping))
	return k.pods.deleteWithin(pod, new(int64(0)))
}

func restarts(pod *corev1.Pod) int32 {
	if len(pod.Status.ContainerStatuses) == 0 {
		return 0
	}
	return pod.Status.ContainerStatuses[0].RestartCount
}

// setStage writes the status of a Pod that enters a stage. In a Pod that fails, the first container does.
func setStage(pod *corev1.Pod, to stage) {
	status, at := &pod.Status, now()
	up := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: at}}
	done := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: at, FinishedAt: at}}
	broken := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1, Reason: "Error", StartedAt: at, FinishedAt: at}}
	first, others, restarted, reason := up, up, restarts(pod), ""
	var last corev1.ContainerState
	switch status.Phase = corev1.PodRunning; to {
	case crashing:
		first = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}
		last, restarted, reason = broken, restarted+1, "ContainersNotReady"
	case failed:
		status.Phase, first, others, reason = corev1.PodFailed, broken, done, "PodFailed"
	case succeeded:
		status.Phase, first, others, reason = corev1.PodSucceeded, done, done, "PodCompleted"
	case gated:
		reason = "ReadinessGatesNotReady"
	default:
	}
	if status.StartTime == nil {
		status.StartTime = &at
	}
	if status.PodIP == "" {
		h := hashOf([]byte(object.Name(object.KeyOf(pod))))
		status.PodIP = fmt.Sprintf("10.%d.%d.%d", 128+h>>16%128, h>>8%256, 1+h%254)
		status.PodIPs = []corev1.PodIP{{IP: status.PodIP}}
	}

	status.InitContainerStatuses, status.ContainerStatuses = nil, nil
	for _, c := range pod.Spec.InitContainers {
		state := done
		if ptr.Deref(c.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways { // A sidecar.
			state = others
		}
		cs := containerStatus(c, state)
		cs.Ready = true
		status.InitContainerStatuses = append(status.InitContainerStatuses, cs)
	}
	for i, c := range pod.Spec.Containers {
		cs := containerStatus(c, others)
		if i == 0 {
			cs = containerStatus(c, first)
			cs.RestartCount, cs.LastTerminationState = restarted, last
		}
		status.ContainerStatuses = append(status.ContainerStatuses, cs)
	}
	setPodCondition(pod, corev1.PodScheduled, true, "")
	setPodCondition(pod, corev1.PodInitialized, true, "")
	setPodCondition(pod, corev1.ContainersReady, first.Running != nil, reason)
	setPodCondition(pod, corev1.PodReady, to == running, reason)
}

func containerStatus(c corev1.Container, state corev1.ContainerState) corev1.ContainerStatus {
	return corev1.ContainerStatus{Name: c.Name, Image: c.Image, State: state, Ready: state.Running != nil, Started: new(state.Running != nil)}
}

func setPodCondition(pod *corev1.Pod, kind corev1.PodConditionType, holds bool, whyNot string) {
	c := corev1.PodCondition{Type: kind, Status: conditionStatus(holds), LastTransitionTime: now()}
	if !holds {
		c.Reason = whyNot
	}
	if old := podCondition(pod, kind); old.Status == c.Status {
		c.LastTransitionTime = old.LastTransitionTime
	}
	pod.Status.Conditions = append(slices.DeleteFunc(pod.Status.Conditions, func(old corev1.PodCondition) bool { return old.Type == kind }), c)
}
