package gaps

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/kinds"
)

// quotas tells of a write that takes a namespace past a quota, or that leaves out an amount that it needs.
func (d *Detector) quotas(w write) {
	if w.Namespace == "" || w.Subresource != "" && w.Subresource != "resize" {
		return
	}
	for _, quota := range list[*corev1.ResourceQuota](d, "", "resourcequotas", w.Namespace) {
		if problem := d.exceeds(w, &quota.Spec); problem != "" {
			name := "ResourceQuota " + quota.Namespace + "/" + quota.Name
			d.skippedFor(w, cause{Quotas, name}, true, "%s would refuse %s (%s)", name, w, problem)
		}
	}
}

func (d *Detector) exceeds(w write, quota *corev1.ResourceQuotaSpec) (problem string) {
	if !inScope(quota, w.obj) {
		return ""
	}
	wanted, had := usage(w.Kind, w.obj), corev1.ResourceList{}
	if !w.creates() {
		had = usage(w.Kind, w.old)
	}
	for _, name := range slices.Sorted(maps.Keys(quota.Hard)) {
		if pod, ok := w.obj.(*corev1.Pod); ok && w.creates() && omits(&pod.Spec, name) {
			return fmt.Sprintf("every container must set %s", name)
		}
		total := wanted[name].DeepCopy()
		if total.Cmp(had[name]) <= 0 {
			continue
		}
		stored := w.Kind.Storage.GroupResource()
		for _, other := range list[kinds.Object](d, stored.Group, stored.Resource, w.Namespace) {
			if other.GetName() != w.obj.GetName() && inScope(quota, other) {
				total.Add(usage(w.Kind, other)[name])
			}
		}
		if hard := quota.Hard[name]; total.Cmp(hard) > 0 {
			return fmt.Sprintf("%s would come to %s, and the limit is %s", name, &total, &hard)
		}
	}
	return ""
}

// omits reports whether a container lacks the CPU or the memory that a quota counts.
func omits(pod *corev1.PodSpec, counted corev1.ResourceName) bool {
	name, isLimit := strings.CutPrefix(strings.TrimPrefix(string(counted), "requests."), "limits.")
	if name != "cpu" && name != "memory" || pod.Resources != nil {
		return false
	}
	return slices.ContainsFunc(slices.Concat(pod.InitContainers, pod.Containers), func(c corev1.Container) bool {
		amounts := c.Resources.Requests
		if isLimit {
			amounts = c.Resources.Limits
		}
		_, set := amounts[corev1.ResourceName(name)]
		return !set
	})
}

// usage returns what obj counts for, under every name that a quota could use.
func usage(k *kinds.Kind, obj kinds.Object) corev1.ResourceList {
	count := func(n int) resource.Quantity { return *resource.NewQuantity(int64(n), resource.DecimalSI) }
	used := corev1.ResourceList{corev1.ResourceName("count/" + k.GroupResource().String()): count(1)}
	switch o := obj.(type) {
	case *corev1.ConfigMap, *corev1.Secret, *corev1.ReplicationController, *corev1.ResourceQuota:
		used[corev1.ResourceName(k.Plural)] = count(1)
	case *corev1.Service:
		used[corev1.ResourceServices] = count(1)
		balanced := o.Spec.Type == corev1.ServiceTypeLoadBalancer
		if balanced {
			used[corev1.ResourceServicesLoadBalancers] = count(1)
		}
		if allocates := o.Spec.AllocateLoadBalancerNodePorts; o.Spec.Type == corev1.ServiceTypeNodePort || balanced && (allocates == nil || *allocates) {
			used[corev1.ResourceServicesNodePorts] = count(len(o.Spec.Ports))
		}
	case *corev1.PersistentVolumeClaim:
		prefixes := []corev1.ResourceName{""}
		if class := o.Spec.StorageClassName; class != nil {
			prefixes = append(prefixes, corev1.ResourceName(*class+".storageclass.storage.k8s.io/"))
		}
		for _, prefix := range prefixes {
			used[prefix+corev1.ResourcePersistentVolumeClaims] = count(1)
			used[prefix+corev1.ResourceRequestsStorage] = o.Spec.Resources.Requests[corev1.ResourceStorage]
		}
	case *corev1.Pod:
		if o.Status.Phase == corev1.PodSucceeded || o.Status.Phase == corev1.PodFailed {
			break
		}
		used[corev1.ResourcePods] = count(1)
		total := podResources(&o.Spec)
		for name, amount := range total.Requests {
			used[name], used["requests."+name] = amount, amount
		}
		for name, amount := range total.Limits {
			used["limits."+name] = amount
		}
	}
	return used
}

