package node

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/examples/coremanager/internal/podstate"
	"github.com/evenkeel-dev/evenkeel/reconcile"
)

// Pods returns the Setup of the controller "node/pods". It marks the Pods of a
// Node that is down not ready, evicts those whose tolerations have run out, and
// removes those whose Node has been missing for missingGrace.
func Pods(missingGrace time.Duration) func(*controller.Manager) error {
	return func(m *controller.Manager) error {
		r := &pods{
			missingGrace: missingGrace, clock: stopwatch{termOf: m.Term},
			pods:  controller.Watch[*corev1.Pod](m, corev1.AddToScheme),
			nodes: controller.Watch[*corev1.Node](m, corev1.AddToScheme).When(stateChanged),
		}
		_, err := controller.New(m, controller.Config[*corev1.Pod]{
			Name: "node/pods", Reconciler: r, Unsharded: true,
			// Not its status: a kubelet that is alive and says that the Pod is ready
			// knows better, and would answer each correction with one of its own.
			For: r.pods.When(func(before, after *corev1.Pod) bool {
				return before.Spec.NodeName != after.Spec.NodeName || !before.DeletionTimestamp.Equal(after.DeletionTimestamp) ||
					!equality.Semantic.DeepEqual(before.Spec.Tolerations, after.Spec.Tolerations)
			}),
			ReconcileDeleting: true,
			OnGone:            func(_ context.Context, pod *corev1.Pod) { r.clock.forget(pod.UID) },
		})
		return err
	}
}

type pods struct {
	missingGrace time.Duration
	pods         *controller.Kind[*corev1.Pod]
	nodes        *controller.Kind[*corev1.Node]
	clock        stopwatch
}

// removal is a plan to remove a Pod.
type removal struct {
	in    time.Duration
	force bool // No kubelet is left to confirm that the containers have ended.
	// The reason goes into the condition DisruptionTarget, which a Job's failure policy reads.
	reason, message string
}

func (r *pods) Reconcile(ctx context.Context, pod *corev1.Pod) error {
	if pod.Spec.NodeName == "" {
		return nil
	}
	// A removal cannot be undone, so one that is due is planned once more, from the
	// Node as the server has it.
	var node *corev1.Node
	for _, nodes := range []*controller.Kind[*corev1.Node]{r.nodes, r.nodes.Live()} {
		var err error
		if node, err = nodes.Get(ctx, "", pod.Spec.NodeName); apierrors.IsNotFound(err) {
			node = nil
		} else if err != nil {
			return err
		}
		if ready := podstate.Condition(pod, corev1.PodReady); node != nil && isDown(node) && ready != nil && ready.Status != corev1.ConditionFalse {
			ready.Status, ready.LastTransitionTime = corev1.ConditionFalse, metav1.Now() // Saved when the pass ends.
			reconcile.Warning(ctx, "NodeNotReady", "Node %s is down", node.Name)
		}
		if r.due(ctx, pod, node) == nil {
			return nil
		}
	}
	if err := r.remove(ctx, pod, node); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

// due returns the plan if its time has come, and otherwise asks for a pass then.
func (r *pods) due(ctx context.Context, pod *corev1.Pod, node *corev1.Node) *removal {
	plan := r.plan(ctx, pod, node)
	if plan != nil && plan.in > 0 {
		reconcile.Again(ctx, plan.in)
		return nil
	}
	return plan
}

// plan returns nil if the Pod can stay. node is nil if it is missing.
func (r *pods) plan(ctx context.Context, pod *corev1.Pod, node *corev1.Node) *removal {
	outOfService := func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeOutOfService }
	switch {
	case pod.DeletionGracePeriodSeconds != nil && *pod.DeletionGracePeriodSeconds == 0 && podstate.Finished(pod) && len(pod.Finalizers) > 0:
		return nil // Only finalizers hold it.
	case node == nil: // It may be about to register again.
		return &removal{
			in: r.missingGrace - r.clock.held(ctx, pod.UID, "no Node"), force: true,
			reason: "DeletionByPodGC", message: fmt.Sprintf("Node %s is gone", pod.Spec.NodeName),
		}
	case pod.DeletionTimestamp == nil:
		return r.planEviction(ctx, pod, node)
	case readiness(node) != corev1.ConditionTrue && slices.ContainsFunc(node.Spec.Taints, outOfService):
		// An administrator vouches that the machine is off.
		return &removal{force: true, message: fmt.Sprintf("Node %s is out of service", node.Name)}
	}
	r.clock.forget(pod.UID)
	return nil
}

