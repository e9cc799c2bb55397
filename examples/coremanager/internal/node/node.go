// Package node notices Nodes that fail, and moves their Pods away.
//
// It is three controllers, which talk only through the objects:
//
//   - [Health] has a pass for each Node. It marks a silent one Unknown.
//   - [Zones] has one pass for all Nodes. It decides which of those that are down
//     may lose their Pods yet, and says so with a NoExecute taint.
//   - [Pods] has a pass for each Pod. It evicts one that no longer tolerates
//     its Node's taints.
//
// There is no monitoring loop and no timer queue. A pass works out when it would
// next have something to do, and asks for that time with reconcile.Again.
package node

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/evenkeel-dev/evenkeel/queue"
)

// promptly bounds the wait of a pass that failed, and so has set no timer.
func promptly() queue.Backoff { return queue.Backoff{Max: 5 * time.Second} }

// condition points at the Node's condition of a type, or is nil.
func condition(node *corev1.Node, of corev1.NodeConditionType) *corev1.NodeCondition {
	if i := slices.IndexFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == of }); i >= 0 {
		return &node.Status.Conditions[i]
	}
	return nil
}

// readiness is empty for a Node that has not reported yet.
func readiness(node *corev1.Node) corev1.ConditionStatus {
	if c := condition(node, corev1.NodeReady); c != nil {
		return c.Status
	}
	return ""
}

func isDown(node *corev1.Node) bool { return downKey(node) != "" }

// downKey returns the key of the taints for a Node that is down, or "".
func downKey(node *corev1.Node) string {
	switch readiness(node) {
	case corev1.ConditionFalse:
		return corev1.TaintNodeNotReady
	case corev1.ConditionUnknown:
		return corev1.TaintNodeUnreachable
	}
	return ""
}

// isEvictionTaint reports whether t is one of the two that Zones sets.
func isEvictionTaint(t corev1.Taint) bool {
	return t.Effect == corev1.TaintEffectNoExecute && (t.Key == corev1.TaintNodeNotReady || t.Key == corev1.TaintNodeUnreachable)
}

// stateChanged tells news from the routine reports of a kubelet.
func stateChanged(before, after *corev1.Node) bool {
	return readiness(before) != readiness(after) || !equality.Semantic.DeepEqual(before.Spec.Taints, after.Spec.Taints)
}
