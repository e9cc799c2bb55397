package builtin

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

func isContainerResource(name corev1.ResourceName) bool {
	return isCompute(name) || name == corev1.ResourceEphemeralStorage || isHugePages(name)
}

func (p place) containerResource(name corev1.ResourceName) {
	p.is(labelKey, string(name))
	if !strings.Contains(string(name), "/") {
		p.invalid(!isContainerResource(name), name, "must be a standard resource for containers")
	} else {
		p.invalid(isExtended(name) && strings.HasPrefix(string(name), "requests."), name, "is not the name of an extended resource")
	}
}

// quotaResources are standard names that a Pod cannot ask for.
var quotaResources = sets.New[corev1.ResourceName]("storage", "ephemeral-storage", "pods", "services", "replicationcontrollers", "resourcequotas",
	"secrets", "configmaps", "persistentvolumeclaims", "services.nodeports", "services.loadbalancers")

func (p place) podResource(name corev1.ResourceName) {
	switch {
	case isCompute(name) || isHugePages(name):
	case !p.passes(func() { p.is(labelKey, string(name)) }):
	case p.invalid(!strings.Contains(string(name), "/") && !quotaResources.Has(name), name, "must be a standard resource type or fully qualified"):
	default:
		oneOf(p, name, "cpu", "hugepages-", "memory")
	}
}

func (p place) requirements(r *corev1.ResourceRequirements, s *corev1.PodSpec, checkName func(place, corev1.ResourceName)) {
	var compute, hugePages bool
	check := func(p place, list corev1.ResourceList) {
		for name, quantity := range list {
			checkName(p.key(string(name)), name)
			p.key(string(name)).quantity(name, quantity)
			compute, hugePages = compute || isCompute(name), hugePages || isHugePages(name)
		}
	}
	check(p.at("limits"), r.Limits)
	check(p.at("requests"), r.Requests)
	p.forbidden(hugePages && !compute, "HugePages require cpu or memory")
	for name, request := range r.Requests {
		exact := isHugePages(name) || isExtended(name)
		switch limit, limited := r.Limits[name]; {
		case !limited:
			p.at("limits").missing(exact, "a resource that cannot be overcommitted needs a limit")
		case exact && request.Cmp(limit) != 0:
			p.at("requests").invalid(true, request.String(), fmt.Sprintf("must be equal to %s limit of %s", name, &limit))
		case request.Cmp(limit) > 0:
			p.at("requests").invalid(true, request.String(), fmt.Sprintf("must be less than or equal to %s limit of %s", name, &limit))
		}
	}
	for i, claim := range r.Claims {
		at := p.at("claims").item(i)
		if at.missing(claim.Name == "", "") {
			continue
		}
		at.at("request").optional(dnsLabel, claim.Request)
		at.notFound(!hasResourceClaim(s, claim.Name), claim.Name)
		if slices.ContainsFunc(r.Claims[:i], func(o corev1.ResourceClaim) bool {
			return o.Name == claim.Name && (o.Request == claim.Request || o.Request == "" || claim.Request == "")
		}) {
			at.add(field.Duplicate(at.path, claim.Name))
		}
	}
}

func hasResourceClaim(s *corev1.PodSpec, name string) bool {
	return slices.ContainsFunc(s.ResourceClaims, func(c corev1.PodResourceClaim) bool { return c.Name == name })
}

func (p place) quantity(name corev1.ResourceName, q resource.Quantity) {
	p.invalid(q.Sign() < 0, &q, apivalidation.IsNegativeErrorMsg)
	p.invalid(isExtended(name) && q.MilliValue()%1000 != 0, &q, "must be an integer")
	if isHugePages(name) {
		page, err := resource.ParseQuantity(strings.TrimPrefix(string(name), corev1.ResourceHugePagesPrefix))
		p.invalid(err != nil || page.Sign() <= 0 || q.Value()%page.Value() != 0, &q, "must be a multiple of the page size")
	}
}

// podResources checks what a Pod asks for as a whole.
func (p place) podResources(s *corev1.PodSpec) {
	r := s.Resources
	if p.forbidden(runsOn(s, corev1.Windows), "may not be set for a windows pod") {
		return
	}
	p.at("claims").forbidden(r.Claims != nil, "only containers have claims")
	p.requirements(r, s, place.podResource)
	for name, needed := range peak(s, requestsOf) {
		own, ok := r.Requests[name]
		p.at("requests").key(string(name)).invalid(ok && needed.Cmp(own) > 0, &own, "must cover the requests of the containers")
	}
	for name, needed := range peak(s, limitsOf) {
		own, ok := r.Limits[name]
		p.at("limits").key(string(name)).invalid(ok && isHugePages(name) && needed.Cmp(own) > 0, &own, "must cover the limits of the containers")
	}
	each(p.at("containers"), s.Containers, func(p place, c *corev1.Container) {
		for name, limit := range c.Resources.Limits {
			own, ok := r.Limits[name]
			p.key(string(name)).at("limits").invalid(ok && limit.Cmp(own) > 0, &limit, "must not be above the limit of the Pod")
		}
	})
}

func (p place) resourceClaims(claims []corev1.PodResourceClaim) {
	names := sets.New[string]()
	each(p, claims, func(p place, c *corev1.PodResourceClaim) {
		p.at("name").required(dnsLabel, c.Name)
		unique(p.at("name"), names, c.Name)
		p.invalid(count(c.ResourceClaimName != nil, c.ResourceClaimTemplateName != nil) != 1, c, "must specify one of: `resourceClaimName`, `resourceClaimTemplateName`")
		p.at("resourceClaimName").ifSet(dnsName, c.ResourceClaimName)
		p.at("resourceClaimTemplateName").ifSet(dnsName, c.ResourceClaimTemplateName)
	})
}
