package workload

import (
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

const (
	revisionKey        = "deployment.kubernetes.io/revision"
	revisionHistoryKey = "deployment.kubernetes.io/revision-history"
)

// Rollout is what a shrunk Deployment says about its current Pod template.
type Rollout struct {
	// Revision is 0 if the Deployment controller has given none.
	Revision int64
	// Template is a fingerprint of the Pod template.
	Template string
	// Image is the main container's, and Images has all by their containers' names.
	Image  string
	Images map[string]string

	// Complete is set while all replicas are new and available. The condition
	// Available will not do: it stays true through a rolling update.
	Complete bool
	// Replaced is set while there are replicas, and all are new.
	Replaced bool
	// CompletedAt is when the Deployment controller first found it complete, if
	// it says so. That stays while a replica is down.
	CompletedAt time.Time
	// Failure is set once the progress deadline has passed.
	Failure  string
	FailedAt time.Time
}

// RolloutOf reports false while d's status is about an earlier spec.
func RolloutOf(d *appsv1.Deployment) (Rollout, bool) {
	s, want := d.Status, Replicas(d)
	r := Rollout{Revision: revision(d), Template: d.Annotations[fingerprintKey], Images: map[string]string{}}
	if s.ObservedGeneration < d.Generation || d.Spec.Paused && r.Revision == 0 {
		return Rollout{}, false
	}
	for _, c := range slices.Backward(d.Spec.Template.Spec.Containers) {
		r.Image, r.Images[c.Name] = c.Image, c.Image
	}
	r.Complete = s.UpdatedReplicas == want && s.Replicas == want && s.AvailableReplicas == want
	r.Replaced = s.Replicas > 0 && s.UpdatedReplicas == s.Replicas
	for _, c := range s.Conditions {
		switch c.Reason {
		case "NewReplicaSetAvailable":
			r.CompletedAt = c.LastUpdateTime.Time
		case "ProgressDeadlineExceeded":
			r.Failure, r.FailedAt = Cut(c.Reason+": "+c.Message, maxText), c.LastUpdateTime.Time
		}
	}
	return r, true
}

// Replicas returns how many replicas d asks for.
func Replicas(d *appsv1.Deployment) int32 {
	if d.Spec.Replicas == nil {
		return 1
	}
	return *d.Spec.Replicas
}

// Selector returns the selector of a shrunk Deployment.
func Selector(d *appsv1.Deployment) (labels.Selector, error) {
	return labels.Parse(d.Annotations[selectorKey])
}

// Revived reports whether set carries d's current revision, and carried an earlier one.
func Revived(set *appsv1.ReplicaSet, d *appsv1.Deployment) bool {
	return metav1.IsControlledBy(set, d) && revision(set) == revision(d) && set.Annotations[revisionHistoryKey] != ""
}

func revision(obj metav1.Object) int64 {
	n, _ := strconv.ParseInt(obj.GetAnnotations()[revisionKey], 10, 64)
	return n
}
