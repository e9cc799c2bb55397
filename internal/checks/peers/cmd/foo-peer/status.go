package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/evenkeel-dev/evenkeel/examples/foo/v1alpha1"
)

type verdict struct {
	ready, progressing, degraded bool
	reason, message              string
}

func judge(d *appsv1.Deployment, failure error) verdict {
	switch {
	case errors.Is(failure, errNoName):
		return verdict{degraded: true, reason: "Failed", message: failure.Error()}
	case errors.Is(failure, errNotOwned):
		return verdict{degraded: true, reason: "ErrResourceExists", message: failure.Error()}
	case failure != nil:
		return verdict{progressing: true, degraded: true, reason: "Retrying", message: failure.Error()}
	}
	switch s, want := d.Status, *d.Spec.Replicas; {
	case s.AvailableReplicas < want:
		return verdict{progressing: true, reason: "ScalingUp", message: fmt.Sprintf("%d of %d replicas are available", s.AvailableReplicas, want)}
	case s.ObservedGeneration < d.Generation || s.UpdatedReplicas < want || s.Replicas > want:
		return verdict{progressing: true, reason: "RollingOut", message: fmt.Sprintf("Deployment %s has not finished its rollout", d.Name)}
	}
	return verdict{ready: true, reason: "Reconciled"}
}

// saveStatus writes only a status that differs. d is nil after some failures.
func (r *reconciler) saveStatus(ctx context.Context, foo *v1alpha1.Foo, d *appsv1.Deployment, failure error) error {
	status, v := &foo.Status, judge(d, failure)
	changed := status.ObservedGeneration != foo.Generation
	status.ObservedGeneration = foo.Generation
	if d != nil && status.AvailableReplicas != d.Status.AvailableReplicas {
		status.AvailableReplicas, changed = d.Status.AvailableReplicas, true
	}
	set := func(conditionType string, holds bool) {
		c := metav1.Condition{Type: conditionType, Status: metav1.ConditionFalse, Reason: v.reason, ObservedGeneration: foo.Generation}
		if holds {
			c.Status = metav1.ConditionTrue
		}
		if holds || conditionType == "Ready" {
			c.Message = v.message
		}
		changed = meta.SetStatusCondition(&status.Conditions, c) || changed
	}
	set("Ready", v.ready)
	set("Progressing", v.progressing)
	set("Degraded", v.degraded)
	if !changed {
		return nil
	}
	// An update would conflict with each edit of the spec, and client.MergeFrom
	// would encode the whole Foo twice.
	patch, err := json.Marshal(map[string]*v1alpha1.FooStatus{"status": status})
	if err != nil {
		return err
	}
	return client.IgnoreNotFound(r.Status().Patch(ctx, foo, client.RawPatch(types.MergePatchType, patch)))
}
