package children

import (
	"context"
	"fmt"
	"slices"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/kind"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

// Prune has the children of this kind that p does not keep deleted when p succeeds.
func (c Children) Prune(p *pass.Pass) {
	if c.kind.Source.Serves(p) {
		p.MarkForPruning(pruner{c.kind.Plain()})
	}
}

// PruneNow is Prune, and also deletes at once if the pass has shown which children it wants.
func (c Children) PruneNow(ctx context.Context) error {
	p, err := c.kind.InPass(ctx, "PruneNow")
	if err != nil {
		return err
	}
	if c.Prune(p); !c.kind.Source.Serves(p) || !p.Wants(c.kind.Source.GroupKind()) {
		return nil
	}
	return pruner{c.kind.Plain()}.Prune(ctx, p)
}

// Keep spares a child from pruning. Its namespace defaults as in an apply.
func (c Children) Keep(p *pass.Pass, child object.Object) {
	s := c.kind.Source
	if !s.Serves(p) {
		p.KeepUID(child.GetUID())
		return
	}
	p.Keep(s.GroupKind(), object.Key{Namespace: c.NamespaceFor(p, child.GetNamespace()), Name: child.GetName()})
	p.Want(s.GroupKind())
}

// pruner is a [pass.Pruner]. Its handle is a plain one, so all those of a Source are equal.
type pruner Children

func (c pruner) Unwanted(ctx context.Context, p *pass.Pass) ([]*cache.Entry, error) {
	found, err := Children(c).find(ctx, p, cache.Managed)
	if c.kind.Source.Absent(err) {
		return nil, nil
	}
	return slices.DeleteFunc(found, func(child *cache.Entry) bool {
		_, applied := child.Applied(p.FieldManager)
		// One that an earlier manager created, and that this pass looked for, is made only once.
		inherited := child.MadeBy(p.FieldManager, p.Inherit) && (child.AppliedByAny(p.Inherit) || !p.HasRead(child.Object))
		return !applied && !inherited || child.Terminating() || p.Keeps(c.kind.Source.GroupKind(), child.Object)
	}), err
}

func (c pruner) Prune(ctx context.Context, p *pass.Pass) error {
	unwanted, err := c.Unwanted(ctx, p)
	if err != nil || len(unwanted) == 0 {
		return err
	}
	if cause := p.Incomplete(); cause != nil {
		// The cause is not wrapped: its class, and a NotFound in it, are not this error's.
		return errors.WithReason(fmt.Errorf("will not prune %s, since a read in this pass was incomplete: %s",
			c.kind.Resource.Describe(unwanted[0].Key()), cause.Error()), "IncompleteRead")
	}
	var errs []error
	var heldBack []string
	for _, child := range unwanted {
		if p.ApplyFailedIn(child.Key().Namespace) {
			heldBack = append(heldBack, object.Name(child.Key()))
			continue
		}
		// The resourceVersion proves that it is still ours. After a conflict, the change starts another pass.
		if err := Children(c).delete(ctx, child, new(child.ResourceVersion()), "Pruned", "the controller no longer applies it"); !apierrors.IsConflict(err) {
			errs = append(errs, err)
		}
	}
	if len(heldBack) > 0 {
		c.kind.Source.Poll(ctx) // The reconciler may have ignored the failure, so that no retry follows.
		logr.FromContextOrDiscard(ctx).Info("Not pruning in a namespace where an Apply failed in this pass; mend that Apply, leave it out, or Delete the child",
			"childKind", c.kind.Resource.GVK.Kind, "child", heldBack[0], "children", len(heldBack))
	}
	return errors.Join(errs...)
}

// delete is for the deletes that no line of the reconciler names, so it logs and sends an Event.
func (c Children) delete(ctx context.Context, child *cache.Entry, resourceVersion *string, reason, why string) error {
	deleted, err := c.kind.DeleteEntry(ctx, child, kind.DeleteOptions{}, resourceVersion)
	if api.IsServerDown(err) { // Only the response may have been lost.
		now, fetchErr := c.kind.Source.Fetch(ctx, child.Key())
		deleted = fetchErr != nil || !now.Is(child.Object) || now.Terminating()
	}
	if deleted {
		logr.FromContextOrDiscard(ctx).Info(reason+" a child, since "+why, "childKind", c.kind.Resource.GVK.Kind, "child", object.Name(child.Key()))
		pass.Event(ctx, "Normal", reason, fmt.Sprintf("Deleted %s, since %s", c.kind.Resource.Describe(child.Key()), why))
	}
	return err
}
