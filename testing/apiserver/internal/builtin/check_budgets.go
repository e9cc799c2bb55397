package builtin

import (
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/sets"
)

func (p place) budget(s *policyv1.PodDisruptionBudgetSpec) {
	p.invalid(s.MinAvailable != nil && s.MaxUnavailable != nil, s, "minAvailable and maxUnavailable cannot be both set")
	if s.MinAvailable != nil {
		p.at("minAvailable").share(s.MinAvailable)
	}
	if s.MaxUnavailable != nil {
		p.at("maxUnavailable").share(s.MaxUnavailable)
	}
	p.at("selector").selector(s.Selector)
	oneOfIfSet(p.at("unhealthyPodEvictionPolicy"), s.UnhealthyPodEvictionPolicy, "AlwaysAllow", "IfHealthyBudget")
}

func (p place) budgetStatus(s *policyv1.PodDisruptionBudgetStatus) {
	types := sets.New[string]()
	each(p.at("conditions"), s.Conditions, func(p place, c *metav1.Condition) {
		p.at("type").is(labelKey, c.Type)
		unique(p.at("type"), types, c.Type)
		oneOf(p.at("status"), c.Status, "False", "True", "Unknown")
		atLeast(p.at("observedGeneration"), &c.ObservedGeneration, 0)
		p.at("lastTransitionTime").missing(c.LastTransitionTime.IsZero(), "")
		p.at("reason").required(metavalidation.IsValidConditionReason, c.Reason)
		p.at("reason").tooLong(len(c.Reason), 1<<10)
		p.at("message").tooLong(len(c.Message), 32<<10)
	})
	p.notNegative(counts{"disruptionsAllowed": s.DisruptionsAllowed, "currentHealthy": s.CurrentHealthy, "desiredHealthy": s.DesiredHealthy, "expectedPods": s.ExpectedPods})
}
