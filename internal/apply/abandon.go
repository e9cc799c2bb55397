package apply

import (
	"context"
	"slices"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/children"
	"github.com/evenkeel-dev/evenkeel/internal/fieldset"
	"github.com/evenkeel-dev/evenkeel/internal/kind"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

// A replacement that keeps the old child's dependents leaves them without an owner, until the new child's
// controller adopts them. If the child ceased to be wanted just then, no one would ever delete them. So the
// new child is still created, and is deleted once it has adopted them.

// adoptionTime is how long a new child's controller is given to notice it.
const adoptionTime = time.Minute

// awaitsAdoption reports whether live is the new child, and may not have adopted the dependents yet. c may be nil.
func (c *carryOver) awaitsAdoption(live *cache.Entry) bool {
	return c != nil && c.Heir != nil && live.Object.GetUID() != c.UID && object.Unobserved(live.Object) &&
		time.Since(live.Object.GetCreationTimestamp().Time) < adoptionTime
}

// EndReplacements gives up the replacements of an owner that is going.
func EndReplacements(ctx context.Context, owner *children.Owner) error {
	return owner.EachKind(ctx, children.Replacements, func(k kind.Kind) error {
		replacing, err := owner.Replacing(ctx, k.Resource.Known().Resource, true)
		errs := []error{err}
		for _, key := range replacing {
			errs = append(errs, Of(k).abandonReplacement(ctx, owner.Pass, key))
		}
		return errors.Join(errs...)
	})
}

// abandonReplacement returns a Waiting until nothing is left of the replacement of a child that is no longer wanted.
func (a Applier) abandonReplacement(ctx context.Context, p *pass.Pass, child object.Key) error {
	record := a.recordOf(p, child)
	carried, err := record.load(ctx)
	if err == nil && carried != nil && carried.Heir != nil {
		err = a.newJob(p, child, Request{}).collectDependents(ctx, carried)
	}
	if err != nil {
		return err
	}
	return record.discard(ctx)
}

func (j *job) collectDependents(ctx context.Context, carried *carryOver) error {
	live, _, err := j.kind.Reader.AsLive().Get(ctx, j.key)
	if err == nil && live == nil {
		// With an owner reference, the garbage collector could delete it too soon.
		heir := fieldset.Without(carried.Heir, []fieldset.Path{fieldset.Fields("metadata", "ownerReferences"), fieldset.Fields("metadata", "labels", object.OwnerLabel)})
		if live, err = j.send(ctx, heir, nil); err != nil && !api.IsServerDown(err) && !outdated(err) && pass.Refusal(ctx) == nil {
			logr.FromContextOrDiscard(ctx).Error(err, "Leaving the dependents of a replaced child, since no new one can adopt them", "childKind", j.kind.Resource.GVK.Kind, "child", object.Name(j.key))
			return nil
		}
	}
	switch {
	case err != nil:
		return err
	case live.Terminating() || carried.awaitsAdoption(live):
		return errors.Waiting("Replacing", "waiting for a new %s to adopt the dependents of the old one, so that they go with it", j.kind.Resource.Describe(j.key))
	case j.pass.Orphaning || metav1.GetControllerOf(live.Object) != nil || !slices.ContainsFunc(live.Managers(), j.pass.IsOurs):
		return nil // It stays, or goes as any child does.
	}
	_, err = j.kind.DeleteEntry(ctx, live, kind.DeleteOptions{}, nil)
	return err
}
