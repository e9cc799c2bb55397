package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/kinds"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/store"
)

// evict deletes a Pod, if its disruption budget allows that.
func (r *Registry) evict(ctx context.Context, q *Request, e *store.Entry, eviction *policyv1.Eviction) error {
	if eviction.Name != q.Name {
		return apierrors.NewBadRequest("name in URL does not match name in Eviction object")
	}
	options := *cmp.Or(eviction.DeleteOptions, &metav1.DeleteOptions{})
	q.Verb, q.DryRun = "delete", q.DryRun || len(options.DryRun) > 0
	if err := q.checkPreconditions(e.Object, options.Preconditions); err != nil {
		return err
	}
	if _, err := r.admit(ctx, q, e, nil); err != nil {
		return err
	}
	a := actor{Registry: r, ctx: ctx, cause: q, manager: "kube-apiserver", agent: "kube-apiserver/eviction"}
	done, err := a.disrupt(e.Object.(*corev1.Pod))
	if err != nil || q.DryRun {
		return err
	}
	defer done()
	a.markEvicted(e)
	admitted := *q
	admitted.system, options.Preconditions = true, metav1.NewUIDPreconditions(string(e.Object.GetUID()))
	_, _, err = r.Delete(ctx, &admitted, &options)
	return err
}

// disrupt charges the eviction of a Pod to its budget. Done must be called once the Pod is deleted.
func (a actor) disrupt(pod *corev1.Pod) (done func(), err error) {
	free := func() {}
	if phase := pod.Status.Phase; phase == corev1.PodPending || phase == corev1.PodSucceeded || phase == corev1.PodFailed || pod.DeletionTimestamp != nil {
		return free, nil
	}
	budgets := slices.DeleteFunc(a.list(policyv1.Resource("poddisruptionbudgets"), pod.Namespace), func(e *store.Entry) bool {
		return !covers(e.Object.(*policyv1.PodDisruptionBudget), pod)
	})
	if len(budgets) == 0 {
		return free, nil
	}
	if len(budgets) > 1 {
		return nil, Failure(http.StatusInternalServerError, "", "This pod has more than one PodDisruptionBudget, which the eviction subresource does not support.")
	}
	budget := budgets[0].Object.(*policyv1.PodDisruptionBudget)
	if reflect.ValueOf(budget.Status).IsZero() {
		return a.disruptUnkept(budget, pod)
	}
	if charged, err := judgeEviction(budget, &budget.Status, pod); !charged || a.cause.DryRun {
		return free, err
	}
	// If the budget has changed meanwhile, this fails as stale, and the eviction starts again.
	q := a.request(budgets[0], "update", "status")
	_, err = a.update(a.ctx, q, budgets[0], func(*store.Entry) (kinds.Object, error) { return q.track(budget, charge(budget, pod)) })
	return free, err
}

// judgeEviction reports whether evicting a Pod uses up a disruption, or else why it is refused, if it is.
func judgeEviction(budget *policyv1.PodDisruptionBudget, s *policyv1.PodDisruptionBudgetStatus, pod *corev1.Pod) (charged bool, err error) {
	refusal := func(retryAfter int, format string, args ...any) error {
		err := apierrors.NewTooManyRequests("Cannot evict pod as it would violate the pod's disruption budget.", retryAfter)
		err.ErrStatus.Details.Causes = []metav1.StatusCause{{
			Type: policyv1.DisruptionBudgetCause, Message: "The disruption budget " + budget.Name + " " + fmt.Sprintf(format, args...),
		}}
		return err
	}
	always := budget.Spec.UnhealthyPodEvictionPolicy != nil && *budget.Spec.UnhealthyPodEvictionPolicy == policyv1.AlwaysAllow
	switch {
	case !isReady(pod) && (always || s.DesiredHealthy > 0 && s.CurrentHealthy >= s.DesiredHealthy):
		return false, nil
	case s.ObservedGeneration < budget.Generation:
		return false, refusal(10, "is still being processed by the server.")
	case len(s.DisruptedPods) > 2000:
		return false, apierrors.NewForbidden(policyv1.Resource("poddisruptionbudget"), budget.Name, errors.New("too many evictions are unconfirmed"))
	case s.DisruptionsAllowed == 0:
		return false, refusal(0, "needs %d healthy pods and has %d currently", s.DesiredHealthy, s.CurrentHealthy)
	}
	return true, nil
}

// charge returns the budget with one disruption less.
func charge(budget *policyv1.PodDisruptionBudget, pod *corev1.Pod) *policyv1.PodDisruptionBudget {
	budget = budget.DeepCopy()
	s := &budget.Status
	if s.DisruptionsAllowed--; s.DisruptionsAllowed == 0 {
		meta.SetStatusCondition(&s.Conditions, metav1.Condition{
			Type: policyv1.DisruptionAllowedCondition, Status: metav1.ConditionFalse, Reason: policyv1.InsufficientPodsReason, ObservedGeneration: s.ObservedGeneration,
		})
	}
	if s.DisruptedPods == nil {
		s.DisruptedPods = map[string]metav1.Time{}
	}
	s.DisruptedPods[pod.Name] = now()
	return budget
}

// markEvicted adds the condition by which others tell an eviction from a delete.
func (a actor) markEvicted(e *store.Entry) {
	a.edit(e, "status", func(obj kinds.Object) {
		s := &obj.(*corev1.Pod).Status
		mark := corev1.PodCondition{
			Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: "EvictionByEvictionAPI", Message: "Eviction API: evicting", LastTransitionTime: now(),
		}
		if i := slices.IndexFunc(s.Conditions, func(c corev1.PodCondition) bool { return c.Type == mark.Type }); i < 0 {
			s.Conditions = append(s.Conditions, mark)
		} else if was := s.Conditions[i]; was.Status != mark.Status || was.Reason != mark.Reason {
			s.Conditions[i] = mark
		}
	})
}
