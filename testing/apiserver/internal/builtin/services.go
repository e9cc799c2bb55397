package builtin

import (
	"fmt"
	"net/netip"
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Addresses hands out cluster IPs and node ports. Its zero value is ready.
type Addresses struct{ ips, ports atomic.Uint32 }

func (a *Addresses) ip() string {
	n := a.ips.Add(1) + 256 // the lowest addresses are for those who choose their own
	return netip.AddrFrom4([4]byte{10, 96 + byte(n>>16), byte(n >> 8), byte(n)}).String()
}

func (a *Addresses) port() int32 { return 30086 + int32(a.ports.Add(1)%2682) }

func hasNodePorts(s *corev1.ServiceSpec) bool {
	return s.Type == corev1.ServiceTypeNodePort || s.Type == corev1.ServiceTypeLoadBalancer
}

func defaultService(service *corev1.Service) {
	s := &service.Spec
	fill(&s.Type, corev1.ServiceTypeClusterIP)
	fill(&s.SessionAffinity, corev1.ServiceAffinityNone)
	if s.SessionAffinity == corev1.ServiceAffinityNone {
		s.SessionAffinityConfig = nil
	} else {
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
	if hasNodePorts(s) || s.Type == corev1.ServiceTypeClusterIP && len(s.ExternalIPs) > 0 {
		fill(&s.ExternalTrafficPolicy, corev1.ServiceExternalTrafficPolicyCluster)
	}
	if s.Type != corev1.ServiceTypeExternalName {
		fill(&s.InternalTrafficPolicy, new(corev1.ServiceInternalTrafficPolicyCluster))
	}
	if s.Type == corev1.ServiceTypeLoadBalancer {
		fill(&s.AllocateLoadBalancerNodePorts, new(true))
		for i, ingress := range service.Status.LoadBalancer.Ingress {
			if ingress.IP != "" {
				fill(&service.Status.LoadBalancer.Ingress[i].IPMode, new(corev1.LoadBalancerIPModeVIP))
			}
		}
	}
}

// inherit keeps what was allocated to old, as far as the type of s needs it.
func inherit(s, old *corev1.ServiceSpec) {
	if s.Type != corev1.ServiceTypeExternalName {
		fill(&s.ClusterIP, old.ClusterIP)
		fill(&s.IPFamilyPolicy, old.IPFamilyPolicy)
	} else if s.ClusterIP == old.ClusterIP || s.ClusterIP == "" {
		s.ClusterIP, s.ClusterIPs, s.IPFamilies, s.IPFamilyPolicy, s.InternalTrafficPolicy = "", nil, nil, nil, nil
	}
	for i := range s.Ports {
		port := &s.Ports[i]
		if hasNodePorts(s) {
			if j := slices.IndexFunc(old.Ports, func(p corev1.ServicePort) bool { return p.Name == port.Name }); j >= 0 {
				fill(&port.NodePort, old.Ports[j].NodePort)
			}
		} else if slices.ContainsFunc(old.Ports, func(p corev1.ServicePort) bool { return p.NodePort == port.NodePort }) {
			port.NodePort = 0
		}
	}
	if hasNodePorts(old) && !hasNodePorts(s) && len(s.ExternalIPs) == 0 {
		s.ExternalTrafficPolicy = ""
	}
	if old.Type == corev1.ServiceTypeLoadBalancer && s.Type != old.Type {
		s.AllocateLoadBalancerNodePorts, s.LoadBalancerClass = nil, nil
	}
}

func allocate(s *corev1.ServiceSpec, addresses *Addresses) {
	if s.Type == corev1.ServiceTypeExternalName {
		return
	}
	if s.ClusterIP == "" {
		s.ClusterIP = addresses.ip()
	}
	s.ClusterIPs = []string{s.ClusterIP}
	if s.ClusterIP == corev1.ClusterIPNone && len(s.Selector) == 0 {
		fill(&s.IPFamilyPolicy, new(corev1.IPFamilyPolicyRequireDualStack))
	}
	fill(&s.IPFamilyPolicy, new(corev1.IPFamilyPolicySingleStack))
	if len(s.IPFamilies) == 0 {
		s.IPFamilies = []corev1.IPFamily{corev1.IPv4Protocol}
		if s.ClusterIP == corev1.ClusterIPNone && len(s.Selector) == 0 && *s.IPFamilyPolicy != corev1.IPFamilyPolicySingleStack {
			s.IPFamilies = append(s.IPFamilies, corev1.IPv6Protocol)
		}
	}
	if hasNodePorts(s) && (s.AllocateLoadBalancerNodePorts == nil || *s.AllocateLoadBalancerNodePorts) {
		for i := range s.Ports {
			if s.Ports[i].NodePort == 0 {
				s.Ports[i].NodePort = addresses.port()
			}
		}
	}
}

func (p *problems) service(service, old *corev1.Service) {
	s, path := &service.Spec, field.NewPath("spec")
	oneOf(p, path.Child("type"), s.Type, corev1.ServiceTypeClusterIP, corev1.ServiceTypeExternalName, corev1.ServiceTypeLoadBalancer, corev1.ServiceTypeNodePort)
	if s.Type == corev1.ServiceTypeExternalName {
		if s.ExternalName == "" {
			p.add(field.Required(path.Child("externalName"), ""))
		}
	} else if s.ClusterIP != corev1.ClusterIPNone {
		if len(s.Ports) == 0 {
			p.add(field.Required(path.Child("ports"), ""))
		}
		if _, err := netip.ParseAddr(s.ClusterIP); err != nil {
			p.add(field.Invalid(path.Child("clusterIPs").Index(0), s.ClusterIP, "must be a valid IP address"))
		}
	}
	names, numbers := map[string]bool{}, map[string]bool{}
	for i, port := range s.Ports {
		at := path.Child("ports").Index(i)
		if len(s.Ports) > 1 || port.Name != "" {
			p.uniqueLabel(port.Name, names, at.Child("name"))
		}
		p.invalid(at.Child("port"), port.Port, validation.IsValidPortNum(int(port.Port)))
		if port.NodePort != 0 && s.Type == corev1.ServiceTypeClusterIP {
			p.add(field.Forbidden(at.Child("nodePort"), "may not be used when `type` is 'ClusterIP'"))
		}
		number := fmt.Sprintf("%d/%s", port.Port, port.Protocol)
		if numbers[number] {
			p.add(field.Duplicate(at, number))
		}
		numbers[number] = true
	}
	if old != nil && old.Spec.ClusterIP != "" && s.ClusterIP != "" && s.ClusterIP != old.Spec.ClusterIP {
		p.add(field.Invalid(path.Child("clusterIPs").Index(0), s.ClusterIPs, "may not change once set"))
	}
}
