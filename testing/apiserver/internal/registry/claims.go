package registry

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/builtin"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/kinds"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/store"
)

func pods() schema.GroupResource { return schema.GroupResource{Resource: "pods"} }

// protectClaims is the reaction of the claim protection controller to one change.
func (a actor) protectClaims(event store.Event) {
	switch obj := event.Latest().Object.(type) {
	case *corev1.PersistentVolumeClaim:
		a.protectClaim(obj.Namespace, obj.Name)
	case *corev1.Pod:
		for _, v := range obj.Spec.Volumes {
			if name := claimName(obj, &v); name != "" && event.Before != nil {
				a.protectClaim(obj.Namespace, name)
			}
		}
	}
}

func (a actor) protectClaim(namespace, name string) {
	e := a.Store.Get(store.Key{Resource: schema.GroupResource{Resource: "persistentvolumeclaims"}, Namespace: namespace, Name: name})
	switch {
	case waitsFor(e, builtin.ClaimProtection):
		if !slices.ContainsFunc(a.list(pods(), namespace), func(pod *store.Entry) bool { return usesClaim(pod.Object.(*corev1.Pod), e.Object) }) {
			a.dropFinalizer(e, builtin.ClaimProtection)
		}
	case e != nil && !deleting(e) && !slices.Contains(e.Object.GetFinalizers(), builtin.ClaimProtection):
		a.edit(e, "", func(claim kinds.Object) {
			if !slices.Contains(claim.GetFinalizers(), builtin.ClaimProtection) {
				claim.SetFinalizers(append(claim.GetFinalizers(), builtin.ClaimProtection))
			}
		})
	}
}

// claimName returns the name of the claim behind a volume, if it has one.
func claimName(pod *corev1.Pod, v *corev1.Volume) string {
	switch {
	case v.PersistentVolumeClaim != nil:
		return v.PersistentVolumeClaim.ClaimName
	case v.Ephemeral != nil:
		return pod.Name + "-" + v.Name
	}
	return ""
}

// usesClaim is false for a Pod that waits for a node. There is no scheduler here, so
// a Pod that has left the phase Pending counts as having one.
func usesClaim(pod *corev1.Pod, claim kinds.Object) bool {
	if pod.Spec.NodeName == "" && pod.Status.Phase == corev1.PodPending {
		return false
	}
	// The claim of an ephemeral volume goes before its Pod, in a foreground delete.
	stopped := pod.DeletionGracePeriodSeconds != nil && *pod.DeletionGracePeriodSeconds == 0
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return claimName(pod, &v) == claim.GetName() && (v.Ephemeral == nil || !stopped && metav1.IsControlledBy(claim, pod))
	})
}
