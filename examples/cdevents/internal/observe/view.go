package observe

import (
	"context"
	"slices"
	"time"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/examples/cdevents/internal/detect"
	"github.com/evenkeel-dev/evenkeel/examples/cdevents/internal/record"
	"github.com/evenkeel-dev/evenkeel/examples/cdevents/internal/workload"
)

// view reads all that there is to know of a service, except for its Pods.
func (o *observer) view(ctx context.Context, key workload.Key) (detect.View, error) {
	view := detect.View{Now: time.Now(), Name: func(obj metav1.Object) record.Names {
		names, err := o.Templates.Name(key, obj)
		if err != nil {
			logr.FromContextOrDiscard(ctx).Error(err, "A template failed, and its default is used", "service", key.String())
		}
		return names
	}}
	installation, err := o.Records.Get(ctx, o.Store.Namespace, o.Store.InstallationName())
	if apierrors.IsNotFound(err) {
		return view, errors.Skip // Its creation wakes this pass.
	} else if err != nil {
		return view, err
	}
	if view.Since, err = record.Since(installation); err != nil || key.Kind != workload.DeploymentKind {
		return view, err
	}

	switch d, err := o.deployments.Get(ctx, key.Namespace, key.Name); {
	case err == nil:
		view.Deployment, view.Revived = d, func() (bool, error) { return o.revived(ctx, d) }
	case errors.Is(err, controller.ErrOutOfScope):
		view.Hidden = true
	case !apierrors.IsNotFound(err):
		return view, err
	}
	return view, nil
}

func (o *observer) revived(ctx context.Context, d *appsv1.Deployment) (bool, error) {
	selector, err := workload.Selector(d)
	if err != nil {
		return false, err
	}
	sets, err := o.replicaSets.List(ctx, controller.Query{Namespace: d.Namespace, Labels: selector})
	return slices.ContainsFunc(sets, func(set *appsv1.ReplicaSet) bool { return workload.Revived(set, d) }), err
}
