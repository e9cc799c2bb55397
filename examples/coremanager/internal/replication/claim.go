package replication

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
)

// release lets go of the Pods that no longer match, which is how one is taken
// out of service to be debugged.
func (r *reconciler) release(ctx context.Context, rc *corev1.ReplicationController) error {
	pods, err := r.pods.Owned(ctx)
	if err != nil {
		return err
	}
	stray := func(pod *corev1.Pod) bool { return active(pod) && !selects(rc, pod) }
	return r.setOwner(ctx, rc, pods, stray, nil)
}

// adopt takes the Pods that match and have no controller.
func (r *reconciler) adopt(ctx context.Context, rc *corev1.ReplicationController) error {
	pods, err := r.pods.List(ctx, controller.Query{Namespace: rc.Namespace, Labels: labels.SelectorFromValidatedSet(rc.Spec.Selector)})
	orphan := func(pod *corev1.Pod) bool {
		return active(pod) && selects(rc, pod) && metav1.GetControllerOf(pod) == nil
	}
	if err != nil || !slices.ContainsFunc(pods, orphan) {
		return err
	}
	// "kubectl delete --cascade=orphan" frees the Pods, and that news can come before
	// the deletion's. Taking them back would hand them to the garbage collector.
	live, err := r.rcs.Live().Get(ctx, rc.Namespace, rc.Name)
	if apierrors.IsNotFound(err) || err == nil && (live.UID != rc.UID || live.DeletionTimestamp != nil) {
		return errors.Skip
	} else if err != nil {
		return err
	}
	return r.setOwner(ctx, rc, pods, orphan, metav1.NewControllerRef(rc, corev1.SchemeGroupVersion.WithKind("ReplicationController")))
}

// setOwner replaces the reference to rc with ref, or with nothing, in the Pods that need it.
func (r *reconciler) setOwner(ctx context.Context, rc *corev1.ReplicationController, pods []*corev1.Pod, needs func(*corev1.Pod) bool, ref *metav1.OwnerReference) error {
	var errs []error
	for _, pod := range pods {
		if !needs(pod) {
			continue
		}
		_, err := r.pods.Update(ctx, pod, func(pod *corev1.Pod) error {
			if !needs(pod) { // After a conflict this is a newer Pod, which a rival may have taken.
				return nil
			}
			pod.OwnerReferences = slices.DeleteFunc(pod.OwnerReferences, func(o metav1.OwnerReference) bool { return o.UID == rc.UID })
			if ref != nil {
				pod.OwnerReferences = append(pod.OwnerReferences, *ref)
			}
			return nil
		})
		if !apierrors.IsNotFound(err) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}
