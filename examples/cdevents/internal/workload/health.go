package workload

import (
	"cmp"
	"iter"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Trouble is a kind of incident.
type Trouble string

// The troubles. Their names are the keys of their rules, and are stored.
const (
	ImagePull     Trouble = "imagePull"
	OOM           Trouble = "oom"
	CrashLoop     Trouble = "crashLoop"
	Restarts      Trouble = "restarts"
	RolloutFailed Trouble = "rolloutFailed"
)

// Symptom is one trouble of one container.
type Symptom struct {
	Trouble   Trouble
	Pod       *corev1.Pod
	Container string
	Init      bool
	Image     string
	Restarts  int32
	// Reason and Message are the kubelet's.
	Reason, Message string
	// ExitCode and Time are those of the last termination, if that is the trouble.
	ExitCode *int32
	Time     time.Time
}

// Thresholds say what counts as trouble, and as recovery.
type Thresholds struct {
	Restarts  int32
	StableFor time.Duration
}

// Suspect reports whether pod could have a symptom, whatever the time and the thresholds.
func Suspect(pod *corev1.Pod) bool {
	for c := range containers(pod) {
		if c.RestartCount > 0 || lastEnd(c) != nil || crashLooping(c) || cannotPull(c) {
			return true
		}
	}
	return false
}

// Symptoms returns what ails a shrunk Pod now, the most telling first for each container.
//
// A status shows its last termination for ever. So that counts only while it is
// recent, or is after the time up to which terminations are accounted for.
func (t Thresholds) Symptoms(pod *corev1.Pod, now, accounted time.Time) (symptoms []Symptom) {
	if pod.DeletionTimestamp != nil {
		return nil
	}
	for c, init := range containers(pod) {
		s := Symptom{Pod: pod, Container: c.Name, Init: init, Image: c.Image, Restarts: c.RestartCount}
		add := func(trouble Trouble, reason, message string) {
			s.Trouble, s.Reason, s.Message = trouble, reason, message
			symptoms = append(symptoms, s)
		}
		if cannotPull(c) && !ended(pod) {
			add(ImagePull, c.State.Waiting.Reason, c.State.Waiting.Message)
		}
		end, looping := lastEnd(c), crashLooping(c) && !ended(pod)
		s.Time = endedAt(pod, c)
		fresh := looping || s.Time.After(accounted) || now.Before(s.Time.Add(t.StableFor))
		if looping && (end == nil || end.FinishedAt.Unix() <= 0) {
			s.Time = time.Time{} // The Pod's creation, which stood in for it, may be weeks ago.
		}
		endReason := ""
		if end != nil {
			s.ExitCode, endReason = &end.ExitCode, end.Reason
		}
		if fresh && endReason == "OOMKilled" {
			add(OOM, endReason, "")
		}
		if looping {
			add(CrashLoop, c.State.Waiting.Reason, c.State.Waiting.Message)
		}
		if fresh && c.RestartCount >= t.Restarts {
			add(Restarts, endReason, "")
		}
	}
	return symptoms
}

// WellAt returns the time from which a shrunk Pod is well or gone, unless it
// changes. It reports false if only a change can make it so.
//
// Being ready is not enough: a container in a crash loop is, between crashes.
func (t Thresholds) WellAt(pod *corev1.Pod) (time.Time, bool) {
	switch {
	case pod.DeletionTimestamp != nil:
		// Past this deadline it stays only if its node is dead, or it has a finalizer.
		return pod.DeletionTimestamp.Time, true
	case ended(pod):
		return LastEnd(pod).Add(t.StableFor), true
	case pod.Status.Phase != corev1.PodRunning:
		return time.Time{}, false
	}
	since := later(pod.Status.StartTime.Time, LastEnd(pod))
	for c := range containers(pod) {
		if !up(c) {
			return time.Time{}, false
		}
		since = later(since, changedAt(c))
	}
	return since.Add(t.StableFor), true
}

// LastEnd returns when a container of pod last failed or was restarted, or zero.
func LastEnd(pod *corev1.Pod) (latest time.Time) {
	for c := range containers(pod) {
		latest = later(latest, endedAt(pod, c))
	}
	return latest
}

// Gone reports whether pod is being deleted, or has ended.
func Gone(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil || ended(pod) }

// containers yields each status, and whether it is an init container's.
func containers(pod *corev1.Pod) iter.Seq2[corev1.ContainerStatus, bool] {
	return func(yield func(corev1.ContainerStatus, bool) bool) {
		for i, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			if !yield(c, i < len(pod.Status.InitContainerStatuses)) {
				return
			}
		}
	}
}

func ended(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func up(c corev1.ContainerStatus) bool { return c.Ready && c.State.Waiting == nil }

// succeeded looks at the reason too: a container whose child was killed can exit with 0.
func succeeded(t *corev1.ContainerStateTerminated) bool {
	return t.ExitCode == 0 && t.Reason != "OOMKilled"
}

func crashLooping(c corev1.ContainerStatus) bool {
	return c.State.Waiting != nil && c.State.Waiting.Reason == "CrashLoopBackOff"
}

func cannotPull(c corev1.ContainerStatus) bool {
	return c.State.Waiting != nil && slices.Contains([]string{
		"ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull",
		"ImageInspectError", "RegistryUnavailable", "SignatureValidationFailed",
	}, c.State.Waiting.Reason)
}

// lastEnd returns the last termination that failed or led to a restart, or nil.
func lastEnd(c corev1.ContainerStatus) *corev1.ContainerStateTerminated {
	if t := c.State.Terminated; t != nil && !succeeded(t) {
		return t
	}
	return c.LastTerminationState.Terminated
}

// endedAt returns the time of lastEnd. A kubelet that has lost track gives none,
// or forgets the termination and keeps the count.
func endedAt(pod *corev1.Pod, c corev1.ContainerStatus) time.Time {
	end := lastEnd(c)
	switch {
	case end != nil && end.FinishedAt.Unix() > 0:
		return end.FinishedAt.Time
	case end != nil, c.RestartCount > 0:
		return cmp.Or(changedAt(c), pod.CreationTimestamp.Time)
	}
	return time.Time{}
}

// changedAt returns when c began to run or stopped, or zero.
func changedAt(c corev1.ContainerStatus) time.Time {
	switch {
	case c.State.Running != nil:
		return c.State.Running.StartedAt.Time
	case c.State.Terminated != nil:
		return c.State.Terminated.FinishedAt.Time
	}
	return time.Time{}
}
