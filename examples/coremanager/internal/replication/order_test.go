package replication

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/examples/coremanager/internal/sample"
)

func TestThePodThatIsMissedLeastGoesFirst(t *testing.T) {
	old, recent := metav1.NewTime(time.Unix(1000, 0)), metav1.NewTime(time.Unix(2000, 0))
	var want []*corev1.Pod
	for i, edit := range []func(*corev1.Pod){
		func(p *corev1.Pod) { p.Spec.NodeName = "" },
		func(p *corev1.Pod) { p.Status.Phase = corev1.PodPending },
		func(p *corev1.Pod) { p.Status.Phase = corev1.PodUnknown },
		sample.NotReady,
		func(p *corev1.Pod) { p.Annotations = map[string]string{corev1.PodDeletionCost: "-1"} },
		func(p *corev1.Pod) { p.Status.Conditions[0].LastTransitionTime = metav1.Time{} },
		func(p *corev1.Pod) { p.Status.Conditions[0].LastTransitionTime = recent },
		func(p *corev1.Pod) { p.Status.ContainerStatuses = []corev1.ContainerStatus{{RestartCount: 1}} },
		func(p *corev1.Pod) {
			p.Spec.InitContainers = []corev1.Container{{Name: "side", RestartPolicy: new(corev1.ContainerRestartPolicyAlways)}}
			p.Status.InitContainerStatuses = []corev1.ContainerStatus{{Name: "side", RestartCount: 9}}
		},
		func(p *corev1.Pod) { p.CreationTimestamp = recent },
		func(p *corev1.Pod) {
			p.Status.InitContainerStatuses = []corev1.ContainerStatus{{Name: "init", RestartCount: 9}}
		},
		func(p *corev1.Pod) { p.Annotations = map[string]string{corev1.PodDeletionCost: "1"} },
	} {
		name := string(rune('z' - i)) // Against the last resort, which is the name.
		pod := sample.Pod(name, name)
		pod.CreationTimestamp, pod.Status.Conditions[0].LastTransitionTime = old, old
		want = append(want, sample.With(pod, edit))
	}
	got := slices.Clone(want)
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(got), func(i, j int) { got[i], got[j] = got[j], got[i] })
	sortForDeletion(got)
	if !slices.Equal(got, want) {
		t.Errorf("the order is %s, want %s", nodesOf(got), nodesOf(want))
	}
}

func TestScalingDownEmptiesNoNodeWhileAnotherHasTwoPods(t *testing.T) {
	var pods []*corev1.Pod
	for _, name := range strings.Fields("a1 b1 b2 b3 c1 c2") {
		pod := sample.Pod(name, name[:1])
		pod.Status.Conditions[0].LastTransitionTime = metav1.Time{}
		pods = append(pods, pod)
	}
	sortForDeletion(pods)
	if got := nodesOf(pods); got != "bbcabc" {
		t.Errorf("Nodes lose Pods in the order %s, want bbcabc", got)
	}
}

func nodesOf(pods []*corev1.Pod) (nodes string) {
	for _, pod := range pods {
		nodes += pod.Spec.NodeName
	}
	return nodes
}
