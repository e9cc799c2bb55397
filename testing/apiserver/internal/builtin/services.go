package builtin

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	netutils "k8s.io/utils/net"
	"k8s.io/utils/ptr"
)

func hasClusterIP(s *corev1.ServiceSpec) bool { return s.Type != corev1.ServiceTypeExternalName }
func isBalancer(s *corev1.ServiceSpec) bool   { return s.Type == corev1.ServiceTypeLoadBalancer }
func isHeadless(s *corev1.ServiceSpec) bool   { return s.ClusterIP == corev1.ClusterIPNone }

func hasNodePorts(s *corev1.ServiceSpec) bool {
	return s.Type == corev1.ServiceTypeNodePort || isBalancer(s)
}

// getsNodePorts reports whether a port that names no node port is given one.
func getsNodePorts(s *corev1.ServiceSpec) bool {
	return s.Type == corev1.ServiceTypeNodePort || isBalancer(s) && *s.AllocateLoadBalancerNodePorts
}

func isExposed(s *corev1.ServiceSpec) bool {
	return hasNodePorts(s) || s.Type == corev1.ServiceTypeClusterIP && len(s.ExternalIPs) > 0
}

func hasHealthCheck(s *corev1.ServiceSpec) bool {
	return isBalancer(s) && s.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal
}

func usesNodePort(ports []corev1.ServicePort, number int32) bool {
	return slices.ContainsFunc(ports, func(p corev1.ServicePort) bool { return p.NodePort == number })
}

func defaultService(service *corev1.Service) {
	s := &service.Spec
	fill(&s.Type, corev1.ServiceTypeClusterIP)
	fill(&s.SessionAffinity, corev1.ServiceAffinityNone)
	switch s.SessionAffinity {
	case corev1.ServiceAffinityNone:
		s.SessionAffinityConfig = nil
	case corev1.ServiceAffinityClientIP:
		fill(&s.SessionAffinityConfig, &corev1.SessionAffinityConfig{})
		fill(&s.SessionAffinityConfig.ClientIP, &corev1.ClientIPConfig{})
		fill(&s.SessionAffinityConfig.ClientIP.TimeoutSeconds, new(corev1.DefaultClientIPServiceAffinitySeconds))
	}
	for i := range s.Ports {
		port := &s.Ports[i]
		fill(&port.Protocol, corev1.ProtocolTCP)
		if port.TargetPort == intstr.FromInt32(0) || port.TargetPort == intstr.FromString("") {
			port.TargetPort = intstr.FromInt32(port.Port)
		}
	}
	if isExposed(s) {
		fill(&s.ExternalTrafficPolicy, corev1.ServiceExternalTrafficPolicyCluster)
	}
	if hasClusterIP(s) {
		fill(&s.InternalTrafficPolicy, new(corev1.ServiceInternalTrafficPolicyCluster))
	}
	if isBalancer(s) {
		fill(&s.AllocateLoadBalancerNodePorts, new(true))
		for i, ingress := range service.Status.LoadBalancer.Ingress {
			if ingress.IP != "" {
				fill(&service.Status.LoadBalancer.Ingress[i].IPMode, new(corev1.LoadBalancerIPModeVIP))
			}
		}
	}
}

// inherit keeps what was allocated to old, where s needs it and leaves it out.
func inherit(s, old *corev1.ServiceSpec) {
	if hasClusterIP(s) && hasClusterIP(old) {
		fill(&s.ClusterIP, old.ClusterIP)
	}
	if len(s.ClusterIPs) == 0 && (s.ClusterIP == old.ClusterIP || hasClusterIP(s)) {
		s.ClusterIPs = old.ClusterIPs
	}
	// A client that knows only clusterIP changes both fields with it.
	if s.ClusterIP != old.ClusterIP && slices.Equal(s.ClusterIPs, old.ClusterIPs) {
		s.ClusterIPs = nil
		if s.ClusterIP != "" {
			s.ClusterIPs = []string{s.ClusterIP}
		}
	}
	if getsNodePorts(s) && getsNodePorts(old) {
		sent := slices.Clone(s.Ports)
		for i := range s.Ports {
			for _, was := range old.Ports {
				if was.Name == s.Ports[i].Name && !usesNodePort(sent, was.NodePort) {
					fill(&s.Ports[i].NodePort, was.NodePort)
				}
			}
		}
	}
	if hasHealthCheck(s) && hasHealthCheck(old) {
		fill(&s.HealthCheckNodePort, old.HealthCheckNodePort)
	}
}

