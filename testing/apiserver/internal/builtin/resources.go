package builtin

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

func isCompute(name corev1.ResourceName) bool {
	return name == corev1.ResourceCPU || name == corev1.ResourceMemory
}

func isHugePages(name corev1.ResourceName) bool {
	return strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
}

func isExtended(name corev1.ResourceName) bool {
	return strings.Contains(string(name), "/") && !strings.Contains(string(name), corev1.ResourceDefaultNamespacePrefix)
}

func requestsOf(c *corev1.Container) corev1.ResourceList { return c.Resources.Requests }
func limitsOf(c *corev1.Container) corev1.ResourceList   { return c.Resources.Limits }

// peak returns the most that the containers of a Pod need at one time. Sidecars
// keep running, while the other init containers take turns.
func peak(s *corev1.PodSpec, of func(*corev1.Container) corev1.ResourceList) corev1.ResourceList {
	most, running := corev1.ResourceList{}, corev1.ResourceList{}
	start := func(c *corev1.Container, stays bool) {
		for name, quantity := range of(c) {
			sum := quantity.DeepCopy()
			sum.Add(running[name])
			if stays {
				running[name] = sum
			}
			if before, ok := most[name]; !ok || sum.Cmp(before) > 0 {
				most[name] = sum
			}
		}
	}
	for i := range s.InitContainers {
		start(&s.InitContainers[i], isSidecar(&s.InitContainers[i]))
	}
	for i := range s.Containers {
		start(&s.Containers[i], true)
	}
	return most
}

func qosClass(s *corev1.PodSpec) corev1.PodQOSClass {
	asks, guaranteed := false, true
	consider := func(r *corev1.ResourceRequirements) {
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
			request, limit := r.Requests[name], r.Limits[name]
			asks = asks || !request.IsZero() || !limit.IsZero()
			guaranteed = guaranteed && !limit.IsZero() && limit.Equal(request)
		}
	}
	if s.Resources != nil {
		consider(s.Resources)
	} else {
		for c := range containers(s) {
			consider(&c.Resources)
		}
	}
	switch {
	case !asks:
		return corev1.PodQOSBestEffort
	case guaranteed:
		return corev1.PodQOSGuaranteed
	}
	return corev1.PodQOSBurstable
}

// roundUp drops what is finer than a thousandth.
func roundUp(lists ...corev1.ResourceList) {
	for _, list := range lists {
		for name, quantity := range list {
			quantity.RoundUp(resource.Milli)
			list[name] = quantity
		}
	}
}

// fillResources adds to a list those resources of from that it lacks and that are wanted.
func fillResources(list *corev1.ResourceList, from corev1.ResourceList, wanted func(corev1.ResourceName) bool) {
	for name, quantity := range from {
		if _, ok := (*list)[name]; !ok && wanted(name) {
			if *list == nil {
				*list = corev1.ResourceList{}
			}
			(*list)[name] = quantity.DeepCopy()
		}
	}
}
