package kind

import (
	"context"
	"fmt"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
	"github.com/evenkeel-dev/evenkeel/internal/patch"
	"github.com/evenkeel-dev/evenkeel/internal/source"
)

// Edit returns the JSON form of an object's Go value as it is, and as it should be.
type Edit func(current *cache.Entry) (from, to map[string]any, err error)

// Update changes target, but not its status, by calling mutate on its newest version.
func (k Kind) Update(ctx context.Context, target object.Object, mutate func(object.Object) error) (*cache.Entry, error) {
	return k.edit(ctx, target, false, func(current *cache.Entry) (from, to map[string]any, err error) {
		pass.From(ctx).Saw(current)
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
		if k.Resource.Known().HasStatus && !reflect.DeepEqual(from["status"], to["status"]) {
			return nil, nil, fmt.Errorf("cannot update %s: the function changed its status, which the server would ignore; use UpdateStatus", k.Resource.Describe(current.Key()))
		}
		return from, to, nil
	})
}

// UpdateStatus is like Update, for the status alone.
func (k Kind) UpdateStatus(ctx context.Context, target object.Object, mutate func(object.Object) error) (*cache.Entry, error) {
	p := pass.From(ctx)
	if p != nil && p.Found.Is(target) {
		ctx = pass.NamingConditions(ctx, func() []string { return p.ForeignConditions })
	}
	var from, to map[string]any
	stored, err := k.EditStatus(ctx, target, func(current *cache.Entry) (_, _ map[string]any, err error) {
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
	if err == nil && p != nil && !api.IsDryRun(ctx) {
		err = p.Owner.StatusSaved(target, from, to)
	}
	return stored, err
}

// StatusFields returns the JSON form of obj with all but its status left out.
func StatusFields(obj object.Object) (map[string]any, error) {
	status, err := object.Fields(object.Status(obj))
	return map[string]any{"status": status}, err
}

// EditStatus sends the difference that edit returns, and nothing if there is none.
func (k Kind) EditStatus(ctx context.Context, target object.Object, edit Edit) (*cache.Entry, error) {
	return k.edit(ctx, target, true, edit)
}

func (k Kind) edit(ctx context.Context, target object.Object, status bool, edit Edit) (*cache.Entry, error) {
	required := patch.Required{}
	for attempt := 1; ; attempt++ { // Each refusal names the missing fields of one more level.
		result, err := k.patch(ctx, target, status, k.difference(status, edit, required))
		if err == nil || attempt == MaxAttempts || !k.omitsZeros() || !required.Learn(err) {
			return result, err
		}
	}
}

// omitsZeros reports whether a required field can be missing only because its value
// is zero. The server decodes a built-in kind into the same Go type as we do.
func (k Kind) omitsZeros() bool {
	_, schemaless := k.Resource.New().(runtime.Unstructured)
	return !schemaless && !k.Resource.BuiltIn()
}

func (k Kind) difference(status bool, edit Edit, required patch.Required) planner {
	return func(current *cache.Entry, stored []byte) (*patch.Patch, bool, error) {
		// A difference made from a partial object could erase what that lacks.
		if stored == nil && (current.Partial || len(required) > 0) {
			return nil, true, nil
		} else if current.Err != nil {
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
		p, loss := patch.Against(patch.Stored{Fields: fields, GoType: k.Resource.GoType(), Required: required}, from, to, current.ResourceVersion())
		if loss != nil && !status { // A status that is refused could never be saved again.
			return nil, false, fmt.Errorf("cannot update %s: %v; add that field to the Go type, remove and add items in separate calls, or use Patch",
				k.Resource.Describe(current.Key()), loss)
		}
		return &p, false, nil
	}
}

// SetStatusInPlace sends a change of status that was made from found, if it can do so
// with no resourceVersion, so that an edit of the spec does not fail it. Otherwise, or
// if the object is not as the patch expects, it returns nil and nil, and has changed nothing.
func (k Kind) SetStatusInPlace(ctx context.Context, found *cache.Entry, from, to map[string]any) (*cache.Entry, error) {
	// After any other change of status, ours has to be rebased.
	current := k.Source.Peek(found.Key())
	if !k.Resource.Known().HasStatus || !current.Is(found.Object) || current.Partial || k.Source.Store.IsUnconfirmed(found.Key()) ||
		current != found && !reflect.DeepEqual(object.Status(current.Object), object.Status(found.Object)) {
		return nil, nil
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
			return err != nil || e.Object.GetGeneration() != current.Object.GetGeneration() || !source.SameButForStatus(current, e) || !patch.OnlyOurs(from, to, result)
		},
	})
	if apierrors.IsInvalid(err) || is404(err) || apierrors.IsConflict(err) {
		_, err = k.Source.Fetch(ctx, found.Key())
		return nil, err
	}
	return stored, err
}
