package apply

import (
	"context"
	"fmt"
	"slices"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/kind"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

// A replacement has these steps, and a later job goes on after any of them:
//
//  1. A dry run shows that the server would accept the new child.
//  2. If the old one has anything to carry over, or leaves dependents to be adopted, that is stored in a record.
//  3. The old one is deleted, which can take many passes.
//  4. The new one is created, with what the record has.
//  5. Those fields go back to their managers, and once any dependents are adopted, the record is discarded.

// replaces reports whether err is the refusal for which the job may replace its child.
func (j *job) replaces(err error) bool {
	return j.Replace != "" && j.child() && immutableField(err) != ""
}

// immutableField returns the field that the server refuses to change, or "".
func immutableField(err error) string {
	if !apierrors.IsInvalid(err) {
		return ""
	}
	causes := causesOf(err)
	if i := slices.IndexFunc(causes, func(c metav1.StatusCause) bool { return c.Field != "" && forbidsChange(c) }); i >= 0 {
		return causes[i].Field
	}
	return ""
}

// replace does steps 1 to 3. It returns what has the child's name afterwards.
func (j *job) replace(ctx context.Context, live *cache.Entry, refusal error) (*cache.Entry, error) {
	if err := j.pass.Owner.Confirm(ctx); err != nil {
		return nil, err
	}
	carried, _, err := j.vetReplacement(ctx, live, refusal)
	if err != nil {
		return nil, err
	}
	child := j.kind.Resource.Describe(j.key)
	if carried != nil && j.recorded != live.ResourceVersion() {
		if err := j.recordOf(j.pass, j.key).save(ctx, carried); err != nil {
			return nil, fmt.Errorf("will not replace %s without a record of what to carry over: %w", child, err)
		}
	}
	// The resourceVersion proves that the record lacks nothing.
	deleted, err := j.kind.DeleteEntry(ctx, live, kind.DeleteOptions{PropagationPolicy: j.Replace}, new(live.ResourceVersion()))
	if err != nil {
		return nil, err
	} else if field := immutableField(refusal); deleted {
		logr.FromContextOrDiscard(ctx).Info("Replacing a child, since an immutable field has changed", "childKind", j.kind.Resource.GVK.Kind, "child", object.Name(j.key), "field", field)
		pass.Event(ctx, "Normal", "Replacing", fmt.Sprintf("Deleted %s to create it again, since %s cannot be changed", child, field))
	}
	j.replaced, j.resumed, j.wrote = true, false, false // What follows is a creation.
	return j.kind.Source.Fetch(ctx, j.key)
}

// resumeReplacement does steps 4 and 5, if they are due. It returns live if it has not changed the child.
func (j *job) resumeReplacement(ctx context.Context, live *cache.Entry) (*cache.Entry, error) {
	replacing, err := j.pass.Owner.Replacing(ctx, j.kind.Resource.Known().Resource, live == nil)
	switch recorded := slices.Contains(replacing, j.key); {
	case err != nil:
		return nil, err
	case live != nil && live.Terminating() && (recorded || j.Replace != ""):
		return nil, errors.Waiting("Replacing", "waiting for the old %s to go", j.kind.Resource.Describe(j.key))
	case !recorded || j.resumed && live != nil:
		return live, nil
	}
	record := j.recordOf(j.pass, j.key)
	carried, err := record.load(ctx)
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot finish replacing %s: %w", j.kind.Resource.Describe(j.key), err)
	case carried == nil:
	case live == nil:
		live, err = j.createSuccessor(ctx, carried)
	case live.Object.GetUID() != carried.UID:
		live, err = j.handBack(ctx, live, carried)
	case live.ResourceVersion() == carried.ResourceVersion: // A delete that timed out may still arrive.
		j.recorded = carried.ResourceVersion
		return live, nil
	}
	if err != nil {
		return nil, err
	} else if j.resumed = carried.awaitsAdoption(live); j.resumed {
		j.kind.Source.Poll(ctx)
		return live, nil
	}
	return live, record.discard(ctx)
}

func (j *job) createSuccessor(ctx context.Context, carried *carryOver) (*cache.Entry, error) {
	j.narrow(nil)
	d, obstacles, err := j.successor(ctx, carried, nil)
	if err != nil {
		return nil, err
	}
	created, err := j.send(ctx, d.without(obstacles), nil)
	if err != nil {
		return nil, err
	}
	j.wrote = true
	d.logRemoved(ctx, obstacles, "the server refuses it in the child's replacement")
	if created, err = j.handBack(ctx, created, carried); err == nil {
		j.rememberResult(ctx, j.desired, created)
	}
	return created, err
}

// rehearseReplacement returns the new child as it would be sent.
func (j *job) rehearseReplacement(ctx context.Context, live *cache.Entry, refusal error) (*cache.Entry, error) {
	_, fields, err := j.vetReplacement(ctx, live, refusal)
	if err != nil {
		return nil, err
	}
	obj := j.kind.Resource.New()
	if err := object.FromFields(j.whole(fields, map[string]any{}), obj); err != nil {
		return nil, fmt.Errorf("decoding the replacement of %s: %w", j.kind.Resource.Describe(j.key), err)
	}
	j.before = nil
	return j.kind.Source.Unstored(obj), nil
}
