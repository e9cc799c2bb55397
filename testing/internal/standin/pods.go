package standin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// node is where Pods run. No such Node is stored. A Pod needs a node to terminate gracefully.
const node = "stand-in"

func hashOf(text []byte) uint32 {
	h := fnv.New32a()
	h.Write(text)
	return h.Sum32()
}

// templateHash names a revision. It has the form of a cluster's hash, but another value.
func templateHash(template *corev1.PodTemplateSpec) string {
	data, _ := json.Marshal(template) // An API type always encodes.
	return rand.SafeEncodeString(fmt.Sprint(hashOf(data)))
}

// with returns a copy of m with one more entry.
func with(m map[string]string, key, value string) map[string]string {
	added := make(map[string]string, len(m)+1)
	maps.Copy(added, m)
	added[key] = value
	return added
}

// newPod returns a Pod of owner's, with no name yet.
func newPod[O object.Object](owners *table[O], owner O, template *corev1.PodTemplateSpec) *corev1.Pod {
	template = template.DeepCopy()
	// In a cluster, admission does this. Test servers lack that plugin, and refuse a projected token without an account.
	template.Spec.ServiceAccountName = cmp.Or(template.Spec.ServiceAccountName, "default")
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: owner.GetNamespace(), GenerateName: owner.GetName() + "-", OwnerReferences: owners.controllerRef(owner),
			Labels: template.Labels, Annotations: template.Annotations, Finalizers: template.Finalizers,
		},
		Spec: template.Spec,
	}
}

// createPod generates a missing name itself, so that each run has the same names in the same order.
func (s *Set) createPod(pod *corev1.Pod) error {
	prefix := object.Key{Namespace: pod.Namespace, Name: pod.GenerateName[:min(len(pod.GenerateName), 58)]}
	for taken := pod.Name == ""; taken; {
		pod.Name = prefix.Name + nameSuffix(s.names[prefix])
		if _, taken = s.pods.get(pod.Namespace, pod.Name); taken {
			s.names[prefix]++
		}
	}
	if s.Plays(Pods) && awaitsScheduler(pod) {
		pod.Spec.NodeName = node // This saves a request.
	}
	_, err := s.pods.create(pod)
	if err == nil {
		s.names[prefix]++
	}
	return err
}

// nameSuffix returns five letters that sort as n does.
func nameSuffix(n int) string {
	const letters = "bcdfghjklmnpqrstvwxz"
	suffix := make([]byte, 5)
	for i := range slices.Backward(suffix) {
		suffix[i], n = letters[n%len(letters)], n/len(letters)
	}
	return string(suffix)
}

func (s *Set) deletePods(pods ...*corev1.Pod) error {
	for _, pod := range pods {
		if !terminating(pod) {
			s.Tell("Pod " + pod.Name + " is deleted")
		}
		if err := s.pods.delete(pod); err != nil {
			return err
		}
	}
	return nil
}

func awaitsScheduler(pod *corev1.Pod) bool {
	return pod.Spec.NodeName == "" && len(pod.Spec.SchedulingGates) == 0 && pod.Spec.SchedulerName == corev1.DefaultSchedulerName
}

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func active(pod *corev1.Pod) bool { return !finished(pod) && !terminating(pod) }

func podCondition(pod *corev1.Pod, kind corev1.PodConditionType) (found corev1.PodCondition) {
	if i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind }); i >= 0 {
		found = pod.Status.Conditions[i]
	}
	return found
}

func ready(pod *corev1.Pod) bool {
	return !finished(pod) && podCondition(pod, corev1.PodReady).Status == corev1.ConditionTrue
}

// availability returns a test for whether a Pod has been ready for minReadySeconds. The test
// has owner synced again when a Pod will have been.
func availability[O object.Object](owners *table[O], owner O, minReadySeconds int32) func(*corev1.Pod) bool {
	wait := owners.set.wait(seconds(minReadySeconds))
	return func(pod *corev1.Pod) bool {
		return ready(pod) && (wait == 0 || owners.reached(owner, podCondition(pod, corev1.PodReady).LastTransitionTime.Add(wait)))
	}
}

// aboutToStart reports whether the next round will start a Pod.
func (s *Set) aboutToStart(pod *corev1.Pod) bool {
	return s.Delay == 0 && s.Plays(Pods) && unstarted(pod) && s.mayStart(pod) && !terminating(pod)
}

func claimsOf(pod *corev1.Pod) (names []string) {
	for _, volume := range pod.Spec.Volumes {
		if volume.PersistentVolumeClaim != nil {
			names = append(names, volume.PersistentVolumeClaim.ClaimName)
		}
	}
	return names
}

// users returns the Pods that mount a claim, in no order.
func (s *Set) users(claim metav1.Object) (pods []*corev1.Pod) {
	for _, pod := range s.pods.objects {
		if pod.Namespace == claim.GetNamespace() && slices.Contains(claimsOf(pod), claim.GetName()) {
			pods = append(pods, pod)
		}
	}
	return pods
}

// leastUsefulFirst sorts Pods in the order in which a scale-down takes them: the unready, and then the newest.
func leastUsefulFirst(pods []*corev1.Pod) []*corev1.Pod {
	slices.Reverse(pods)
	return append(filter(pods, func(pod *corev1.Pod) bool { return !ready(pod) }), filter(pods, ready)...)
}

// backoff is the wait after the given number of failures, for a container or a Job.
func backoff(failures int32, limit time.Duration) time.Duration {
	return min(10*time.Second<<min(max(failures-1, 0), 10), limit)
}

// scaled resolves a number or a percentage of total. A missing one is 0.
func scaled(value *intstr.IntOrString, total int32, roundUp bool) int32 {
	n, _ := intstr.GetScaledValueFromIntOrPercent(value, int(total), roundUp)
	return int32(n)
}

func filter[T any](items []T, keep func(T) bool) (kept []T) {
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

func count[T any](items []T, counts func(T) bool) (n int32) {
	for _, item := range items {
		if counts(item) {
			n++
		}
	}
	return n
}

func conditionStatus(holds bool) corev1.ConditionStatus {
	if holds {
		return corev1.ConditionTrue
	}
	return corev1.ConditionFalse
}
