package standin

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const claimProtection = "kubernetes.io/pvc-protection"

// volumes binds and expands claims, as a storage driver would. It stores no PersistentVolume.
// Whether a claim may grow is for the server's admission to say.
type volumes struct{ *Set }

type claim = corev1.PersistentVolumeClaim

func newVolumes(s *Set) volumes { return volumes{s} }

func (v volumes) sync(c *claim) error {
	switch {
	case terminating(c):
		return v.release(c)
	case c.Status.Phase == corev1.ClaimPending && len(c.Status.Conditions) == 0:
		return v.bind(c)
	case c.Status.Phase == corev1.ClaimBound && c.Spec.Resources.Requests.Storage().Cmp(*c.Status.Capacity.Storage()) > 0:
		return v.expand(c)
	}
	return nil
}

func (v volumes) bind(c *claim) error {
	if c.Spec.VolumeName == "" {
		_, err := v.claims.update(c, func(c *claim) { c.Spec.VolumeName = "pvc-" + string(c.UID) })
		return err
	}
	return v.claims.updateStatus(c, func(c *claim) {
		c.Status.Phase, c.Status.AccessModes, c.Status.Capacity = corev1.ClaimBound, c.Spec.AccessModes, c.Spec.Resources.Requests
	})
}

// expand leaves alone a claim to which the test has given a condition of its own, such as an error.
func (v volumes) expand(c *claim) error {
	switch conditions := c.Status.Conditions; {
	case len(conditions) == 0:
		return v.claims.updateStatus(c, func(c *claim) {
			c.Status.Conditions = []corev1.PersistentVolumeClaimCondition{{Type: corev1.PersistentVolumeClaimResizing, Status: corev1.ConditionTrue, LastTransitionTime: now()}}
		})
	case len(conditions) > 1 || conditions[0].Type != corev1.PersistentVolumeClaimResizing,
		!v.claims.reached(c, conditions[0].LastTransitionTime.Add(v.Delay.Round(time.Second))):
		return nil
	}
	v.Tell("claim " + c.Name + " has grown to " + c.Spec.Resources.Requests.Storage().String())
	return v.claims.updateStatus(c, func(c *claim) { c.Status.Conditions, c.Status.Capacity = nil, c.Spec.Resources.Requests })
}

// release lets a deleted claim go once no Pod uses it.
func (v volumes) release(c *claim) error {
	inUse := slices.ContainsFunc(v.users(c), func(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" })
	if inUse || !slices.Contains(c.Finalizers, claimProtection) {
		return nil
	}
	_, err := v.claims.update(c, func(c *claim) {
		c.Finalizers = slices.DeleteFunc(c.Finalizers, func(name string) bool { return name == claimProtection })
	})
	return err
}
