package kind

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

// inCluster reports whether k is of the Manager that p's object came from. Only
// such a kind can have its children.
func (k *Kind) inCluster(p *pass.Pass) bool { return p.OwnerClient == k.Client() }

// MarkForPruning has k pruned when p succeeds.
func (k *Kind) MarkForPruning(p *pass.Pass) {
	if k.inCluster(p) {
		p.MarkForPruning(k)
	}
}

// PruneNow prunes at once, if the pass has shown which children it wants.
func (k *Kind) PruneNow(ctx context.Context) error {
	p, err := k.inPass(ctx, "PruneNow")
	if err != nil {
		return err
	}
	if k.MarkForPruning(p); !k.inCluster(p) || !p.Wants(k.GroupKind()) {
		return nil
	}
	return k.Prune(ctx, p)
}

// Keep spares a child from pruning. Its namespace defaults as in Apply.
func (k *Kind) Keep(p *pass.Pass, child object.Object) {
	if !k.inCluster(p) {
		p.KeepUID(child.GetUID())
		return
	}
	p.Keep(k.GroupKind(), object.Key{Namespace: k.childNamespace(p, child.GetNamespace()), Name: child.GetName()})
	p.Want(k.GroupKind())
}

// childNamespace returns where an object that names the given namespace is written.
func (k *Kind) childNamespace(p *pass.Pass, given string) string {
	return k.namespaceOr(cmp.Or(given, p.Object.Object.GetNamespace()))
}

// Unwanted returns the children that p's controller has applied and p has not kept.
func (k *Kind) Unwanted(ctx context.Context, p *pass.Pass) ([]*cache.Entry, error) {
	children, err := Reader{Kind: k}.children(ctx, p, p.Interest(cache.Managed))
	if k.absent(err) {
		return nil, nil
	}
	return slices.DeleteFunc(children, func(child *cache.Entry) bool {
		_, applied := child.Applied(p.FieldManager)
		// One that an earlier manager created, and that this pass looked for, is made only once.
		inherited := child.MadeBy(p.FieldManager, p.Inherit) && (child.AppliedByAny(p.Inherit) || !p.HasRead(child.Object))
		return !applied && !inherited || child.Terminating() || p.Keeps(k.GroupKind(), child.Object)
	}), err
}

// Prune deletes the unwanted children, as far as the pass can be sure of them.
func (k *Kind) Prune(ctx context.Context, p *pass.Pass) error {
	unwanted, err := k.Unwanted(ctx, p)
	if err != nil || len(unwanted) == 0 {
		return err
	}
	if cause := p.Incomplete(); cause != nil {
		// The cause is not wrapped: its class, and a NotFound in it, are not this error's.
		return errors.WithReason(fmt.Errorf("will not prune %s, since a read in this pass was incomplete: %s",
			k.Resource.Describe(unwanted[0].Key()), cause.Error()), "IncompleteRead")
	}
	var errs []error
	var heldBack []string
	for _, child := range unwanted {
		if p.ApplyFailedIn(child.Key().Namespace) {
			heldBack = append(heldBack, object.Name(child.Key()))
			continue
		}
		// The version proves that it is still ours. If it has moved, the pass
		// hears of that, and the next one looks again.
		if err := k.deleteChild(ctx, child, new(child.ResourceVersion()), "Pruned", "the controller no longer applies it"); !apierrors.IsConflict(err) {
			errs = append(errs, err)
		}
	}
	if len(heldBack) > 0 {
		k.unwatched(ctx) // The reconciler may have ignored the failure, so that no retry follows.
		logr.FromContextOrDiscard(ctx).Info("Not pruning in a namespace where an Apply failed in this pass; mend that Apply, leave it out, or Delete the child",
			"childKind", k.Resource.GVK.Kind, "child", heldBack[0], "children", len(heldBack))
	}
	return errors.Join(errs...)
}

// deleteChild is for the deletes that no line of the reconciler names, so it leaves a record.
func (k *Kind) deleteChild(ctx context.Context, child *cache.Entry, version *string, reason, why string) error {
	deleted, err := k.delete(ctx, child, DeleteOptions{}, version)
	if api.IsServerDown(err) { // Only the response may have been lost.
		now, fetchErr := k.Fetch(ctx, child.Key())
		deleted = fetchErr != nil || !now.Is(child.Object) || now.Terminating()
	}
	if deleted {
		logr.FromContextOrDiscard(ctx).Info(reason+" a child, since "+why, "childKind", k.Resource.GVK.Kind, "child", object.Name(child.Key()))
		pass.Event(ctx, "Normal", reason, fmt.Sprintf("Deleted %s, since %s", k.Resource.Describe(child.Key()), why))
	}
	return err
}
