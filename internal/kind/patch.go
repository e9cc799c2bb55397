package kind

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/notfound"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/patch"
)

// planner returns the patch for current, or none if there is nothing to do. stored is
// its JSON, if that has been fetched; without it, a planner can ask for it.
type planner func(current *cache.Entry, stored []byte) (p *patch.Patch, needStored bool, err error)

// Patch sends a user's patch.
func (k Kind) Patch(ctx context.Context, target object.Object, patchType types.PatchType, body []byte) (*cache.Entry, error) {
	return k.patch(ctx, target, false, func(current *cache.Entry, _ []byte) (*patch.Patch, bool, error) {
		p, err := patch.WithResourceVersion(patchType, body, current.ResourceVersion())
		if err != nil {
			err = fmt.Errorf("cannot patch %s: %w", k.Resource.Describe(current.Key()), err)
		}
		return &p, false, err
	})
}

// patch sends what plan returns, and plans again after a conflict. If the object is
// gone, or has been created again, the error is a NotFound.
//
// The API server ignores metadata.uid in a merge patch to /status. So each patch has
// as its precondition a resourceVersion whose UID was checked. That also shows that
// the result holds no change but ours.
func (k Kind) patch(ctx context.Context, target object.Object, status bool, plan planner) (*cache.Entry, error) {
	current, stored, err := k.locate(ctx, target)
	for attempt := 1; err == nil; attempt++ {
		p, needStored, planErr := plan(current, stored)
		if needStored {
			current, stored, err = k.refetch(ctx, current)
			continue
		}
		if planErr != nil || p == nil {
			return current, planErr
		}
		result, sendErr := k.sendPatch(ctx, current, status, p)
		if status && attempt == 1 && !api.IsDryRun(ctx) && k.subresourceChanged(ctx, current, result, sendErr) {
			continue
		}
		// A JSON patch made without the stored JSON may name a path that is not there.
		guessedWrong := stored == nil && p.Type == types.JSONPatchType && apierrors.IsInvalid(sendErr)
		retry := guessedWrong || apierrors.IsConflict(sendErr)
		if (!retry || attempt >= MaxAttempts) && !apierrors.IsNotFound(sendErr) {
			return result, sendErr
		}
		Pause(ctx, attempt)
		tried := current.ResourceVersion()
		switch current, stored, err = k.refetch(ctx, current); {
		case err != nil:
		case !retry: // The server's 404 for a subresource that it lacks names the object too.
			return nil, notfound.Check(sendErr, "", "")
		case !guessedWrong && current.ResourceVersion() == tried:
			return nil, sendErr // It was not our precondition that failed.
		}
	}
	return nil, err
}

func (k Kind) sendPatch(ctx context.Context, current *cache.Entry, status bool, p *patch.Patch) (*cache.Entry, error) {
	verb, subresource := "patch", ""
	if status {
		verb = "patch status of"
		if k.Resource.Known().HasStatus {
			subresource = "status"
		}
	}
	return k.send(ctx, write{
		verb: verb, key: current.Key(), base: current,
		do: func(manager string) (object.Object, error) {
			return k.Resource.Patch(ctx, current.Key(), subresource, p.Type, p.Body, manager)
		},
		// Removing the last finalizer deletes the object, and returns the resourceVersion that it had.
		removed: func(e *cache.Entry) bool {
			return e.Terminating() && e.ResourceVersion() == current.ResourceVersion() && len(e.Object.GetFinalizers()) == 0 && len(current.Object.GetFinalizers()) > 0
		},
	})
}

// subresourceChanged reports whether a status write had no effect because an update
// of the CRD has added or removed the status subresource.
func (k Kind) subresourceChanged(ctx context.Context, sent, result *cache.Entry, err error) bool {
	had := k.Resource.Known().HasStatus
	if lost := had && is404(err) || !had && err == nil && result.ResourceVersion() == sent.ResourceVersion(); !lost {
		return false
	}
	info, err := k.Resource.Discover(ctx)
	return err == nil && info.HasStatus != had
}

func is404(err error) bool { return apierrors.IsNotFound(err) || errors.Is(err, notfound.ErrStray) }

// locate returns the newest known version of target. A target with no UID
// means whichever object has its name now.
func (k Kind) locate(ctx context.Context, target object.Object) (current *cache.Entry, stored []byte, err error) {
	key, err := k.Source.Resolve(ctx, object.KeyOf(target))
	if err != nil {
		return nil, nil, err
	}
	if current = k.Source.Base(ctx, key, target); current != nil {
		return current, nil, nil
	}
	current, stored, err = k.Source.FetchJSON(ctx, key)
	if err == nil && (current == nil || target.GetUID() != "" && !current.Is(target)) {
		return nil, nil, k.notFound(key)
	}
	return current, stored, err
}

func (k Kind) refetch(ctx context.Context, known *cache.Entry) (*cache.Entry, []byte, error) {
	current, stored, err := k.Source.FetchJSON(ctx, known.Key())
	if err == nil && !current.Is(known.Object) {
		return nil, nil, k.notFound(known.Key())
	}
	return current, stored, err
}
