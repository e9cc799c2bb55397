package apply

import (
	"context"
	"slices"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/errors"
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
	heir := carried.Heir // Unless its owner is going, it is an ordinary child, which a later pass prunes.
	if j.pass.Finalizing {
		// With an owner reference, the garbage collector could delete it too soon. Its manager marks it instead.
		heir = fieldset.Without(heir, []fieldset.Path{fieldset.Fields("metadata", "ownerReferences"), fieldset.Fields("metadata", "labels", object.OwnerLabel)})
		j.manager = "evenkeel-heir-" + string(carried.UID)
	}
	live, _, err := j.kind.Reader.AsLive().Get(ctx, j.key)
	if err == nil && live == nil {
		if live, err = j.send(ctx, heir, nil); apierrors.IsInvalid(err) || apierrors.IsNotFound(err) || apierrors.HasStatusCause(err, "NamespaceTerminating") {
			logr.FromContextOrDiscard(ctx).Error(err, "Leaving the dependents of a replaced child, since no new one can adopt them", "childKind", j.kind.Resource.GVK.Kind, "child", object.Name(j.key))
			return nil
		}
	}
	switch {
	case err != nil:
		return err
	case j.pass.Orphaning && !live.Terminating():
		return j.release(ctx, live)
	case live.Terminating() || carried.awaitsAdoption(live):
		return errors.Waiting("Replacing", "waiting for a new %s to adopt the dependents of the old one, so that they go with it", j.kind.Resource.Describe(j.key))
	case j.pass.Finalizing && live.AppliedByAny([]string{j.manager}):
		_, err = j.kind.DeleteEntry(ctx, live, kind.DeleteOptions{}, nil)
	}
	return err
}

// release takes the owner's reference off a new child, which may have come too late for the garbage collector to orphan it.
func (j *job) release(ctx context.Context, child *cache.Entry) error {
	_, err := j.kind.EditMetadata(ctx, child.Object, func(current *cache.Entry) (change kind.Metadata, _ error) {
		all := current.Object.GetOwnerReferences()
		if rest := slices.DeleteFunc(slices.Clone(all), func(ref metav1.OwnerReference) bool { return ref.UID == j.pass.Found.Object.GetUID() }); len(rest) < len(all) {
			change.OwnerReferences = rest
		}
		return change, nil
	})
	return err
}
