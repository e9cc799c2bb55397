package gaps

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
)

// limitRanges tells of a Pod or a claim that a LimitRange would give defaults to, or refuse.
func (d *Detector) limitRanges(w write) {
	limited := limitedParts(w)
	if limited == nil {
		return
	}
	for _, limits := range list[*corev1.LimitRange](d, "", "limitranges", w.Namespace) {
		for _, item := range limits.Spec.Limits {
			for _, resources := range limited[item.Type] {
				if effect := limitEffect(item, resources); effect != "" {
					name := "LimitRange " + limits.Namespace + "/" + limits.Name
					d.skippedFor(w, cause{LimitRanges, name}, true, "%s would change or refuse %s (%s)", name, w, effect)
				}
			}
		}
	}
}

// limitedParts returns the amounts in a write that each type of limit applies to.
func limitedParts(w write) map[corev1.LimitType][]corev1.ResourceRequirements {
	switch o := w.obj.(type) {
	case *corev1.Pod:
		if !w.creates() && w.Subresource != "resize" {
			return nil
		}
		parts := map[corev1.LimitType][]corev1.ResourceRequirements{corev1.LimitTypePod: {podResources(&o.Spec)}}
		for _, c := range slices.Concat(o.Spec.InitContainers, o.Spec.Containers) {
			parts[corev1.LimitTypeContainer] = append(parts[corev1.LimitTypeContainer], c.Resources)
		}
		return parts
	case *corev1.PersistentVolumeClaim:
		requests := o.Spec.Resources.Requests
		if old, ok := w.old.(*corev1.PersistentVolumeClaim); ok && equality.Semantic.DeepEqual(old.Spec.Resources.Requests, requests) {
			return nil
		}
		// Only a claim's request is held to the maximum.
		return map[corev1.LimitType][]corev1.ResourceRequirements{corev1.LimitTypePersistentVolumeClaim: {{Requests: requests, Limits: requests}}}
	}
	return nil
}

// limitEffect returns the first reason why item would act, or "". An amount that is
// missing would be either filled in or refused.
func limitEffect(item corev1.LimitRangeItem, r corev1.ResourceRequirements) string {
	for _, name := range names(item.Max, item.Default, item.MaxLimitRequestRatio) {
		if _, set := r.Limits[name]; !set {
			return fmt.Sprintf("it has no limit for %s", name)
		}
	}
	for _, name := range names(item.Min, item.DefaultRequest, item.MaxLimitRequestRatio) {
		if _, set := r.Requests[name]; !set {
			return fmt.Sprintf("it has no request for %s", name)
		}
	}
	for _, name := range names(item.Min, item.Max, item.MaxLimitRequestRatio) {
		request, limit := r.Requests[name], r.Limits[name]
		if least, ok := item.Min[name]; ok && request.Cmp(least) < 0 {
			return fmt.Sprintf("%s is %s, and the minimum is %s", name, &request, &least)
		}
		if most, ok := item.Max[name]; ok && limit.Cmp(most) > 0 {
			return fmt.Sprintf("%s is %s, and the maximum is %s", name, &limit, &most)
		}
		if ratio, ok := item.MaxLimitRequestRatio[name]; ok && float64(limit.MilliValue())*1000 > float64(ratio.MilliValue())*float64(request.MilliValue()) {
			return fmt.Sprintf("the limit for %s is more than %s times the request", name, &ratio)
		}
	}
	return ""
}

func names(lists ...corev1.ResourceList) (all []corev1.ResourceName) {
	for _, list := range lists {
		all = append(all, slices.Sorted(maps.Keys(list))...)
	}
	return all
}
