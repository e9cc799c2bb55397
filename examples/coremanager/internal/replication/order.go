package replication

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-dev/evenkeel/examples/coremanager/internal/podstate"
)

// sortForDeletion puts the Pods first that will be missed least.
func sortForDeletion(pods []*corev1.Pod) {
	// A Pod's crowding is the number of better Pods on its Node. Going by that thins
	// out the fullest Nodes evenly, and empties none while another has two.
	crowding, onNode := map[*corev1.Pod]int{}, map[string]int{}
	byWorth := func(a, b *corev1.Pod) int {
		return cmp.Or(
			cmp.Compare(progress(a), progress(b)),
			cmp.Compare(deletionCost(a), deletionCost(b)),
			cmp.Compare(crowding[b], crowding[a]),
			newerFirst(podstate.ReadySince(a), podstate.ReadySince(b)),
			slices.Compare(restarts(b), restarts(a)),
			newerFirst(a.CreationTimestamp.Time, b.CreationTimestamp.Time),
			cmp.Compare(a.Name, b.Name),
		)
	}
	slices.SortFunc(pods, byWorth)
	for _, pod := range slices.Backward(pods) {
		crowding[pod] = onNode[pod.Spec.NodeName]
		onNode[pod.Spec.NodeName]++
	}
	slices.SortFunc(pods, byWorth)
}

// progress ranks how far a Pod has come towards serving.
func progress(pod *corev1.Pod) int {
	switch phase := pod.Status.Phase; {
	case pod.Spec.NodeName == "":
		return 0
	case phase == corev1.PodUnknown:
		return 2
	case phase != corev1.PodRunning:
		return 1
	case !podstate.Ready(pod):
		return 3
	}
	return 4
}

// deletionCost is the user's own ranking, or 0.
func deletionCost(pod *corev1.Pod) int64 {
	cost, _ := strconv.ParseInt(pod.Annotations[corev1.PodDeletionCost], 10, 32) // The server refuses anything else.
	return cost
}

// newerFirst takes a time that is missing for the newest.
func newerFirst(a, b time.Time) int {
	if a.IsZero() || b.IsZero() {
		return a.Compare(b)
	}
	return b.Compare(a)
}

// restarts returns the highest count among the containers, and among the sidecars.
func restarts(pod *corev1.Pod) []int32 {
	var main, sidecar int32
	for _, status := range pod.Status.ContainerStatuses {
		main = max(main, status.RestartCount)
	}
	for _, status := range pod.Status.InitContainerStatuses {
		if slices.ContainsFunc(podstate.Sidecars(pod), func(c corev1.Container) bool { return c.Name == status.Name }) {
			sidecar = max(sidecar, status.RestartCount)
		}
	}
	return []int32{main, sidecar}
}
