package builtin

import (
	"bytes"
	"math"
	"regexp"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	netutils "k8s.io/utils/net"
	"k8s.io/utils/ptr"
)

// ingressClassKey is the annotation that came before ingressClassName.
const ingressClassKey = "kubernetes.io/ingress.class"

func hostPattern(host string) []string {
	if strings.Contains(host, "*") {
		return validation.IsWildcardDNS1123Subdomain(host)
	}
	return dnsName(host)
}

func (p place) ingress(ingress, old *networkingv1.Ingress) {
	s := &ingress.Spec
	if class, ok := ingress.Annotations[ingressClassKey]; ok && old == nil {
		p.at("annotations", ingressClassKey).invalid(class != ptr.Deref(s.IngressClassName, class), class, "must match `ingressClassName` when both are specified")
	}
	p = p.at("spec")
	p.invalid(len(s.Rules) == 0 && s.DefaultBackend == nil, s.Rules, "either `defaultBackend` or `rules` must be specified")
	p.at("ingressClassName").ifSet(dnsName, s.IngressClassName)
	if s.DefaultBackend != nil {
		p.at("defaultBackend").backend(s.DefaultBackend)
	}
	each(p.at("rules"), s.Rules, func(p place, rule *networkingv1.IngressRule) {
		p.at("host").optional(notAnIP, rule.Host)
		p.at("host").optional(hostPattern, rule.Host)
		if rule.HTTP != nil {
			p.at("http", "paths").missing(len(rule.HTTP.Paths) == 0, "")
			each(p.at("http", "paths"), rule.HTTP.Paths, place.ingressPath)
		}
	})
	each(p.at("tls"), s.TLS, func(p place, tls *networkingv1.IngressTLS) {
		each(p.at("hosts"), tls.Hosts, func(p place, host *string) { p.is(hostPattern, *host) })
		p.at("secretName").optional(dnsName, tls.SecretName)
	})
}

var uncleanPaths = regexp.MustCompile(`//|/\.\.?(/|$)|%2[fF]`)

func (p place) ingressPath(path *networkingv1.HTTPIngressPath) {
	if p.at("pathType").missing(path.PathType == nil, "") {
		return
	}
	if oneOf(p.at("pathType"), *path.PathType, "Exact", "ImplementationSpecific", "Prefix") {
		strict := *path.PathType != networkingv1.PathTypeImplementationSpecific
		p.at("path").invalid((strict || path.Path != "") && !strings.HasPrefix(path.Path, "/"), path.Path, "must be an absolute path")
		p.at("path").invalid(strict && uncleanPaths.MatchString(path.Path), path.Path, "must have no empty or dot segment, and no encoded slash")
	}
	p.at("backend").backend(&path.Backend)
}

func (p place) backend(b *networkingv1.IngressBackend) {
	switch {
	case p.invalid(b.Resource != nil && b.Service != nil, "", "cannot set both resource and service backends"):
	case p.invalid(b.Resource == nil && b.Service == nil, "", "resource or service backend is required"):
	case b.Resource != nil:
		p.at("resource", "apiGroup").ifSet(dnsName, b.Resource.APIGroup)
		p.at("resource", "kind").required(pathSegment, b.Resource.Kind)
		p.at("resource", "name").required(pathSegment, b.Resource.Name)
	default:
		p.at("service", "name").required(validation.IsDNS1035Label, b.Service.Name)
		switch port := b.Service.Port; {
		case p.invalid(port.Name != "" && port.Number != 0, "", "cannot set both port name & port number"):
		case port.Name != "":
			p.at("service", "port", "name").is(validation.IsValidPortName, port.Name)
		case !p.missing(port.Number == 0, "port name or number is required"):
			p.at("service", "port", "number").portNumber(port.Number)
		}
	}
}

func (p place) networkPolicy(s *networkingv1.NetworkPolicySpec) {
	p.at("podSelector").selector(&s.PodSelector)
	each(p.at("ingress"), s.Ingress, func(p place, rule *networkingv1.NetworkPolicyIngressRule) {
		each(p.at("ports"), rule.Ports, place.policyPort)
		each(p.at("from"), rule.From, place.peer)
	})
	each(p.at("egress"), s.Egress, func(p place, rule *networkingv1.NetworkPolicyEgressRule) {
		each(p.at("ports"), rule.Ports, place.policyPort)
		each(p.at("to"), rule.To, place.peer)
	})
	if !p.at("policyTypes").invalid(len(s.PolicyTypes) > 2, s.PolicyTypes, "may not specify more than two policyTypes") {
		each(p.at("policyTypes"), s.PolicyTypes, func(p place, t *networkingv1.PolicyType) { oneOf(p, *t, "Ingress", "Egress") })
	}
}

func (p place) policyPort(port *networkingv1.NetworkPolicyPort) {
	p.at("protocol").protocol(*port.Protocol)
	if port.Port != nil {
		p.at("port").port(*port.Port)
	}
	if at := p.at("endPort"); port.EndPort != nil && !at.invalid(port.Port == nil || port.Port.Type != intstr.Int, port.EndPort, "needs a numeric `port`") {
		within(at, port.EndPort, max(1, port.Port.IntVal), math.MaxUint16)
	}
}

func (p place) peer(peer *networkingv1.NetworkPolicyPeer) {
	p.at("podSelector").selector(peer.PodSelector)
	p.at("namespaceSelector").selector(peer.NamespaceSelector)
	selects, block := peer.PodSelector != nil || peer.NamespaceSelector != nil, peer.IPBlock
	p.missing(!selects && block == nil, "must specify a peer")
	p.forbidden(selects && block != nil, "may not specify both ipBlock and another peer")
	if p = p.at("ipBlock"); block == nil || !p.needs("cidr", block.CIDR) || !p.at("cidr").cidr(block.CIDR) {
		return
	}
	_, whole, _ := netutils.ParseCIDRSloppy(block.CIDR)
	each(p.at("except"), block.Except, func(p place, cidr *string) {
		if p.cidr(*cidr) {
			_, part, _ := netutils.ParseCIDRSloppy(*cidr)
			p.invalid(!whole.Contains(part.IP) || bytes.Compare(part.Mask, whole.Mask) <= 0, *cidr, "must be a strict subset of `cidr`")
		}
	})
}
