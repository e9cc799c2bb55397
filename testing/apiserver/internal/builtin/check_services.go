package builtin

import (
	"fmt"
	"math"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/sets"
	netutils "k8s.io/utils/net"
	"k8s.io/utils/ptr"
)

const onlyBalancers = "may only be used when `type` is 'LoadBalancer'"

func (p place) service(service, old *corev1.Service) {
	s, spec := &service.Spec, p.at("spec")
	mode, hasMode := service.Annotations[corev1.AnnotationTopologyMode]
	hints, hasHints := service.Annotations[corev1.DeprecatedAnnotationTopologyAwareHints]
	p.at("metadata", "annotations").key(corev1.AnnotationTopologyMode).invalid(hasMode && hasHints && mode != hints, mode, "must agree with "+corev1.DeprecatedAnnotationTopologyAwareHints)
	oneOf(spec.at("type"), s.Type, "ClusterIP", "ExternalName", "LoadBalancer", "NodePort")
	if hasClusterIP(s) {
		spec.at("ports").missing(len(s.Ports) == 0 && !isHeadless(s), "")
		spec.at("clusterIPs").item(0).invalid(isHeadless(s) && hasNodePorts(s), s.ClusterIP, "may not be set to 'None' for "+string(s.Type)+" services")
	} else {
		const detail = "may not be set for ExternalName services"
		spec.at("clusterIPs").forbidden(len(s.ClusterIPs) > 0, detail)
		spec.at("ipFamilies").forbidden(len(s.IPFamilies) > 0, detail)
		spec.at("ipFamilyPolicy").forbidden(s.IPFamilyPolicy != nil, detail)
		spec.at("externalName").required(dnsName, strings.TrimSuffix(s.ExternalName, "."))
	}
	spec.at("ports").servicePorts(s)
	spec.at("selector").labels(s.Selector)
	if oneOf(spec.at("sessionAffinity"), s.SessionAffinity, "ClientIP", "None") && s.SessionAffinity == corev1.ServiceAffinityClientIP {
		within(spec.at("sessionAffinityConfig", "clientIP", "timeoutSeconds"), s.SessionAffinityConfig.ClientIP.TimeoutSeconds, 1, 86400)
	}
	each(spec.at("externalIPs"), s.ExternalIPs, func(p place, text *string) {
		if ip := netutils.ParseIPSloppy(*text); p.ip(*text) {
			p.invalid(ip.IsUnspecified() || ip.IsLoopback() || ip.IsLinkLocalUnicast() || ip.IsLinkLocalMulticast(), *text, "cannot be reached from another host")
		}
	})
	spec.traffic(s)
	p.balancer(service)
	if old == nil {
		return
	}
	was := &old.Spec
	if hasClusterIP(s) && hasClusterIP(was) {
		for i := range min(len(s.ClusterIPs), len(was.ClusterIPs)) {
			spec.at("clusterIPs").item(i).invalid(s.ClusterIPs[i] != was.ClusterIPs[i], s.ClusterIPs, "may not change once set")
		}
	}
	spec.at("loadBalancerClass").invalid(isBalancer(s) && isBalancer(was) && !ptr.Equal(s.LoadBalancerClass, was.LoadBalancerClass), s.LoadBalancerClass, "may not change once set")
	spec.at("healthCheckNodePort").forbidden(hasHealthCheck(s) && hasHealthCheck(was) && s.HealthCheckNodePort != was.HealthCheckNodePort, apivalidation.FieldImmutableErrorMsg)
}

func (p place) servicePorts(s *corev1.ServiceSpec) {
	names, numbers, nodePorts := sets.New[string](), sets.New[string](), sets.New[string]()
	each(p, s.Ports, func(p place, port *corev1.ServicePort) {
		p.at("name").missing(port.Name == "" && len(s.Ports) > 1, "")
		if port.Name != "" {
			p.at("name").is(dnsLabel, port.Name)
			unique(p.at("name"), names, port.Name)
		}
		p.at("port").portNumber(port.Port)
		p.at("protocol").protocol(port.Protocol)
		p.at("targetPort").port(port.TargetPort)
		p.at("appProtocol").ifSet(labelKey, port.AppProtocol)
		unique(p, numbers, fmt.Sprintf("%d/%s", port.Port, port.Protocol))
		if port.NodePort != 0 {
			p.at("nodePort").forbidden(s.Type == corev1.ServiceTypeClusterIP, "may not be used when `type` is 'ClusterIP'")
			unique(p.at("nodePort"), nodePorts, fmt.Sprintf("%d/%s", port.NodePort, port.Protocol))
		}
	})
}

