package builtin

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	netutils "k8s.io/utils/net"
	"k8s.io/utils/ptr"
)

func (p place) podUpdate(s, old *corev1.PodSpec) {
	const fixedList = "pod updates may not add or remove containers"
	deadline, was := p.at("activeDeadlineSeconds"), old.ActiveDeadlineSeconds
	if p.at("containers").forbidden(len(s.Containers) != len(old.Containers), fixedList) ||
		p.at("initContainers").forbidden(len(s.InitContainers) != len(old.InitContainers), fixedList) {
		return
	}
	if is := s.ActiveDeadlineSeconds; is == nil {
		deadline.invalid(was != nil, is, "cannot be removed")
	} else if deadline.invalid(*is < 0 || *is > ptr.Deref(was, math.MaxInt32), *is, "can only be shortened") {
		return
	}
	p.at("tolerations").forbidden(slices.ContainsFunc(old.Tolerations, func(was corev1.Toleration) bool {
		return !slices.ContainsFunc(s.Tolerations, func(t corev1.Toleration) bool { return t.MatchToleration(&was) })
	}), "existing toleration can not be modified except its tolerationSeconds")
	each(p.at("schedulingGates"), s.SchedulingGates, func(p place, gate *corev1.PodSchedulingGate) {
		p.at("name").forbidden(!slices.Contains(old.SchedulingGates, *gate), "a gate can only be removed")
	})
	rest, before := s.DeepCopy(), slices.Collect(containers(old))
	for i, c := range slices.Collect(containers(rest)) {
		c.Image = before[i].Image
	}
	rest.ActiveDeadlineSeconds, rest.Tolerations, rest.SchedulingGates = was, old.Tolerations, old.SchedulingGates
	if len(old.SchedulingGates) > 0 {
		p.narrowed(s, old)
		rest.NodeSelector, rest.Affinity = old.NodeSelector, withNodeAffinityOf(old.Affinity, rest.Affinity)
	}
	p.forbidden(!same(rest, old), "pod updates may not change fields other than `spec.containers[*].image`,`spec.initContainers[*].image`,"+
		"`spec.activeDeadlineSeconds`,`spec.tolerations` (only additions to existing tolerations)")
}

// withNodeAffinityOf returns from if a differs from it in nothing but the node affinity, and else a.
func withNodeAffinityOf(from, a *corev1.Affinity) *corev1.Affinity {
	x, y := ptr.Deref(from, corev1.Affinity{}), ptr.Deref(a, corev1.Affinity{})
	if same(x.PodAffinity, y.PodAffinity) && same(x.PodAntiAffinity, y.PodAntiAffinity) {
		return from
	}
	return a
}

// narrowed checks that a Pod which waits at a gate fits no node that it did not fit before.
func (p place) narrowed(s, old *corev1.PodSpec) {
	const detail = "only additions are allowed"
	for key, value := range old.NodeSelector {
		if is, ok := s.NodeSelector[key]; p.at("nodeSelector").invalid(!ok || is != value, s.NodeSelector, detail) {
			break
		}
	}
	p, terms, were := p.at("affinity", "nodeAffinity", requiredTerms, "nodeSelectorTerms"), requiredNodeTerms(s), requiredNodeTerms(old)
	if len(were) == 0 || p.invalid(len(terms) != len(were), terms, "terms cannot be added or removed") {
		return
	}
	extends := func(list, start []corev1.NodeSelectorRequirement) bool {
		return len(list) >= len(start) && same(list[:len(start)], start)
	}
	for i, was := range were {
		t, matchedNothing := terms[i], len(was.MatchExpressions)+len(was.MatchFields) == 0
		p.item(i).invalid(matchedNothing && !same(t, was) || !extends(t.MatchExpressions, was.MatchExpressions) || !extends(t.MatchFields, was.MatchFields), t, detail)
	}
}

func requiredNodeTerms(s *corev1.PodSpec) []corev1.NodeSelectorTerm {
	if s.Affinity == nil || s.Affinity.NodeAffinity == nil || s.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return nil
	}
	return s.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
}

func (p place) ephemeralUpdate(pod, old *corev1.Pod) {
	p.anyPod(pod)
	for _, was := range old.Spec.EphemeralContainers {
		p.at("spec", "ephemeralContainers").forbidden(!slices.ContainsFunc(pod.Spec.EphemeralContainers, func(c corev1.EphemeralContainer) bool { return same(c, was) }),
			"an ephemeral container cannot be changed or removed")
	}
}

