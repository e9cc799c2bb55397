package apply

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/evenkeel-dev/evenkeel/internal/fieldset"
	"github.com/evenkeel-dev/evenkeel/internal/source"
)

type replicasPath struct {
	fields []string
	at     time.Time
}

// isReplicas reports whether p is the field behind the kind's scale subresource. If that were
// removed when we stop naming it, handing a workload to an autoscaler would scale it to its default.
func (a Applier) isReplicas(ctx context.Context, p fieldset.Path, live map[string]any) (bool, error) {
	resource, usual := a.kind.Resource, []string{"spec", "replicas"}
	switch {
	case !resource.Known().HasScale || p[0].Field != "spec" || slices.ContainsFunc(p, func(s fieldset.Step) bool { return s.Item != nil }):
		return false, nil
	case resource.BuiltIn():
		return p.Is(usual...), nil
	case p.In(live) == nil && !p.SchemaIn(a.schemas().get(ctx)).MayBeInteger():
		return false, nil
	}
	latest := source.Local(a.kind.Source, func() *atomic.Pointer[replicasPath] { return &atomic.Pointer[replicasPath]{} })
	known := latest.Load()
	if known == nil || time.Since(known.at) > serverFactsLifetime {
		fields, err := resource.ReplicasPath(ctx)
		if apierrors.IsForbidden(err) {
			logr.FromContextOrDiscard(ctx).Error(err, "Cannot tell which field is behind a scale subresource; taking it to be spec.replicas")
		} else if err != nil && !apierrors.IsNotFound(err) { // An aggregated API has no CRD.
			return false, err
		}
		if known = (&replicasPath{fields, time.Now()}); err != nil {
			known.fields = usual
		}
		latest.Store(known)
	}
	return p.Is(known.fields...), nil
}