// clearForType clears what belonged to the old type, unless the client has changed it.
func clearForType(service, oldService *corev1.Service) {
	s, old := &service.Spec, &oldService.Spec
	lost := func(has func(*corev1.ServiceSpec) bool) bool { return has(old) && !has(s) }
	if lost(hasClusterIP) {
		if s.ClusterIP == old.ClusterIP {
			clearIfSame(&s.ClusterIPs, old.ClusterIPs)
			s.ClusterIP = ""
		}
		clearIfSame(&s.IPFamilies, old.IPFamilies)
		clearIfSame(&s.IPFamilyPolicy, old.IPFamilyPolicy)
	}
	if lost(hasNodePorts) && !slices.ContainsFunc(s.Ports, func(p corev1.ServicePort) bool { return p.NodePort != 0 && !usesNodePort(old.Ports, p.NodePort) }) {
		for i := range s.Ports {
			s.Ports[i].NodePort = 0
		}
	}
	if lost(hasHealthCheck) {
		clearIfSame(&s.HealthCheckNodePort, old.HealthCheckNodePort)
	}
	if lost(isBalancer) {
		clearIfSame(&s.AllocateLoadBalancerNodePorts, old.AllocateLoadBalancerNodePorts)
		clearIfSame(&s.LoadBalancerClass, old.LoadBalancerClass)
		service.Status.LoadBalancer = corev1.LoadBalancerStatus{}
	}
	if lost(isExposed) {
		clearIfSame(&s.ExternalTrafficPolicy, old.ExternalTrafficPolicy)
	}
}

func clearIfSame[T any](field *T, old T) {
	if same(*field, old) {
		*field = *new(T)
	}
}

// hideInternalPolicy drops a policy that a Service without an address cannot use. One that is invalid stays, to be refused.
func hideInternalPolicy(s *corev1.ServiceSpec) {
	if policy := ptr.Deref(s.InternalTrafficPolicy, ""); !hasClusterIP(s) && (policy == "Cluster" || policy == "Local") {
		s.InternalTrafficPolicy = nil
	}
}

func familyOf(ip string) corev1.IPFamily {
	if netutils.IsIPv6String(ip) {
		return corev1.IPv6Protocol
	}
	return corev1.IPv4Protocol
}

func otherFamily(family corev1.IPFamily) corev1.IPFamily {
	if family == corev1.IPv4Protocol {
		return corev1.IPv6Protocol
	}
	return corev1.IPv4Protocol
}

// chooseFamilies fills in and checks the IP families of a Service. The cluster has IPv4, and IPv6 too if it is dual.
func (p place) chooseFamilies(s, old *corev1.ServiceSpec, dual bool) {
	const unconfigured = "not configured on this cluster"
	// Such a Service only names its endpoints, which can be of any family.
	anyFamily := isHeadless(s) && len(s.Selector) == 0
	if fill(&s.IPFamilyPolicy, old.IPFamilyPolicy); anyFamily {
		fill(&s.IPFamilyPolicy, new(corev1.IPFamilyPolicyRequireDualStack))
	}
	fill(&s.IPFamilyPolicy, new(corev1.IPFamilyPolicySingleStack))
	policy, single := p.at("ipFamilyPolicy"), *s.IPFamilyPolicy == corev1.IPFamilyPolicySingleStack
	if !p.passes(func() { p.clusterIPs(s, old) }) {
		return
	}
	if single {
		s.ClusterIPs, s.IPFamilies = primaryIfSame(s.ClusterIPs, old.ClusterIPs), primaryIfSame(s.IPFamilies, old.IPFamilies)
	}
	policy.invalid(!single && (len(s.IPFamilies) == 1 && len(old.IPFamilies) == 2 || len(s.ClusterIPs) == 1 && len(old.ClusterIPs) == 2),
		s.IPFamilyPolicy, "must be 'SingleStack' to release the secondary IP family")
	policy.invalid(single && max(len(s.ClusterIPs), len(s.IPFamilies)) == 2, s.IPFamilyPolicy, "must be 'RequireDualStack' or 'PreferDualStack' for two families")
	for i := len(s.IPFamilies); i < len(s.ClusterIPs); i++ {
		family := familyOf(s.ClusterIPs[i])
		p.at("clusterIPs").item(i).invalid(!dual && family != corev1.IPv4Protocol, s.ClusterIPs, "IPv6 is "+unconfigured)
		s.IPFamilies = append(s.IPFamilies, family)
	}
	if len(*p.errs) > 0 {
		return
	}
	if len(s.IPFamilies) == 0 {
		s.IPFamilies = []corev1.IPFamily{corev1.IPv4Protocol}
	}
	if !dual && !anyFamily {
		policy.invalid(*s.IPFamilyPolicy == corev1.IPFamilyPolicyRequireDualStack, s.IPFamilyPolicy, "dual-stack is "+unconfigured)
		each(p.at("ipFamilies"), s.IPFamilies, func(p place, family *corev1.IPFamily) {
			p.invalid(*family != corev1.IPv4Protocol, *family, unconfigured)
		})
	} else if !single {
		s.IPFamilies = []corev1.IPFamily{s.IPFamilies[0], otherFamily(s.IPFamilies[0])}
	}
}

func primaryIfSame[T comparable](list, old []T) []T {
	if len(list) > 1 && slices.Equal(list, old) {
		return list[:1:1]
	}
	return list
}
