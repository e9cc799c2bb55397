package node

import (
	"context"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/leader"
)

// The server deletes a Pod in two steps, and can fail between them. No request makes such a Pod.
func TestAHalfDeletedPodOfAMissingNodeIsDeletedAgain(t *testing.T) {
	r := &pods{clock: stopwatch{termOf: func(context.Context) (*leader.Term, bool) { return nil, false }}}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{DeletionTimestamp: new(metav1.Now()), DeletionGracePeriodSeconds: new(int64(0))},
		Status:     corev1.PodStatus{Phase: corev1.PodFailed},
	}
	if plan := r.plan(t.Context(), pod, nil); plan == nil || !plan.force {
		t.Errorf("plan = %+v, want a forced removal", plan)
	}
	pod.Finalizers = []string{"example.com/hold"}
	if plan := r.plan(t.Context(), pod, nil); plan != nil {
		t.Errorf("plan with a finalizer = %+v, want none", plan)
	}
}
