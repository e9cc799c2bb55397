package kind

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/idle"
	"github.com/evenkeel-dev/evenkeel/internal/notfound"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
	"github.com/evenkeel-dev/evenkeel/internal/patch"
)

// maxAttempts bounds the tries of one write against an object that keeps
// changing. After that the conflict goes to the caller.
const maxAttempts = 12

// Edit gives the typed fields of an object as they are, and as they should be.
type Edit func(current *cache.Entry) (from, to map[string]any, err error)

// Part is the part of an object that an Edit changes.
type Part int

// The parts.
const (
	Main Part = iota
	Status
	// Metadata is an edit that needs nothing else.
	Metadata
)

// planner returns the patch for current, or none if there is nothing to do.
// stored is its JSON, if that has been fetched; without it, a planner can ask for it.
type planner func(current *cache.Entry, stored []byte) (p *patch.Patch, needStored bool, err error)

// Update changes target, but not its status, by calling mutate on its newest version.
func (k *Kind) Update(ctx context.Context, target object.Object, mutate func(object.Object) error) (*cache.Entry, error) {
	return k.Edit(ctx, target, Main, func(current *cache.Entry) (from, to map[string]any, err error) {
		changed := current.Copy()
		if err := mutate(changed); err != nil {
			return nil, nil, err
		}
		if object.KeyOf(changed) != current.Key() || !current.Is(changed) {
			return nil, nil, fmt.Errorf("cannot update %s: the function changed its name, namespace or UID", k.Resource.Describe(current.Key()))
		}
		keepMarks(changed, current.Object)
		changed.SetResourceVersion(current.ResourceVersion())
		changed.SetManagedFields(current.Object.GetManagedFields())
		changed.GetObjectKind().SetGroupVersionKind(k.Resource.GVK)
		if from, err = object.Fields(current.Object); err != nil {
			return nil, nil, err
		}
		if to, err = object.Fields(changed); err != nil {
			return nil, nil, err
		}
		if k.Resource.Known().HasStatus {
			if !reflect.DeepEqual(from["status"], to["status"]) {
				return nil, nil, fmt.Errorf("cannot update %s: the function changed its status, which the server would ignore; use UpdateStatus", k.Resource.Describe(current.Key()))
			}
		}
		return from, to, nil
	})
}

// UpdateStatus is like Update, for the status alone.
func (k *Kind) UpdateStatus(ctx context.Context, target object.Object, mutate func(object.Object) error) (*cache.Entry, error) {
	var from, to map[string]any
	stored, err := k.Edit(ctx, target, Status, func(current *cache.Entry) (_, _ map[string]any, err error) {
		changed := current.Copy()
		if err := mutate(changed); err != nil {
			return nil, nil, err
		}
		if from, err = StatusFields(current.Object); err != nil {
			return nil, nil, err
		}
		to, err = StatusFields(changed)
		return from, to, err
	})
	if p := pass.From(ctx); err == nil && p != nil && p.StatusSaved != nil {
		err = p.StatusSaved(target, from, to)
	}
	return stored, err
}

// StatusFields returns the fields of obj with all but its status left out.
func StatusFields(obj object.Object) (map[string]any, error) {
	status, err := object.Fields(object.Status(obj))
	return map[string]any{"status": status}, err
}

// Edit sends the difference that edit names, and nothing if there is none.
func (k *Kind) Edit(ctx context.Context, target object.Object, part Part, edit Edit) (*cache.Entry, error) {
	required := patch.Required{}
	for attempt := 1; ; attempt++ { // Each refusal names the missing fields of one more level.
		result, err := k.patch(ctx, target, part == Status, k.difference(part, edit, required))
		if err == nil || attempt == maxAttempts || !k.omitsZeros() || !required.Learn(err) {
			return result, err
		}
	}
}

// omitsZeros reports whether a required field can be missing only because its value
// is zero. The server decodes a built-in kind into the same Go type as we do.
func (k *Kind) omitsZeros() bool {
	_, schemaless := k.Resource.New().(runtime.Unstructured)
	return !schemaless && !k.Resource.BuiltIn()
}

func (k *Kind) difference(part Part, edit Edit, required patch.Required) planner {
	return func(current *cache.Entry, stored []byte) (*patch.Patch, bool, error) {
		// A difference made from a reduced object could erase what that lacks.
		reduced := current.Partial && (part != Metadata || k.Options.Mode == OnDemand)
		if stored == nil && (reduced || len(required) > 0) {
			return nil, true, nil
		} else if current.Err != nil && part != Metadata {
			return nil, false, current.Err
		}
		from, to, err := edit(current)
		if err != nil || reflect.DeepEqual(from, to) {
			return nil, false, err
		}
		if stored == nil {
			p, ok := patch.Between(from, to, current.ResourceVersion())
			return &p, !ok, nil
		}
		var fields map[string]any
		if err := utiljson.Unmarshal(stored, &fields); err != nil {
			return nil, false, fmt.Errorf("decoding %s: %w", k.Resource.Describe(current.Key()), err)
		}
		p, loss := patch.Against(patch.Stored{Fields: fields, GoType: k.GoType(), Required: required}, from, to, current.ResourceVersion())
		if loss != nil && part != Status { // A status that is refused could never be saved again.
			return nil, false, fmt.Errorf("cannot update %s: %v; add that field to the Go type, remove and add items in separate calls, or use Patch",
				k.Resource.Describe(current.Key()), loss)
		}
		return &p, false, nil
	}
}

