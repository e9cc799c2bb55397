package standin

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// budgets keeps the status of PodDisruptionBudgets, by which the server judges an eviction.
type budgets struct {
	*Set
	reports reports[policyv1.PodDisruptionBudgetStatus]
}

func newBudgets(s *Set) budgets { return budgets{s, reports[policyv1.PodDisruptionBudgetStatus]{}} }

func (b budgets) sync(budget *policyv1.PodDisruptionBudget) error {
	if b.reports.seeded(budget, budget.Status.ObservedGeneration) {
		return nil
	}
	var pods []*corev1.Pod
	selected := selects[*corev1.Pod](budget.Spec.Selector)
	for _, pod := range b.pods.objects {
		if pod.Namespace == budget.Namespace && selected(pod) {
			pods = append(pods, pod)
		}
	}
	status := policyv1.PodDisruptionBudgetStatus{
		ObservedGeneration: budget.Generation,
		CurrentHealthy:     count(pods, func(pod *corev1.Pod) bool { return ready(pod) && !terminating(pod) }),
		Conditions:         slices.Clone(b.reports[budget.UID].Conditions),
	}
	switch spec := budget.Spec; {
	case spec.MaxUnavailable != nil:
		status.ExpectedPods = b.expected(pods)
		status.DesiredHealthy = max(status.ExpectedPods-scaled(spec.MaxUnavailable, status.ExpectedPods, true), 0)
	case spec.MinAvailable == nil:
	case spec.MinAvailable.Type == intstr.Int:
		status.ExpectedPods, status.DesiredHealthy = int32(len(pods)), spec.MinAvailable.IntVal
	default:
		status.ExpectedPods = b.expected(pods)
		status.DesiredHealthy = scaled(spec.MinAvailable, status.ExpectedPods, true)
	}
	allowed := metav1.Condition{
		Type: policyv1.DisruptionAllowedCondition, Status: metav1.ConditionFalse, Reason: policyv1.InsufficientPodsReason,
		ObservedGeneration: budget.Generation, LastTransitionTime: now(),
	}
	if status.ExpectedPods > 0 && status.CurrentHealthy > status.DesiredHealthy {
		status.DisruptionsAllowed = status.CurrentHealthy - status.DesiredHealthy
		allowed.Status, allowed.Reason = metav1.ConditionTrue, policyv1.SufficientPodsReason
	}
	meta.SetStatusCondition(&status.Conditions, allowed)
	if len(budget.Status.DisruptedPods) > 0 { // An eviction has written the status, and has deleted its Pod by now.
		b.reports[budget.UID] = budget.Status
	}
	return b.reports.send(budget, budget.Status.ObservedGeneration, status, func() error {
		return b.budgets.updateStatus(budget, func(budget *policyv1.PodDisruptionBudget) { budget.Status = status })
	})
}

// expected sums the replicas of the Pods' controllers. A controller of a custom kind counts
// as wanting the Pods that it has, and a Pod with no controller does not count.
func (b budgets) expected(pods []*corev1.Pod) (sum int32) {
	wanted := map[types.UID]int32{}
	for _, pod := range pods {
		owner, _, found := b.controllerOf(pod)
		if !found {
			if ref := metav1.GetControllerOfNoCopy(pod); ref != nil {
				wanted[ref.UID]++
			}
			continue
		}
		if above, _, found := b.controllerOf(owner); found {
			owner = above
		}
		switch owner := owner.(type) {
		case *appsv1.Deployment:
			wanted[owner.UID] = *owner.Spec.Replicas
		case *appsv1.ReplicaSet:
			wanted[owner.UID] = *owner.Spec.Replicas
		case *appsv1.StatefulSet:
			wanted[owner.UID] = *owner.Spec.Replicas
		}
	}
	for _, n := range wanted {
		sum += n
	}
	return sum
}
