package standin

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// nodesFor names the nodes on which a DaemonSet's Pod may run. A test with no Nodes has one that suits all.
func (s *Set) nodesFor(spec *corev1.PodSpec) (names []string) {
	if len(s.nodes.objects) == 0 {
		return []string{node}
	}
	for _, key := range s.nodes.keys() {
		if n := s.nodes.objects[key]; selectsNode(spec, n) && toleratesNode(spec, n) {
			names = append(names, n.Name)
		}
	}
	return names
}

func selectsNode(spec *corev1.PodSpec, n *corev1.Node) bool {
	if spec.NodeName != "" && spec.NodeName != n.Name || !labels.SelectorFromSet(spec.NodeSelector).Matches(labels.Set(n.Labels)) {
		return false
	}
	if spec.Affinity == nil || spec.Affinity.NodeAffinity == nil || spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return true
	}
	return slices.ContainsFunc(spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool {
		return len(term.MatchExpressions)+len(term.MatchFields) > 0 &&
			meets(term.MatchExpressions, n.Labels) && meets(term.MatchFields, labels.Set{"metadata.name": n.Name})
	})
}

func meets(requirements []corev1.NodeSelectorRequirement, values labels.Set) bool {
	for _, r := range requirements {
		operator := selection.Operator(strings.ToLower(string(r.Operator)))
		if r.Operator == corev1.NodeSelectorOpDoesNotExist {
			operator = selection.DoesNotExist
		}
		if parsed, err := labels.NewRequirement(r.Key, operator, r.Values); err != nil || !parsed.Matches(values) {
			return false
		}
	}
	return true
}

// toleratesNode passes over the taints that tell of a node's health. A DaemonSet tolerates most, and a real
// server marks each new Node as not ready until a kubelet reports.
func toleratesNode(spec *corev1.PodSpec, n *corev1.Node) bool {
	for _, taint := range n.Spec.Taints {
		tolerated := slices.ContainsFunc(spec.Tolerations, func(t corev1.Toleration) bool {
			return (t.Effect == "" || t.Effect == taint.Effect) && (t.Key == "" || t.Key == taint.Key) &&
				(t.Operator == corev1.TolerationOpExists || t.Value == taint.Value)
		})
		if !tolerated && taint.Effect != corev1.TaintEffectPreferNoSchedule && !strings.HasPrefix(taint.Key, "node.kubernetes.io/") {
			return false
		}
	}
	return true
}