// SetStatusInPlace sends a change of status that was made from found, if it can do
// so with no resourceVersion. Otherwise, or if the object is not as the patch
// expects, it returns nil and nil, and has changed nothing.
func (k *Kind) SetStatusInPlace(ctx context.Context, found *cache.Entry, from, to map[string]any) (*cache.Entry, error) {
	// After any other change of status, ours has to be rebased.
	current := k.Store.Get(found.Key(), cache.Interest{})
	if !k.Resource.Known().HasStatus || k.Options.reduces() || !current.Is(found.Object) || current.Err != nil || k.Store.IsUnconfirmed(found.Key()) ||
		current != found && !reflect.DeepEqual(object.Status(current.Object), object.Status(found.Object)) {
		return nil, nil //nolint:nilerr // Edit reports a broken object.
	}
	p, ok := patch.InPlace(from, to, found.Object.GetUID())
	if !ok {
		return nil, nil
	}
	stored, err := k.send(ctx, write{
		verb: "patch status of", key: found.Key(), base: current,
		do: func(manager string) (object.Object, error) {
			return k.Resource.Patch(ctx, found.Key(), "status", p.Type, p.Body, manager)
		},
		mixed: func(e *cache.Entry) bool {
			result, err := StatusFields(e.Object)
			return err != nil || e.Object.GetGeneration() != current.Object.GetGeneration() || e.Shard != current.Shard ||
				!object.SameButForStatus(current.Object, e.Object) || !patch.OnlyOurs(from, to, result)
		},
	})
	if apierrors.IsInvalid(err) || missed(err) || apierrors.IsConflict(err) {
		_, err = k.Fetch(ctx, found.Key())
		return nil, err
	}
	return stored, err
}

// Patch sends a user's patch.
func (k *Kind) Patch(ctx context.Context, target object.Object, patchType types.PatchType, body []byte) (*cache.Entry, error) {
	return k.patch(ctx, target, false, func(current *cache.Entry, _ []byte) (*patch.Patch, bool, error) {
		p, err := patch.Guard(patchType, body, current.ResourceVersion())
		if err != nil {
			err = fmt.Errorf("cannot patch %s: %w", k.Resource.Describe(current.Key()), err)
		}
		return &p, false, err
	})
}

// patch guards every request with a resourceVersion whose UID it has checked.
// A UID in the body would not do: the status subresource ignores it. The guard
// also shows that the result holds no change but ours.
//
// If the object is gone or has a namesake, the error is a NotFound.
func (k *Kind) patch(ctx context.Context, target object.Object, status bool, plan planner) (*cache.Entry, error) {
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
		if status && attempt == 1 && k.statusMoved(ctx, current, result, sendErr) {
			continue
		}
		// A JSON patch made without the stored JSON may name a path that is not there.
		guessedWrong := stored == nil && p.Type == types.JSONPatchType && apierrors.IsInvalid(sendErr)
		retry := guessedWrong || apierrors.IsConflict(sendErr)
		if (!retry || attempt >= maxAttempts) && !apierrors.IsNotFound(sendErr) {
			return result, sendErr
		}
		pause(ctx, attempt)
		tried := current.ResourceVersion()
		switch current, stored, err = k.refetch(ctx, current); {
		case err != nil:
		case !retry: // The server's 404 for a subresource that it lacks names the object too.
			return nil, notfound.Check(sendErr, "", "")
		case !guessedWrong && current.ResourceVersion() == tried:
			return nil, sendErr // It was not our guard that failed.
		}
	}
	return nil, err
}

func (k *Kind) sendPatch(ctx context.Context, current *cache.Entry, status bool, p *patch.Patch) (*cache.Entry, error) {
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
		// Removing the last finalizer deletes the object, and returns the version that it had.
		removed: func(e *cache.Entry) bool {
			return e.Terminating() && e.ResourceVersion() == current.ResourceVersion() && len(e.Object.GetFinalizers()) == 0 && len(current.Object.GetFinalizers()) > 0
		},
	})
}

// statusMoved reports whether a status write missed because a CRD update has
// added or removed the status subresource.
func (k *Kind) statusMoved(ctx context.Context, sent, result *cache.Entry, err error) bool {
	had := k.Resource.Known().HasStatus
	if lost := had && missed(err) || !had && err == nil && result.ResourceVersion() == sent.ResourceVersion(); !lost {
		return false
	}
	info, err := k.Resource.Discover(ctx)
	return err == nil && info.HasStatus != had
}

// missed reports whether err is a 404, which can be for a subresource that is gone.
func missed(err error) bool { return apierrors.IsNotFound(err) || errors.Is(err, notfound.ErrStray) }

// locate returns the newest known version of target. A target with no UID
// means whichever object has its name now.
func (k *Kind) locate(ctx context.Context, target object.Object) (current *cache.Entry, stored []byte, err error) {
	key, err := k.resolve(ctx, object.KeyOf(target))
	if err != nil {
		return nil, nil, err
	}
	if k.Health.IsSynced() && !k.Store.IsUnconfirmed(key) {
		if current = k.Store.Get(key, cache.Interest{}); current.Is(target) && !current.OlderThan(target) && !k.mayLag(ctx, current) {
			return cmp.Or(k.Store.FullObject(current), current), nil, nil
		}
	}
	current, stored, err = k.fetch(ctx, key)
	if err == nil && (current == nil || target.GetUID() != "" && !current.Is(target)) {
		return nil, nil, k.notFound(key)
	}
	return current, stored, err
}

func (k *Kind) refetch(ctx context.Context, known *cache.Entry) (*cache.Entry, []byte, error) {
	current, stored, err := k.fetch(ctx, known.Key())
	if err == nil && !current.Is(known.Object) {
		return nil, nil, k.notFound(known.Key())
	}
	return current, stored, err
}

// pause breaks the lockstep of writers that keep beating each other.
func pause(ctx context.Context, attempt int) {
	if attempt >= 3 {
		idle.Sleep(ctx, rand.N(time.Duration(attempt)*5*time.Millisecond))
	}
}
