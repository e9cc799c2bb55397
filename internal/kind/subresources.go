package kind

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/source"
)

// budgetCause marks the 429 of a disruption budget, as opposed to that of an overloaded server.
const budgetCause metav1.CauseType = "DisruptionBudget"

// Evict evicts a Pod, and never another of its name. It is no error if that is going or gone.
func (k Kind) Evict(ctx context.Context, target object.Object, options DeleteOptions) error {
	if k.Source.GroupKind() != (schema.GroupKind{Kind: "Pod"}) {
		return errors.Permanent(fmt.Errorf("cannot evict %s: only Pods can be evicted; use Delete", k.Resource.Describe(object.KeyOf(target))))
	}
	current, _, err := k.locate(ctx, target)
	if apierrors.IsNotFound(err) || err == nil && current.Terminating() && !shortensGrace(options.GracePeriodSeconds, current) {
		return nil
	} else if err != nil {
		return err
	}
	_, err = k.send(ctx, write{verb: "evict", key: current.Key(), base: current, indirect: true, do: func(string) (object.Object, error) {
		return nil, k.Resource.Evict(ctx, current.Key(), options.of(current, nil))
	}})
	cause, byBudget := apierrors.StatusCause(err, budgetCause)
	if byBudget || apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		// The server asks the budget of whichever Pod has the name before it looks at the UID.
		if now, fetchErr := k.Source.Fetch(ctx, current.Key()); fetchErr != nil || !now.Is(current.Object) {
			return fetchErr
		}
	}
	if byBudget && apierrors.IsTooManyRequests(err) {
		return errors.Waiting(string(budgetCause), "%w %s", err, cause.Message)
	}
	return err
}

// Scale sets the replica count of target through its scale subresource, unless it has that count.
func (k Kind) Scale(ctx context.Context, target object.Object, replicas int32) error {
	current, _, err := k.locate(ctx, target)
	if err != nil {
		return err
	} else if !k.Resource.Known().HasScale { // A CRD can gain it later.
		if info, err := k.Resource.Discover(ctx); err != nil {
			return err
		} else if !info.HasScale {
			return fmt.Errorf("cannot scale %s: the kind has no scale subresource; use Update", k.Resource.Describe(current.Key()))
		}
	}
	if _, err := k.Reader.Target(ctx, current.Key(), false); err != nil { // To subscribe.
		return err
	}
	for attempt := 1; ; attempt++ {
		if err = k.scale(ctx, current, replicas); !apierrors.IsConflict(err) || attempt == MaxAttempts {
			return err
		}
		Pause(ctx, attempt)
		if current, _, err = k.refetch(ctx, current); err != nil {
			return err
		}
	}
}

func (k Kind) scale(ctx context.Context, current *cache.Entry, replicas int32) error {
	scale, err := k.Resource.GetScale(ctx, current.Key())
	switch source.NoteFailure(ctx, err); {
	case apierrors.IsInternalError(err): // That is the answer for a custom object with no count yet.
		scale.Metadata.ResourceVersion = current.ResourceVersion()
	case err != nil:
		return err
	case scale.Metadata.UID != current.Object.GetUID():
		return k.notFound(current.Key())
	case scale.Spec.Replicas == replicas:
		if scale.Metadata.ResourceVersion != current.ResourceVersion() && !api.IsDryRun(ctx) {
			k.Source.Store.MarkUnconfirmed(current.Key()) // The cache may still show another count.
		}
		return nil
	}
	scale.Spec.Replicas = replicas
	_, err = k.send(ctx, write{verb: "scale", key: current.Key(), base: current, indirect: true, do: func(manager string) (object.Object, error) {
		return nil, k.Resource.SetScale(ctx, current.Key(), scale, manager)
	}})
	return err
}
