package builtin

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

const (
	requiredTerms  = "requiredDuringSchedulingIgnoredDuringExecution"
	preferredTerms = "preferredDuringSchedulingIgnoredDuringExecution"
)

func (p place) scheduling(s *corev1.PodSpec) {
	p.at("nodeSelector").labels(s.NodeSelector)
	p.at("nodeName").optional(dnsName, s.NodeName)
	p.at("priorityClassName").optional(dnsName, s.PriorityClassName)
	p.at("runtimeClassName").ifSet(dnsName, s.RuntimeClassName)
	if s.PreemptionPolicy != nil {
		requiredOneOf(p.at("preemptionPolicy"), *s.PreemptionPolicy, "PreemptLowerPriority", "Never")
	}
	gates := sets.New[string]()
	each(p.at("schedulingGates"), s.SchedulingGates, func(p place, gate *corev1.PodSchedulingGate) {
		p.is(labelKey, gate.Name)
		unique(p, gates, gate.Name)
	})
	each(p.at("tolerations"), s.Tolerations, place.toleration)
	for i := range s.TopologySpreadConstraints {
		p.at("topologySpreadConstraints").item(i).spread(&s.TopologySpreadConstraints[i], s.TopologySpreadConstraints[i+1:])
	}
	if s.Affinity == nil {
		return
	}
	if a := s.Affinity.NodeAffinity; a != nil {
		p.at("affinity", "nodeAffinity").nodeAffinity(a)
	}
	if a := s.Affinity.PodAffinity; a != nil {
		p.at("affinity", "podAffinity").podAffinity(a)
	}
	if a := s.Affinity.PodAntiAffinity; a != nil {
		p.at("affinity", "podAntiAffinity").podAffinity((*corev1.PodAffinity)(a))
	}
}

func (p place) toleration(t *corev1.Toleration) {
	operator := p.at("operator")
	p.at("key").optional(labelKey, t.Key)
	operator.invalid(t.Key == "" && t.Operator != corev1.TolerationOpExists, t.Operator, "must be Exists when `key` is empty")
	if t.Operator == corev1.TolerationOpExists {
		operator.invalid(t.Value != "", t.Value, "value must be empty when `operator` is 'Exists'")
	} else if oneOf(operator, cmp.Or(t.Operator, "Equal"), "Equal", "Exists") {
		operator.is(content.IsLabelValue, t.Value)
	}
	p.at("effect").invalid(t.TolerationSeconds != nil && t.Effect != corev1.TaintEffectNoExecute, t.Effect, "must be 'NoExecute' when `tolerationSeconds` is set")
	if t.Effect != "" {
		oneOf(p.at("effect"), t.Effect, "NoSchedule", "PreferNoSchedule", "NoExecute")
	}
}

func (p place) spread(c *corev1.TopologySpreadConstraint, later []corev1.TopologySpreadConstraint) {
	atLeast(p.at("maxSkew"), &c.MaxSkew, 1)
	p.needs("topologyKey", c.TopologyKey)
	oneOf(p.at("whenUnsatisfiable"), c.WhenUnsatisfiable, "DoNotSchedule", "ScheduleAnyway")
	if slices.ContainsFunc(later, func(o corev1.TopologySpreadConstraint) bool {
		return o.TopologyKey == c.TopologyKey && o.WhenUnsatisfiable == c.WhenUnsatisfiable
	}) {
		p.add(field.Duplicate(p.path.Child("{topologyKey, whenUnsatisfiable}"), fmt.Sprintf("{%s, %s}", c.TopologyKey, c.WhenUnsatisfiable)))
	}
	atLeast(p.at("minDomains"), c.MinDomains, 1)
	p.at("minDomains").invalid(c.MinDomains != nil && c.WhenUnsatisfiable != corev1.DoNotSchedule, c.MinDomains, "needs whenUnsatisfiable=DoNotSchedule")
	oneOfIfSet(p.at("nodeAffinityPolicy"), c.NodeAffinityPolicy, "Honor", "Ignore")
	oneOfIfSet(p.at("nodeTaintsPolicy"), c.NodeTaintsPolicy, "Honor", "Ignore")
	p.podSelector(c.LabelSelector, c.MatchLabelKeys, nil)
}