func (p place) traffic(s *corev1.ServiceSpec) {
	if at := p.at("externalTrafficPolicy"); isExposed(s) {
		oneOf(at, s.ExternalTrafficPolicy, "Cluster", "Local")
	} else {
		at.invalid(s.ExternalTrafficPolicy != "", s.ExternalTrafficPolicy, "may only be set for externally-accessible services")
	}
	p.at("healthCheckNodePort").invalid(!hasHealthCheck(s) && s.HealthCheckNodePort != 0, s.HealthCheckNodePort,
		"may only be set when `type` is 'LoadBalancer' and `externalTrafficPolicy` is 'Local'")
	within(p.at("healthCheckNodePort"), &s.HealthCheckNodePort, 0, math.MaxUint16)
	oneOfIfSet(p.at("internalTrafficPolicy"), s.InternalTrafficPolicy, "Cluster", "Local")
	oneOfIfSet(p.at("trafficDistribution"), s.TrafficDistribution, "PreferClose", "PreferSameZone", "PreferSameNode")
}

func (p place) balancer(service *corev1.Service) {
	s, spec := &service.Spec, p.at("spec")
	spec.at("allocateLoadBalancerNodePorts").forbidden(s.AllocateLoadBalancerNodePorts != nil && !isBalancer(s), onlyBalancers)
	if at := spec.at("loadBalancerClass"); !at.forbidden(s.LoadBalancerClass != nil && !isBalancer(s), onlyBalancers) {
		at.ifSet(labelKey, s.LoadBalancerClass)
	}
	if at := spec.at("LoadBalancerSourceRanges"); len(s.LoadBalancerSourceRanges) > 0 {
		at.forbidden(!isBalancer(s), onlyBalancers)
		each(at, s.LoadBalancerSourceRanges, func(p place, cidr *string) { p.cidr(strings.TrimSpace(*cidr)) })
	} else if list, ok := service.Annotations[corev1.AnnotationLoadBalancerSourceRangesKey]; ok {
		at := p.at("metadata", "annotations").key(corev1.AnnotationLoadBalancerSourceRangesKey)
		at.forbidden(!isBalancer(s), onlyBalancers)
		for cidr := range strings.SplitSeq(list, ",") {
			if strings.TrimSpace(list) != "" {
				at.cidr(strings.TrimSpace(cidr))
			}
		}
	}
}

// clusterIPs checks the addresses and families that a client sent, before any are allocated.
func (p place) clusterIPs(s, old *corev1.ServiceSpec) {
	ips, seen := p.at("clusterIPs"), sets.New[corev1.IPFamily]()
	ips.invalid(len(s.ClusterIPs) > 0 && (s.ClusterIP == "" || s.ClusterIPs[0] != s.ClusterIP), s.ClusterIPs, "first value must match `clusterIP`")
	each(p.at("ipFamilies"), s.IPFamilies, func(p place, family *corev1.IPFamily) {
		oneOf(p, *family, "IPv4", "IPv6")
		unique(p, seen, *family)
	})
	oneOfIfSet(p.at("ipFamilyPolicy"), s.IPFamilyPolicy, "PreferDualStack", "RequireDualStack", "SingleStack")
	parsed := ips.passes(func() {
		for i, ip := range s.ClusterIPs {
			if i == 0 && ip == corev1.ClusterIPNone {
				ips.invalid(len(s.ClusterIPs) > 1, s.ClusterIPs, "'None' must be the first and only value")
			} else if ip != old.ClusterIP || ip == "" {
				ips.item(i).ip(ip)
			}
		}
	})
	if !parsed || isHeadless(s) {
		return
	}
	ips.dualStack(s.ClusterIPs)
	for i := range min(len(s.ClusterIPs), len(s.IPFamilies)) {
		ips.item(i).invalid(s.IPFamilies[i] == otherFamily(familyOf(s.ClusterIPs[i])), s.ClusterIPs[i], "is not of the family in `ipFamilies`")
	}
}

func (p place) serviceStatus(service *corev1.Service) {
	p, list := p.at("loadBalancer", "ingress"), service.Status.LoadBalancer.Ingress
	if p.forbidden(len(list) > 0 && !isBalancer(&service.Spec), "may only be used when `spec.type` is 'LoadBalancer'") {
		return
	}
	each(p, list, func(p place, ingress *corev1.LoadBalancerIngress) {
		p.entryPoint(ingress.IP, ingress.Hostname)
		if !p.at("ipMode").forbidden(ingress.IPMode != nil && ingress.IP == "", "needs an `ip`") {
			oneOfIfSet(p.at("ipMode"), ingress.IPMode, "Proxy", "VIP")
		}
	})
}

// entryPoint checks where a load balancer can be reached.
func (p place) entryPoint(ip, hostname string) {
	if ip != "" {
		p.at("ip").ip(ip)
	}
	p.at("hostname").optional(dnsName, hostname)
	p.at("hostname").optional(notAnIP, hostname)
}