// planEviction finds the NoExecute taint whose toleration runs out first.
func (r *pods) planEviction(ctx context.Context, pod *corev1.Pod, node *corev1.Node) (first *removal) {
	taints := slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(t corev1.Taint) bool { return t.Effect != corev1.TaintEffectNoExecute })
	facts := make([]string, len(taints))
	for i, t := range taints {
		if facts[i] = fmt.Sprint(t.ToString(), t.TimeAdded); isEvictionTaint(t) {
			facts[i] = fmt.Sprint("down", t.TimeAdded) // The clock runs on when one replaces the other.
		}
	}
	held := r.clock.observe(ctx, pod.UID, facts...)
	for i, taint := range taints {
		limit, forever := tolerance(pod, taint)
		if left := limit - held[facts[i]]; !forever && (first == nil || left < first.in) {
			first = &removal{in: left, reason: "DeletionByTaintManager", message: fmt.Sprintf("Node %s has the taint %s", node.Name, taint.ToString())}
		}
	}
	return first
}

// tolerance returns how long the Pod may stay under a taint. The first toleration that matches counts.
func tolerance(pod *corev1.Pod, taint corev1.Taint) (limit time.Duration, forever bool) {
	for _, t := range pod.Spec.Tolerations {
		// A Pod has the operators Lt and Gt only if the server has them enabled.
		if !t.ToleratesTaint(logr.Discard(), &taint, true) {
			continue
		}
		if t.TolerationSeconds == nil {
			return 0, true
		}
		return seconds(float64(*t.TolerationSeconds)), false
	}
	return 0, false
}

func (r *pods) remove(ctx context.Context, pod *corev1.Pod, node *corev1.Node) error {
	// The status is saved now, since there may be no Pod when the pass ends. A
	// conflict brings a newer Pod, whose tolerations may be longer.
	var plan *removal
	_, err := r.pods.UpdateStatus(ctx, pod, func(pod *corev1.Pod) error {
		if plan = r.due(ctx, pod, node); plan == nil || plan.force && podstate.Finished(pod) {
			return nil
		} else if plan.force {
			pod.Status.Phase, pod.Status.ObservedGeneration = corev1.PodFailed, pod.Generation
		}
		if plan.reason != "" {
			markDisrupted(pod, plan)
		}
		return nil
	})
	if err != nil || plan == nil {
		return err
	}
	var options controller.DeleteOptions
	if plan.force {
		options.GracePeriodSeconds = new(int64(0))
	} else {
		reconcile.Event(ctx, "TaintManagerEviction", "Evicting: %s", plan.message)
	}
	if err := r.pods.Delete(ctx, pod, options); err != nil {
		return err
	}
	logr.FromContextOrDiscard(ctx).Info("Evicted the Pod", "cause", plan.message, "forced", plan.force)
	return nil
}

func markDisrupted(pod *corev1.Pod, plan *removal) {
	want := corev1.PodCondition{
		Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: plan.reason, Message: plan.message,
		ObservedGeneration: pod.Generation, LastTransitionTime: metav1.Now(),
	}
	c := podstate.Condition(pod, corev1.DisruptionTarget)
	if c == nil {
		pod.Status.Conditions = append(pod.Status.Conditions, want)
		return
	}
	if c.Status == corev1.ConditionTrue {
		want.LastTransitionTime = c.LastTransitionTime
	}
	*c = want
}
