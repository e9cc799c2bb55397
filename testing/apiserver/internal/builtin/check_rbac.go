package builtin

import (
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func (p place) rules(rules []rbacv1.PolicyRule, namespaced bool) {
	each(p.at("rules"), rules, func(p place, r *rbacv1.PolicyRule) {
		p.at("verbs").missing(len(r.Verbs) == 0, "")
		if len(r.NonResourceURLs) == 0 {
			p.at("apiGroups").missing(len(r.APIGroups) == 0, "")
			p.at("resources").missing(len(r.Resources) == 0, "")
			return
		}
		p.at("nonResourceURLs").invalid(namespaced, r.NonResourceURLs, "only a ClusterRole can have these")
		p.at("nonResourceURLs").invalid(len(r.APIGroups)+len(r.Resources)+len(r.ResourceNames) > 0, r.NonResourceURLs, "cannot share a rule with resources")
	})
}

func (p place) clusterRole(role *rbacv1.ClusterRole) {
	p.rules(role.Rules, false)
	if role.AggregationRule == nil {
		return
	}
	p, selectors := p.at("aggregationRule", "clusterRoleSelectors"), role.AggregationRule.ClusterRoleSelectors
	p.missing(len(selectors) == 0, "")
	each(p, selectors, func(p place, s *metav1.LabelSelector) {
		p.invalid(!p.passes(func() { p.selector(s) }), s, "invalid label selector")
	})
}

// binding checks a RoleBinding, or a ClusterRoleBinding, which has the same fields and no namespace.
func (p place) binding(b, old *rbacv1.RoleBinding) {
	roles := []string{"ClusterRole"}
	if b.Namespace != "" {
		roles = append(roles, "Role")
	}
	oneOf(p.at("roleRef", "apiGroup"), b.RoleRef.APIGroup, rbacv1.GroupName)
	oneOf(p.at("roleRef", "kind"), b.RoleRef.Kind, roles...)
	p.at("roleRef", "name").required(pathSegment, b.RoleRef.Name)
	p.at("roleRef").invalid(old != nil && old.RoleRef != b.RoleRef, b.RoleRef, "cannot change roleRef")
	each(p.at("subjects"), b.Subjects, func(p place, s *rbacv1.Subject) {
		p.needs("name", s.Name)
		if s.Kind == rbacv1.ServiceAccountKind {
			p.at("name").optional(dnsName, s.Name)
			oneOf(p.at("apiGroup"), s.APIGroup, "")
			p.at("namespace").missing(b.Namespace == "" && s.Namespace == "", "")
		} else if oneOf(p.at("kind"), s.Kind, rbacv1.ServiceAccountKind, rbacv1.UserKind, rbacv1.GroupKind) {
			oneOf(p.at("apiGroup"), s.APIGroup, rbacv1.GroupName)
		}
	})
}