func (p place) resize(pod, old *corev1.Pod) {
	p.anyPod(pod)
	p.at("spec").invalid(qosClass(&pod.Spec) != old.Status.QOSClass, old.Status.QOSClass, "a resize cannot change the QoS class")
	for i, was := range old.Spec.Containers {
		r := pod.Spec.Containers[i].Resources
		check := func(name string, list, before corev1.ResourceList) {
			for resource, quantity := range before {
				is, kept := list[resource]
				p.at("spec", "containers").item(i).at("resources", name).forbidden(!kept, "a resource cannot be removed")
				p.at("spec").forbidden(kept && !isCompute(resource) && !is.Equal(quantity), "only cpu and memory resources are mutable")
			}
		}
		check("requests", r.Requests, was.Resources.Requests)
		check("limits", r.Limits, was.Resources.Limits)
	}
}

func (p place) podStatus(pod, old *corev1.Pod) {
	p.at("metadata", "annotations").podAnnotations(pod.Annotations, &pod.Spec)
	p.at("metadata", "annotations").fixedAnnotations(pod.Annotations, old.Annotations)
	p, s, was := p.at("status"), &pod.Status, &old.Status
	each(p.at("conditions"), s.Conditions, func(p place, c *corev1.PodCondition) {
		atLeast(p.at("observedGeneration"), &c.ObservedGeneration, 0)
		p.at("Type").is(labelKey, string(c.Type))
	})
	p.at("nominatedNodeName").optional(dnsName, s.NominatedNodeName)
	atLeast(p.at("observedGeneration"), &s.ObservedGeneration, 0)
	p.at("qosClass").immutable(s.QOSClass, was.QOSClass)
	restarts := func(c *corev1.ContainerStatus) bool {
		policy := pod.Spec.RestartPolicy
		return policy == corev1.RestartPolicyAlways || policy == corev1.RestartPolicyOnFailure && c.State.Terminated.ExitCode != 0 ||
			slices.ContainsFunc(pod.Spec.InitContainers, func(init corev1.Container) bool { return init.Name == c.Name && isSidecar(&init) })
	}
	p.at("containerStatuses").containerStatuses(s.ContainerStatuses, was.ContainerStatuses, restarts)
	p.at("initContainerStatuses").containerStatuses(s.InitContainerStatuses, was.InitContainerStatuses, restarts)
	p.at("ephemeralContainerStatuses").containerStatuses(s.EphemeralContainerStatuses, was.EphemeralContainerStatuses, func(*corev1.ContainerStatus) bool { return false })
	claims := sets.New[string]()
	each(p.at("resourceClaimStatuses"), s.ResourceClaimStatuses, func(p place, c *corev1.PodResourceClaimStatus) {
		p.at("name").invalid(!hasResourceClaim(&pod.Spec, c.Name), c.Name, "is not in `spec.resourceClaims`")
		unique(p.at("name"), claims, c.Name)
		p.at("name").ifSet(dnsName, c.ResourceClaimName)
	})
	var podIPs, hostIPs []string
	for _, ip := range s.PodIPs {
		podIPs = append(podIPs, ip.IP)
	}
	for _, ip := range s.HostIPs {
		hostIPs = append(hostIPs, ip.IP)
	}
	p.at("podIPs").dualStack(podIPs)
	p.at("hostIPs").dualStack(hostIPs)
	p.at("hostIPs").item(0).at("ip").invalid(len(hostIPs) > 0 && hostIPs[0] != s.HostIP, hostIPs, "must be equal to `hostIP`")
}

func (p place) containerStatuses(list, old []corev1.ContainerStatus, restarts func(*corev1.ContainerStatus) bool) {
	each(p, old, func(p place, was *corev1.ContainerStatus) {
		p.at("state").forbidden(was.State.Terminated != nil && !restarts(was) && slices.ContainsFunc(list, func(c corev1.ContainerStatus) bool {
			return c.Name == was.Name && c.State.Terminated == nil
		}), "may not be transitioned to non-terminated state")
	})
	each(p, list, func(p place, c *corev1.ContainerStatus) {
		if c.User != nil && c.User.Linux != nil {
			p.at("user", "linux", "uid").id(&c.User.Linux.UID)
			p.at("user", "linux", "gid").id(&c.User.Linux.GID)
			each(p.at("user", "linux", "supplementalGroups"), c.User.Linux.SupplementalGroups, place.id)
		}
	})
}

func (p place) dualStack(ips []string) {
	each(p, ips, func(p place, ip *string) { p.ip(*ip) })
	if len(ips) > 1 {
		both, err := netutils.IsDualStackIPStrings(ips)
		if err != nil {
			p.add(field.InternalError(p.path, err))
		}
		p.invalid(!both || len(ips) > 2, ips, "may specify no more than one IP for each IP family")
	}
}
