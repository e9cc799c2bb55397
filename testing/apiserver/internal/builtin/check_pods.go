package builtin

import (
	"math"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// podSpec checks what Pods and templates have in common. A template has no podName.
func (p place) podSpec(s *corev1.PodSpec, podName string) {
	p.containers(s, p.at("volumes").volumes(s.Volumes, podName))
	p.at("resourceClaims").resourceClaims(s.ResourceClaims)
	if s.Resources != nil {
		p.at("resources").podResources(s)
	}
	if s.Overhead != nil {
		p.at("overhead").requirements(&corev1.ResourceRequirements{Limits: s.Overhead}, s, place.containerResource)
	}
	oneOf(p.at("restartPolicy"), s.RestartPolicy, "Always", "OnFailure", "Never")
	p.at("serviceAccountName").optional(dnsName, s.ServiceAccountName)
	within(p.at("activeDeadlineSeconds"), s.ActiveDeadlineSeconds, 1, math.MaxInt32)
	each(p.at("readinessGates"), s.ReadinessGates, func(p place, gate *corev1.PodReadinessGate) {
		p.at("conditionType").is(labelKey, string(gate.ConditionType))
	})
	p.at("securityContext").podSecurity(s)
	p.hostAccess(s)
	p.scheduling(s)
	p.podNetwork(s)
	if s.OS != nil {
		p.operatingSystem(s)
	}
}

func (p place) podNetwork(s *corev1.PodSpec) {
	p.at("hostname").optional(dnsLabel, s.Hostname)
	p.at("subdomain").optional(dnsLabel, s.Subdomain)
	each(p.at("hostAliases"), s.HostAliases, func(p place, alias *corev1.HostAlias) {
		p.at("ip").ip(alias.IP)
		each(p.at("hostnames"), alias.Hostnames, func(p place, name *string) { p.is(dnsName, *name) })
	})
	if s.HostNetwork {
		each(p.at("containers"), s.Containers, func(p place, c *corev1.Container) {
			each(p.at("ports"), c.Ports, func(p place, port *corev1.ContainerPort) {
				p.at("hostPort").invalid(port.HostPort != 0 && port.HostPort != port.ContainerPort, port.HostPort, "must match `containerPort` when `hostNetwork` is true")
			})
		})
	}
	oneOf(p.at("dnsPolicy"), s.DNSPolicy, "ClusterFirstWithHostNet", "ClusterFirst", "Default", "None")
	p, c, own := p.at("dnsConfig"), s.DNSConfig, s.DNSPolicy == corev1.DNSNone
	p.missing(c == nil && own, "when `dnsPolicy` is None")
	if c == nil || p.at("nameservers").missing(own && len(c.Nameservers) == 0, "when `dnsPolicy` is None") {
		return
	}
	p.at("nameservers").invalid(len(c.Nameservers) > 3, c.Nameservers, "must not have more than 3 items")
	each(p.at("nameservers"), c.Nameservers, func(p place, ip *string) { p.ip(*ip) })
	p.at("searches").invalid(len(c.Searches) > 32 || len(strings.Join(c.Searches, " ")) > 2048, c.Searches, "must not have more than 32 items or 2048 characters")
	each(p.at("searches"), c.Searches, func(p place, domain *string) {
		if *domain != "." {
			p.is(validation.IsDNS1123SubdomainWithUnderscore, strings.TrimSuffix(*domain, "."))
		}
	})
	each(p.at("options"), c.Options, func(p place, option *corev1.PodDNSConfigOption) { p.missing(option.Name == "", "") })
}

func (p place) podTemplate(t *corev1.PodTemplateSpec) {
	p.at("labels").labels(t.Labels)
	p.at("annotations").annotations(t.Annotations)
	p.at("annotations").podAnnotations(t.Annotations, &t.Spec)
	p.at("spec").podSpec(&t.Spec, "")
	p.at("spec").profilesMatch(t.Annotations, &t.Spec)
	p.at("spec", "ephemeralContainers").forbidden(len(t.Spec.EphemeralContainers) > 0, "not allowed in a template")
}

// anyPod checks what holds for a Pod after every write.
func (p place) anyPod(pod *corev1.Pod) {
	s, spec := &pod.Spec, p.at("spec")
	p.at("metadata", "annotations").podAnnotations(pod.Annotations, s)
	spec.podSpec(s, pod.Name)
	spec.eachContainer(s, func(p place, c *corev1.Container) { p.at("image").is(trimmed, c.Image) })
	each(spec.at("volumes"), s.Volumes, func(p place, v *corev1.Volume) {
		if v.Projected != nil {
			each(p.at("projected", "sources"), v.Projected.Sources, func(p place, source *corev1.VolumeProjection) {
				p.at("serviceAccountToken").forbidden(source.ServiceAccountToken != nil && s.ServiceAccountName == "", "needs a serviceAccountName")
			})
		}
	})
}

func (p place) pod(pod, old *corev1.Pod) {
	p.anyPod(pod)
	s, spec := &pod.Spec, p.at("spec")
	if old != nil {
		p.at("metadata", "annotations").fixedAnnotations(pod.Annotations, old.Annotations)
		spec.podUpdate(s, &old.Spec)
		return
	}
	spec.at("ephemeralContainers").forbidden(len(s.EphemeralContainers) > 0, "cannot be set on create")
	spec.at("nodeName").forbidden(s.NodeName != "" && len(s.SchedulingGates) > 0, "cannot be set while there are schedulingGates")
	spec.profilesMatch(pod.Annotations, s)
}
