// Package replication keeps each ReplicationController's number of Pods.
//
// The classic mistake here is to create a Pod, count again before the cache has
// heard of it, and create another. kube-controller-manager keeps a ledger of
// "expectations" against that. This controller just counts: a read sees every
// write that the Manager has made.
package replication

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/examples/coremanager/internal/podstate"
	"github.com/evenkeel-dev/evenkeel/reconcile"
)

// Setup adds the controller "replication" to m.
func Setup(m *controller.Manager) error {
	r := &reconciler{
		rcs:  controller.Watch[*corev1.ReplicationController](m, corev1.AddToScheme),
		pods: controller.Watch[*corev1.Pod](m, corev1.AddToScheme),
	}
	_, err := controller.New(m, controller.Config[*corev1.ReplicationController]{
		Name: "replication", For: r.rcs, Reconciler: r, Unsharded: true,
		ReconcileDeleting: true, // The status counts down during a foreground deletion.
	})
	return err
}

type reconciler struct {
	rcs  *controller.Kind[*corev1.ReplicationController]
	pods *controller.Kind[*corev1.Pod]
}

func (r *reconciler) Reconcile(ctx context.Context, rc *corev1.ReplicationController) error {
	if len(rc.Spec.Selector) == 0 || rc.Spec.Template == nil { // An empty selector would adopt every Pod.
		return errors.Permanent(errors.New("spec.selector and spec.template are required"))
	}
	var scaleErr error
	if rc.DeletionTimestamp == nil {
		if err := errors.Join(r.release(ctx, rc), r.adopt(ctx, rc)); err != nil {
			return err // With Pods in doubt, the count would be wrong.
		}
		pods, err := r.replicas(ctx, rc)
		if err != nil {
			return err
		}
		scaleErr = r.scale(ctx, rc, pods)
	}
	pods, err := r.replicas(ctx, rc) // With those just created, and without those just deleted.
	if err == nil {
		setCounts(ctx, rc, pods)
	}
	return errors.Join(scaleErr, err) // The status is saved after an error too.
}

// replicas returns the Pods that count.
func (r *reconciler) replicas(ctx context.Context, rc *corev1.ReplicationController) ([]*corev1.Pod, error) {
	pods, err := r.pods.Owned(ctx)
	return slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return !active(pod) || !selects(rc, pod) }), err
}

func active(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil && !podstate.Finished(pod) }

func selects(rc *corev1.ReplicationController, pod *corev1.Pod) bool {
	return labels.ValidatedSetSelector(rc.Spec.Selector).Matches(labels.Set(pod.Labels))
}

func setCounts(ctx context.Context, rc *corev1.ReplicationController, pods []*corev1.Pod) {
	s := &rc.Status
	s.ObservedGeneration, s.Replicas = rc.Generation, int32(len(pods))
	s.FullyLabeledReplicas, s.ReadyReplicas, s.AvailableReplicas = 0, 0, 0
	minReady := time.Duration(rc.Spec.MinReadySeconds) * time.Second
	for _, pod := range pods {
		if labels.ValidatedSetSelector(rc.Spec.Template.Labels).Matches(labels.Set(pod.Labels)) {
			s.FullyLabeledReplicas++
		}
		if !podstate.Ready(pod) {
			continue
		}
		s.ReadyReplicas++
		switch since := podstate.ReadySince(pod); {
		case minReady == 0:
			s.AvailableReplicas++
		case since.IsZero(): // There is no telling.
		case time.Since(since) >= minReady:
			s.AvailableReplicas++
		default:
			reconcile.Again(ctx, time.Until(since.Add(minReady))) // The soonest wins.
		}
	}
}

// setFailure keeps the condition ReplicaFailure, which is there only while err is not nil.
func setFailure(rc *corev1.ReplicationController, reason string, err error) {
	rc.Status.Conditions = slices.DeleteFunc(rc.Status.Conditions, func(c corev1.ReplicationControllerCondition) bool {
		return isFailure(c) && (err == nil || c.Reason != reason)
	})
	// The first message stays. Each retry's names another Pod, and would cost a write.
	if err != nil && !slices.ContainsFunc(rc.Status.Conditions, isFailure) {
		rc.Status.Conditions = append(rc.Status.Conditions, corev1.ReplicationControllerCondition{
			Type: corev1.ReplicationControllerReplicaFailure, Status: corev1.ConditionTrue,
			Reason: reason, Message: err.Error(), LastTransitionTime: metav1.Now(),
		})
	}
}

func isFailure(c corev1.ReplicationControllerCondition) bool {
	return c.Type == corev1.ReplicationControllerReplicaFailure
}
