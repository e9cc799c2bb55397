package registry

import (
	"slices"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/store"
)

// evictions counts, by Pod, the evictions that an unkept budget has allowed and that are not yet done.
type evictions struct {
	mu      sync.Mutex // taken before the store's lock
	pending map[types.UID]int
}

// disruptUnkept judges an eviction under a budget whose status nobody has written. It uses the status that a
// cluster's disruption controller would have worked out, and stores nothing, so that a test can still take over.
func (a actor) disruptUnkept(budget *policyv1.PodDisruptionBudget, pod *corev1.Pod) (done func(), err error) {
	e := &a.evictions
	e.mu.Lock()
	defer e.mu.Unlock()
	if charged, err := judgeEviction(budget, a.budgetStatus(budget), pod); !charged || a.cause.DryRun {
		return func() {}, err
	}
	if e.pending == nil {
		e.pending = map[types.UID]int{}
	}
	e.pending[pod.UID]++
	return func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		if e.pending[pod.UID]--; e.pending[pod.UID] == 0 {
			delete(e.pending, pod.UID)
		}
	}, nil
}

func (a actor) budgetStatus(budget *policyv1.PodDisruptionBudget) *policyv1.PodDisruptionBudgetStatus {
	s := &policyv1.PodDisruptionBudgetStatus{ObservedGeneration: budget.Generation}
	covered := slices.DeleteFunc(a.list(pods(), budget.Namespace), func(e *store.Entry) bool { return !covers(budget, e.Object.(*corev1.Pod)) })
	for _, e := range covered {
		if !deleting(e) && isReady(e.Object.(*corev1.Pod)) && a.evictions.pending[e.Object.GetUID()] == 0 {
			s.CurrentHealthy++
		}
	}
	ofExpected := func(amount *intstr.IntOrString) int32 {
		n, _ := intstr.GetScaledValueFromIntOrPercent(amount, int(s.ExpectedPods), true) // it was validated
		return int32(n)
	}
	switch least, most := budget.Spec.MinAvailable, budget.Spec.MaxUnavailable; {
	case most != nil:
		s.ExpectedPods = a.expectedPods(covered)
		s.DesiredHealthy = max(0, s.ExpectedPods-ofExpected(most))
	case least != nil && least.Type == intstr.String:
		s.ExpectedPods = a.expectedPods(covered)
		s.DesiredHealthy = ofExpected(least)
	case least != nil:
		s.ExpectedPods, s.DesiredHealthy = int32(len(covered)), least.IntVal
	}
	if s.ExpectedPods > 0 {
		s.DisruptionsAllowed = max(0, s.CurrentHealthy-s.DesiredHealthy)
	}
	return s
}

// expectedPods adds up the replicas of the Pods' controllers. It returns 0, which allows
// no disruption, if one of them is gone or has no scale subresource.
func (a actor) expectedPods(pods []*store.Entry) (sum int32) {
	counted := map[types.UID]bool{}
	for _, pod := range pods {
		ref := metav1.GetControllerOfNoCopy(pod.Object)
		if ref == nil {
			continue
		}
		owner, _ := a.owner(pod, *ref)
		if owner != nil {
			if _, ok := owner.Object.(*appsv1.ReplicaSet); ok {
				if ref = metav1.GetControllerOfNoCopy(owner.Object); ref != nil && ref.Kind == "Deployment" {
					owner, _ = a.owner(owner, *ref)
				}
			}
		}
		if owner == nil || owner.Kind.Scale == nil {
			return 0
		}
		if uid := owner.Object.GetUID(); !counted[uid] {
			scale, _ := a.request(owner, "get", "scale").scaleOf(owner)
			counted[uid], sum = true, sum+scale.Spec.Replicas
		}
	}
	return sum
}

func covers(budget *policyv1.PodDisruptionBudget, pod *corev1.Pod) bool {
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	return err == nil && selector.Matches(labels.Set(pod.Labels))
}

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue })
}
