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
		p.MarkForPruning(pruner{c.kind.Plain()}, c.kind.Reader.Predicate)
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
	plain := pruner{c.kind.Plain()}
	unwanted, err := plain.Unwanted(ctx, p)
	if err != nil {
		return err
	}
	// The rest of the pass may yet look for one that an earlier manager created.
	return plain.deleteAll(ctx, p, slices.DeleteFunc(unwanted, func(child *cache.Entry) bool {
		if onlyCreated(p, child) {
			p.Defer(child.Object)
		}
		return p.Deferred(child.Object)
	}))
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

// find returns the children of p's object, and subscribes p to them with the predicate of each handle that has asked.
func (c pruner) find(ctx context.Context, p *pass.Pass) ([]*cache.Entry, error) {
	filtered := Children(c)
	for i, predicate := range p.PruningPredicates(c) {
		if i > 0 { // The read subscribes with the last one.
			filtered.kind.Reader.SubscribeToChildren(ctx, p.Found.Object.GetUID(), cache.Pruned)
		}
		filtered.kind.Reader.Predicate = predicate
	}
	return filtered.find(ctx, p, cache.Pruned)
}

// classify returns the children that the controller has applied or inherited and p has not
// kept. Apart from those, it returns the ones that were only created and that p has looked for.
func (c pruner) classify(ctx context.Context, p *pass.Pass) (unwanted, createdOnce []*cache.Entry, _ error) {
	found, err := c.find(ctx, p)
	if c.kind.Source.Absent(err) {
		return nil, nil, nil
	}
	var replacing []object.Key
	if len(found) > 0 && err == nil {
		replacing, err = p.Owner.Replacing(ctx, c.kind.Resource.Known().Resource, false)
	}
	for _, child := range found {
		switch _, applied := child.Applied(p.FieldManager); {
		case slices.Contains(replacing, child.Key()): // It may have dependents to adopt first.
		case !applied && !child.MadeBy(p.FieldManager, p.Inherit), child.Terminating(), p.Keeps(c.kind.Source.GroupKind(), child.Object):
		case onlyCreated(p, child) && c.isSetAside(p, child):
		case onlyCreated(p, child) && p.HasRead(child.Object):
			createdOnce = append(createdOnce, child)
		default:
			unwanted = append(unwanted, child)
		}
	}
	return unwanted, createdOnce, err
}

func (c pruner) Unwanted(ctx context.Context, p *pass.Pass) ([]*cache.Entry, error) {
	unwanted, _, err := c.classify(ctx, p)
	return unwanted, err
}

func (c pruner) Prune(ctx context.Context, p *pass.Pass) error {
	return c.finish(ctx, p, func(*cache.Entry) bool { return true })
}

func (c pruner) Conclude(ctx context.Context, p *pass.Pass, waiting bool) error {
	if len(p.Inherit) == 0 {
		return nil
	}
	return c.finish(ctx, p, func(child *cache.Entry) bool { return waiting && p.Deferred(child.Object) })
}

// finish sets aside the children that are created once, and deletes the unwanted ones that are due.
func (c pruner) finish(ctx context.Context, p *pass.Pass, due func(*cache.Entry) bool) error {
	unwanted, createdOnce, err := c.classify(ctx, p)
	for i := 0; i < len(createdOnce) && err == nil; i++ {
		err = c.setAside(ctx, p, createdOnce[i])
	}
	if err != nil {
		return err
	}
	return c.deleteAll(ctx, p, slices.DeleteFunc(unwanted, func(child *cache.Entry) bool { return !due(child) }))
}

// Due returns those of the unwanted objects that p may prune, given what has failed in it.
func (c Children) Due(ctx context.Context, p *pass.Pass, unwanted []*cache.Entry) (due []*cache.Entry, _ error) {
	if cause := p.Incomplete(); cause != nil && len(unwanted) > 0 {
		// The cause is not wrapped: its class, and a NotFound in it, are not this error's.
		return nil, errors.WithReason(fmt.Errorf("will not prune %s, since a read in this pass was incomplete: %s",
			c.kind.Resource.Describe(unwanted[0].Key()), cause.Error()), "IncompleteRead")
	}
	var heldBack []string
	for _, child := range unwanted {
		if p.ApplyFailedIn(child.Key().Namespace) {
			heldBack = append(heldBack, object.Name(child.Key()))
		} else {
			due = append(due, child)
		}
	}
	if len(heldBack) > 0 {
		c.kind.Source.Poll(ctx) // The reconciler may have ignored the failure, so that no retry follows.
		logr.FromContextOrDiscard(ctx).Info("Not pruning in a namespace where an Apply failed in this pass; mend that Apply, leave it out, or Delete the child",
			"childKind", c.kind.Resource.GVK.Kind, "child", heldBack[0], "children", len(heldBack))
	}
	return due, nil
}

func (c pruner) deleteAll(ctx context.Context, p *pass.Pass, unwanted []*cache.Entry) error {
	due, err := Children(c).Due(ctx, p, unwanted)
	if err != nil {
		return err
	}
	var errs []error
	for _, child := range due {
		// The resourceVersion proves that it is still ours.
		if err := Children(c).delete(ctx, child, new(child.ResourceVersion()), "Pruned", "the controller no longer applies it"); apierrors.IsConflict(err) {
			// The change starts another pass, even if it is one that pruning otherwise ignores.
			c.kind.Source.Store.Subscribe(child.Key(), child, p.Interest(cache.Managed))
			c.kind.Source.Poll(ctx) // Without ordered resourceVersions, Subscribe cannot tell that it has come already.
		} else {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// delete is for the deletes that no line of the reconciler names, so it logs and sends an Event.
func (c Children) delete(ctx context.Context, child *cache.Entry, resourceVersion *string, reason, why string) error {
	deleted, err := c.kind.DeleteEntry(ctx, child, kind.DeleteOptions{}, resourceVersion)
	if api.MayBeStored(err) { // Only the response may have been lost.
		now, fetchErr := c.kind.Source.Fetch(ctx, child.Key())
		deleted = fetchErr != nil || !now.Is(child.Object) || now.Terminating()
	}
	if deleted {
		logr.FromContextOrDiscard(ctx).Info(reason+" a child, since "+why, "childKind", c.kind.Resource.GVK.Kind, "child", object.Name(child.Key()))
		pass.Event(ctx, "Normal", reason, fmt.Sprintf("Deleted %s, since %s", c.kind.Resource.Describe(child.Key()), why))
	}
	return err
}
