package gaps

import (
	"slices"
	"strings"

	admission "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/kinds"
)

func (d *Detector) webhooks(w write) {
	// A cluster exempts these, so that a broken webhook can be removed.
	if w.Kind.Group == admission.GroupName {
		return
	}
	for _, c := range list[*admission.MutatingWebhookConfiguration](d, admission.GroupName, "mutatingwebhookconfigurations", "") {
		for _, h := range c.Webhooks {
			d.webhook(w, h.Name+" of MutatingWebhookConfiguration "+c.Name, h.MatchConditions, admission.MatchResources{
				ResourceRules: unnamed(h.Rules), MatchPolicy: h.MatchPolicy, NamespaceSelector: h.NamespaceSelector, ObjectSelector: h.ObjectSelector,
			})
		}
	}
	for _, c := range list[*admission.ValidatingWebhookConfiguration](d, admission.GroupName, "validatingwebhookconfigurations", "") {
		for _, h := range c.Webhooks {
			d.webhook(w, h.Name+" of ValidatingWebhookConfiguration "+c.Name, h.MatchConditions, admission.MatchResources{
				ResourceRules: unnamed(h.Rules), MatchPolicy: h.MatchPolicy, NamespaceSelector: h.NamespaceSelector, ObjectSelector: h.ObjectSelector,
			})
		}
	}
}

func unnamed(rules []admission.RuleWithOperations) []admission.NamedRuleWithOperations {
	named := make([]admission.NamedRuleWithOperations, len(rules))
	for i, rule := range rules {
		named[i].RuleWithOperations = rule
	}
	return named
}

func (d *Detector) webhook(w write, name string, conditions []admission.MatchCondition, match admission.MatchResources) {
	if len(match.ResourceRules) > 0 && d.matches(w, &match) {
		d.judged(w, Webhooks, "webhook "+name, conditions)
	}
}

func (d *Detector) policies(w write) {
	if w.Kind.Group == admission.GroupName && strings.Contains(w.Kind.Kind, "AdmissionPolicy") {
		return
	}
	for _, b := range list[*admission.MutatingAdmissionPolicyBinding](d, admission.GroupName, "mutatingadmissionpolicybindings", "") {
		p := get[*admission.MutatingAdmissionPolicy](d, admission.GroupName, "mutatingadmissionpolicies", "", b.Spec.PolicyName)
		if p != nil && w.obj != nil && d.bound(w, p.Spec.MatchConstraints, b.Spec.MatchResources) {
			d.judged(w, AdmissionPolicies, "MutatingAdmissionPolicy "+p.Name, p.Spec.MatchConditions)
		}
	}
	for _, b := range list[*admission.ValidatingAdmissionPolicyBinding](d, admission.GroupName, "validatingadmissionpolicybindings", "") {
		p := get[*admission.ValidatingAdmissionPolicy](d, admission.GroupName, "validatingadmissionpolicies", "", b.Spec.PolicyName)
		if p != nil && slices.Contains(b.Spec.ValidationActions, admission.Deny) && d.bound(w, p.Spec.MatchConstraints, b.Spec.MatchResources) {
			d.judged(w, AdmissionPolicies, "ValidatingAdmissionPolicy "+p.Name, p.Spec.MatchConditions)
		}
	}
}

func (d *Detector) bound(w write, policy, binding *admission.MatchResources) bool {
	return policy != nil && len(policy.ResourceRules) > 0 && d.matches(w, policy) && (binding == nil || d.matches(w, binding))
}

// judged tells that a webhook or a policy matches w. Match conditions are not evaluated.
func (d *Detector) judged(w write, gap, by string, conditions []admission.MatchCondition) {
	what, proviso := w.String(), ""
	if w.Subresource != "" {
		what = "the " + w.Subresource + " of " + what
	}
	if len(conditions) > 0 {
		proviso = " if its matchConditions hold"
	}
	d.skippedFor(w, cause{gap, by}, proviso == "", "%s would judge the %s of %s%s", by, strings.ToLower(string(w.operation())), what, proviso)
}

func (w write) operation() admission.OperationType {
	switch {
	case w.creates() || w.Kind.Body(w.Subresource).Is(kinds.Review):
		return admission.Create
	case w.obj == nil:
		return admission.Delete
	}
	return admission.Update
}

// matches takes an empty list of rules for all resources, as a binding does.
func (d *Detector) matches(w write, m *admission.MatchResources) bool {
	exact := m.MatchPolicy != nil && *m.MatchPolicy == admission.Exact
	covers := func(rule admission.NamedRuleWithOperations) bool { return w.coveredBy(rule, exact) }
	if len(m.ResourceRules) > 0 && !slices.ContainsFunc(m.ResourceRules, covers) || slices.ContainsFunc(m.ExcludeResourceRules, covers) {
		return false
	}
	if namespace, ok := w.latest().(*corev1.Namespace); ok && !selects(m.NamespaceSelector, namespace.Labels) ||
		w.Namespace != "" && !selects(m.NamespaceSelector, d.namespaceLabels(w.Namespace)) {
		return false
	}
	return w.obj != nil && selects(m.ObjectSelector, w.obj.GetLabels()) || w.old != nil && selects(m.ObjectSelector, w.old.GetLabels())
}

func (w write) coveredBy(rule admission.NamedRuleWithOperations, exactVersion bool) bool {
	scope := admission.ClusterScope
	if w.Kind.Is(kinds.Namespaced) {
		scope = admission.NamespacedScope
	}
	return among(rule.Operations, w.operation()) && among(rule.APIGroups, w.Kind.Group) &&
		(!exactVersion || among(rule.APIVersions, w.Kind.Version)) &&
		(rule.Scope == nil || among([]admission.ScopeType{*rule.Scope}, scope)) &&
		(len(rule.ResourceNames) == 0 || slices.Contains(rule.ResourceNames, w.latest().GetName())) &&
		slices.ContainsFunc(rule.Resources, func(pattern string) bool {
			resource, subresource, _ := strings.Cut(pattern, "/")
			return among([]string{resource}, w.Kind.Plural) && among([]string{subresource}, w.Subresource)
		})
}

func among[T ~string](patterns []T, value T) bool {
	return slices.Contains(patterns, "*") || slices.Contains(patterns, value)
}

func selects(selector *metav1.LabelSelector, set labels.Set) bool {
	if selector == nil {
		return true
	}
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && parsed.Matches(set)
}