// podResources returns the most that a Pod needs at one time.
func podResources(pod *corev1.PodSpec) corev1.ResourceRequirements {
	peak := func(of func(corev1.ResourceRequirements) corev1.ResourceList) corev1.ResourceList {
		running, most := corev1.ResourceList{}, corev1.ResourceList{}
		for i, c := range slices.Concat(pod.InitContainers, pod.Containers) {
			stays := i >= len(pod.InitContainers) || c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways
			for name, amount := range of(c.Resources) {
				sum := running[name].DeepCopy()
				if sum.Add(amount); stays {
					running[name] = sum
				}
				if sum.Cmp(most[name]) >= 0 {
					most[name] = sum
				}
			}
		}
		if pod.Resources != nil {
			maps.Copy(most, of(*pod.Resources))
		}
		return most
	}
	return corev1.ResourceRequirements{
		Requests: peak(func(r corev1.ResourceRequirements) corev1.ResourceList { return r.Requests }),
		Limits:   peak(func(r corev1.ResourceRequirements) corev1.ResourceList { return r.Limits }),
	}
}

func inScope(quota *corev1.ResourceQuotaSpec, obj kinds.Object) bool {
	var scopes []corev1.ScopedResourceSelectorRequirement
	for _, name := range quota.Scopes {
		scopes = append(scopes, corev1.ScopedResourceSelectorRequirement{ScopeName: name, Operator: corev1.ScopeSelectorOpExists})
	}
	if quota.ScopeSelector != nil {
		scopes = append(scopes, quota.ScopeSelector.MatchExpressions...)
	}
	return !slices.ContainsFunc(scopes, func(s corev1.ScopedResourceSelectorRequirement) bool { return !hasScope(obj, s) })
}

func hasScope(obj kinds.Object, scope corev1.ScopedResourceSelectorRequirement) bool {
	if claim, ok := obj.(*corev1.PersistentVolumeClaim); ok {
		return scope.ScopeName == corev1.ResourceQuotaScopeVolumeAttributesClass && hasClass(ptr.Deref(claim.Spec.VolumeAttributesClassName, ""), scope)
	}
	pod, ok := obj.(*corev1.Pod)
	if !ok {
		return false
	}
	switch scope.ScopeName {
	case corev1.ResourceQuotaScopeTerminating, corev1.ResourceQuotaScopeNotTerminating:
		return (pod.Spec.ActiveDeadlineSeconds != nil) == (scope.ScopeName == corev1.ResourceQuotaScopeTerminating)
	case corev1.ResourceQuotaScopeBestEffort, corev1.ResourceQuotaScopeNotBestEffort:
		// A limit implies a request, by default.
		requests := podResources(&pod.Spec).Requests
		return (requests.Cpu().IsZero() && requests.Memory().IsZero()) == (scope.ScopeName == corev1.ResourceQuotaScopeBestEffort)
	case corev1.ResourceQuotaScopePriorityClass:
		return hasClass(pod.Spec.PriorityClassName, scope)
	case corev1.ResourceQuotaScopeCrossNamespacePodAffinity:
		return slices.ContainsFunc(affinityTerms(pod.Spec.Affinity), func(t corev1.PodAffinityTerm) bool {
			return len(t.Namespaces) > 0 || t.NamespaceSelector != nil
		})
	}
	return false
}

func hasClass(class string, scope corev1.ScopedResourceSelectorRequirement) bool {
	if scope.Operator == corev1.ScopeSelectorOpExists || scope.Operator == corev1.ScopeSelectorOpDoesNotExist {
		return (class != "") == (scope.Operator == corev1.ScopeSelectorOpExists)
	}
	return slices.Contains(scope.Values, class) == (scope.Operator == corev1.ScopeSelectorOpIn)
}

func affinityTerms(affinity *corev1.Affinity) (terms []corev1.PodAffinityTerm) {
	if affinity == nil {
		return nil
	}
	for _, a := range []*corev1.PodAffinity{affinity.PodAffinity, (*corev1.PodAffinity)(affinity.PodAntiAffinity)} {
		if a == nil {
			continue
		}
		terms = append(terms, a.RequiredDuringSchedulingIgnoredDuringExecution...)
		for _, preferred := range a.PreferredDuringSchedulingIgnoredDuringExecution {
			terms = append(terms, preferred.PodAffinityTerm)
		}
	}
	return terms
}