// podSelector checks a selector, and the keys of the Pod's own labels that are merged into it.
func (p place) podSelector(s *metav1.LabelSelector, match, mismatch []string) {
	p.at("labelSelector").selector(s)
	check := func(p place, keys []string) {
		if !p.forbidden(len(keys) > 0 && s == nil, "needs a labelSelector") {
			each(p, keys, func(p place, key *string) { p.is(labelKey, *key) })
		}
	}
	check(p.at("matchLabelKeys"), match)
	check(p.at("mismatchLabelKeys"), mismatch)
	for i, key := range match {
		p.at("matchLabelKeys").item(i).invalid(slices.Contains(mismatch, key), key, "is in mismatchLabelKeys too")
		if s == nil || slices.Contains(match[i+1:], key) {
			continue
		}
		// One use of the key can be the result of the merge.
		_, labelled := s.MatchLabels[key]
		uses := count(labelled)
		for _, e := range s.MatchExpressions {
			uses += count(e.Key == key)
		}
		p.item(i).invalid(uses > 1, key, "exists in both matchLabelKeys and labelSelector")
	}
}

func (p place) podAffinity(a *corev1.PodAffinity) {
	each(p.at(requiredTerms), a.RequiredDuringSchedulingIgnoredDuringExecution, place.podTerm)
	each(p.at(preferredTerms), a.PreferredDuringSchedulingIgnoredDuringExecution, func(p place, t *corev1.WeightedPodAffinityTerm) {
		within(p.at("weight"), &t.Weight, 1, 100)
		p.at("podAffinityTerm").podTerm(&t.PodAffinityTerm)
	})
}

func (p place) podTerm(t *corev1.PodAffinityTerm) {
	p.podSelector(t.LabelSelector, t.MatchLabelKeys, t.MismatchLabelKeys)
	p.at("namespaceSelector").selector(t.NamespaceSelector)
	for _, name := range t.Namespaces {
		p.at("namespace").is(dnsLabel, name)
	}
	p.needs("topologyKey", t.TopologyKey)
	p.at("topologyKey").is(labelKey, t.TopologyKey)
}

func (p place) nodeAffinity(a *corev1.NodeAffinity) {
	if s := a.RequiredDuringSchedulingIgnoredDuringExecution; s != nil {
		p := p.at(requiredTerms, "nodeSelectorTerms")
		p.missing(len(s.NodeSelectorTerms) == 0, "")
		each(p, s.NodeSelectorTerms, func(p place, t *corev1.NodeSelectorTerm) { p.nodeTerm(t, content.IsLabelValue) })
	}
	each(p.at(preferredTerms), a.PreferredDuringSchedulingIgnoredDuringExecution, func(p place, t *corev1.PreferredSchedulingTerm) {
		within(p.at("weight"), &t.Weight, 1, 100)
		p.at("preference").nodeTerm(&t.Preference, func(string) []string { return nil })
	})
}

func (p place) nodeTerm(t *corev1.NodeSelectorTerm, values format) {
	const badOperator = "not a valid selector operator"
	each(p.at("matchExpressions"), t.MatchExpressions, func(p place, r *corev1.NodeSelectorRequirement) {
		switch r.Operator {
		case corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn:
			p.at("values").missing(len(r.Values) == 0, "this operator needs values")
		case corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist:
			p.at("values").forbidden(len(r.Values) > 0, "this operator takes no values")
		case corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt:
			p.at("values").missing(len(r.Values) != 1, "this operator needs one value")
		default:
			p.at("operator").invalid(true, r.Operator, badOperator)
		}
		p.at("key").is(labelKey, r.Key)
		each(p.at("values"), r.Values, func(p place, value *string) { p.is(values, *value) })
	})
	each(p.at("matchFields"), t.MatchFields, func(p place, r *corev1.NodeSelectorRequirement) {
		if !p.at("operator").invalid(r.Operator != corev1.NodeSelectorOpIn && r.Operator != corev1.NodeSelectorOpNotIn, r.Operator, badOperator) {
			p.at("values").missing(len(r.Values) != 1, "a field selector needs one value")
		}
		if !p.at("key").invalid(r.Key != metav1.ObjectNameField, r.Key, "not a valid field selector key") {
			each(p.at("values"), r.Values, func(p place, name *string) { p.is(dnsName, *name) })
		}
	})
}
