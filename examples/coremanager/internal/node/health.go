package node

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/reconcile"
)

// Health returns the Setup of the controller "node". It marks a Node Unknown that
// has given no sign of life for grace, or for startupGrace if it has never
// reported, and keeps Pods from being scheduled to one that is not well.
func Health(grace, startupGrace time.Duration) func(*controller.Manager) error {
	return func(m *controller.Manager) error {
		r := &health{
			grace: grace, startupGrace: startupGrace, silence: stopwatch{termOf: m.Term},
			nodes: controller.Watch[*corev1.Node](m, corev1.AddToScheme),
			leases: controller.Watch(m, coordinationv1.AddToScheme, controller.WatchOptions[*coordinationv1.Lease]{
				Namespaces: []string{corev1.NamespaceNodeLease},
			}),
		}
		_, err := controller.New(m, controller.Config[*corev1.Node]{
			Name: "node", For: r.nodes, Reconciler: r, Backoff: promptly(), Unsharded: true,
			ReconcileDeleting: true, // A Node can fail while a finalizer drains it.
			OnGone: func(_ context.Context, node *corev1.Node) {
				r.silence.forget(node.UID)
				r.cutOff.Delete(node.UID)
			},
		})
		return err
	}
}

type health struct {
	grace, startupGrace time.Duration
	nodes               *controller.Kind[*corev1.Node]
	leases              *controller.Kind[*coordinationv1.Lease]
	silence             stopwatch
	cutOff              sync.Map // by a Node's UID, the time when the server last failed to say how it is
}

func (r *health) Reconcile(ctx context.Context, node *corev1.Node) error {
	watchErr := r.watchOver(ctx, node)
	_, err := r.nodes.Update(ctx, node, func(node *corev1.Node) error { // No request, unless it differs.
		setNoScheduleTaints(node)
		return nil
	})
	return errors.Join(watchErr, err)
}

func (r *health) watchOver(ctx context.Context, node *corev1.Node) error {
	if readiness(node) == corev1.ConditionUnknown {
		r.silence.forget(node.UID)
		return nil // Only the kubelet can take that back.
	}
	grace := r.grace
	if readiness(node) == "" {
		grace = r.startupGrace
	}
	// Reading the Lease subscribes, so each renewal starts a pass, which moves the
	// timer. When that does run out, the server has the last word: a watch that
	// lags must not take a Node down.
	for _, leases := range []*controller.Kind[*coordinationv1.Lease]{r.leases, r.leases.Live()} {
		var renewed *metav1.MicroTime
		if lease, err := leases.Get(ctx, corev1.NamespaceNodeLease, node.Name); err == nil {
			renewed = lease.Spec.RenewTime
		} else if !apierrors.IsNotFound(err) {
			r.cutOff.Store(node.UID, time.Now())
			return err
		}
		silent := r.silence.held(ctx, node.UID, fmt.Sprint(renewed, lastReport(node)))
		// A server that was down took no renewals either. Only the live read allows for
		// that, so that the retries go on and find out when the server is back.
		if at, ok := r.cutOff.Load(node.UID); ok && leases != r.leases {
			silent = min(silent, time.Since(at.(time.Time)))
		}
		if left := grace - silent; left > 0 {
			reconcile.Again(ctx, left)
			return nil
		}
	}
	// A change to node.Status would be saved whatever came in between. Here, a
	// report that arrives at the last moment has to win.
	stored, err := r.nodes.UpdateStatus(ctx, node, func(newest *corev1.Node) error {
		if lastReport(newest) == lastReport(node) {
			markUnknown(newest)
		}
		return nil
	})
	if err == nil && readiness(stored) == corev1.ConditionUnknown {
		logr.FromContextOrDiscard(ctx).Info("Marked the Node Unknown", "gracePeriod", grace)
		reconcile.Event(ctx, "NodeNotReady", "The kubelet has given no sign of life for %v", grace)
	}
	return err
}

// lastReport changes whenever the kubelet posts the Node's status.
func lastReport(node *corev1.Node) string {
	if c := condition(node, corev1.NodeReady); c != nil {
		return fmt.Sprint(c.Status, c.LastHeartbeatTime.Unix())
	}
	return ""
}

// markUnknown voids the conditions that the kubelet keeps. Alerts match their reasons.
func markUnknown(node *corev1.Node) {
	for _, of := range []corev1.NodeConditionType{corev1.NodeReady, corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure} {
		unknown := corev1.NodeCondition{Type: of, Status: corev1.ConditionUnknown, LastTransitionTime: metav1.Now()}
		if c := condition(node, of); c == nil {
			unknown.Reason, unknown.Message = "NodeStatusNeverUpdated", "The kubelet has never reported this."
			unknown.LastHeartbeatTime = node.CreationTimestamp
			node.Status.Conditions = append(node.Status.Conditions, unknown)
		} else if c.Status != corev1.ConditionUnknown {
			unknown.Reason, unknown.Message = "NodeStatusUnknown", "The kubelet no longer reports."
			unknown.LastHeartbeatTime = c.LastHeartbeatTime
			*c = unknown
		}
	}
}

// setNoScheduleTaints tells the scheduler, which reads no conditions, what ails the Node.
func setNoScheduleTaints(node *corev1.Node) {
	has := func(of corev1.NodeConditionType) bool {
		c := condition(node, of)
		return c != nil && c.Status == corev1.ConditionTrue
	}
	for _, want := range []struct {
		key     string
		applies bool
	}{
		{corev1.TaintNodeNotReady, readiness(node) == corev1.ConditionFalse},
		{corev1.TaintNodeUnreachable, readiness(node) == corev1.ConditionUnknown},
		{corev1.TaintNodeMemoryPressure, has(corev1.NodeMemoryPressure)},
		{corev1.TaintNodeDiskPressure, has(corev1.NodeDiskPressure)},
		{corev1.TaintNodePIDPressure, has(corev1.NodePIDPressure)},
		{corev1.TaintNodeNetworkUnavailable, has(corev1.NodeNetworkUnavailable)},
		{corev1.TaintNodeUnschedulable, node.Spec.Unschedulable},
	} {
		taint := corev1.Taint{Key: want.key, Effect: corev1.TaintEffectNoSchedule, TimeAdded: new(metav1.Now())}
		matches := func(t corev1.Taint) bool { return t.MatchTaint(&taint) }
		if !want.applies {
			node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, matches)
		} else if !slices.ContainsFunc(node.Spec.Taints, matches) {
			node.Spec.Taints = append(node.Spec.Taints, taint)
		}
	}
}
