package builtin

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

func prepareNewPod(pod *corev1.Pod) {
	s := &pod.Spec
	pod.Status = corev1.PodStatus{Phase: corev1.PodPending, QOSClass: qosClass(s)}
	if len(s.SchedulingGates) > 0 {
		pod.Status.Conditions = []corev1.PodCondition{{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonSchedulingGated,
			Message: "Scheduling is blocked due to non-empty scheduling gates", LastTransitionTime: metav1.Now(),
		}}
	}
	mergeLabelKeys(pod)
	for c := range containers(s) {
		typ, name := profileOf(pod.Annotations[appArmorPrefix+c.Name])
		profile := &corev1.AppArmorProfile{Type: corev1.AppArmorProfileType(typ), LocalhostProfile: name}
		if typ != "" && !runsOn(s, corev1.Windows) && !same(profile, s.SecurityContext.AppArmorProfile) {
			fill(&c.SecurityContext, &corev1.SecurityContext{})
			fill(&c.SecurityContext.AppArmorProfile, profile)
		}
	}
}

// mergeLabelKeys narrows the selectors that name keys of the Pod's own labels.
func mergeLabelKeys(pod *corev1.Pod) {
	merge := func(s *metav1.LabelSelector, operator metav1.LabelSelectorOperator, keys []string) {
		for _, key := range keys {
			if value, ok := pod.Labels[key]; ok && s != nil {
				s.MatchExpressions = append(s.MatchExpressions, metav1.LabelSelectorRequirement{Key: key, Operator: operator, Values: []string{value}})
			}
		}
	}
	for _, c := range pod.Spec.TopologySpreadConstraints {
		merge(c.LabelSelector, metav1.LabelSelectorOpIn, c.MatchLabelKeys)
	}
	affinity := ptr.Deref(pod.Spec.Affinity, corev1.Affinity{})
	for _, a := range []*corev1.PodAffinity{affinity.PodAffinity, (*corev1.PodAffinity)(affinity.PodAntiAffinity)} {
		if a == nil {
			continue
		}
		terms := slices.Clone(a.RequiredDuringSchedulingIgnoredDuringExecution)
		for _, weighted := range a.PreferredDuringSchedulingIgnoredDuringExecution {
			terms = append(terms, weighted.PodAffinityTerm)
		}
		for _, t := range terms {
			merge(t.LabelSelector, metav1.LabelSelectorOpIn, t.MatchLabelKeys)
			merge(t.LabelSelector, metav1.LabelSelectorOpNotIn, t.MismatchLabelKeys)
		}
	}
}

// throughSubresource returns old with as much of pod as a subresource can change.
func throughSubresource(pod, old *corev1.Pod, subresource string) *corev1.Pod {
	out := old.DeepCopy()
	out.ManagedFields = pod.ManagedFields
	switch subresource {
	case "binding":
		out.Spec.NodeName = pod.Spec.NodeName
	case "ephemeralcontainers":
		out.Spec.EphemeralContainers = pod.Spec.EphemeralContainers
	case "resize":
		for c := range containers(&out.Spec) {
			for sent := range containers(&pod.Spec) {
				if sent.Name == c.Name {
					c.Resources, c.ResizePolicy = sent.Resources, sent.ResizePolicy
				}
			}
		}
	}
	return out
}

// preparePodStatus keeps what a client that does not know of it would clear.
func preparePodStatus(s, old *corev1.PodStatus) {
	fill(&s.QOSClass, old.QOSClass)
	fill(&s.ObservedGeneration, old.ObservedGeneration)
	unmatched := slices.Clone(old.Conditions)
	for i, c := range s.Conditions {
		if j := slices.IndexFunc(unmatched, func(was corev1.PodCondition) bool { return was.Type == c.Type }); j >= 0 {
			fill(&s.Conditions[i].ObservedGeneration, unmatched[j].ObservedGeneration)
			unmatched = slices.Delete(unmatched, j, j+1)
		}
	}
}
