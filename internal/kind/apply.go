package kind

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/apply"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

// ErrNotOwned matches Apply's refusal of someone else's object.
var ErrNotOwned = errors.New("is not this object's child")

// Applied is the result of an apply.
type Applied struct {
	// Before is nil if the object was created.
	Before, After *cache.Entry
}

// Apply applies the fields that describe returns. source is the value of the
// kind's own Go type that they come from, or nil.
func (r Reader) Apply(ctx context.Context, relation Relation, source object.Object, describe func() (map[string]any, error)) (Applied, error) {
	p, err := r.inPass(ctx, "Apply")
	if err != nil {
		return Applied{}, err
	}
	succeeded := false
	defer func() { // Also when the reconciler recovers from a panic in here.
		if !succeeded {
			p.Note(func(a *pass.Asked) { a.ApplyFailed = true })
		}
	}()
	body, err := describe()
	if err != nil {
		return Applied{}, err
	}
	if relation.Unowned && relation.Adopt {
		return Applied{}, errors.Permanent(fmt.Errorf("cannot apply a %s as both Unowned and Adopt", r.Resource.GVK.Kind))
	}
	key, desired, err := r.desire(ctx, p, body, relation, source != nil)
	if err != nil {
		succeeded = r.absent(err) // A cluster without an optional kind must still be pruned.
		return Applied{}, err
	}
	p.Keep(r.Kind, key)
	result, err := r.converge(ctx, p, key, desired, source, relation)
	if err != nil {
		return result, err
	}
	if !relation.Unowned {
		p.Note(func(a *pass.Asked) { a.HasChildren = true })
		if selector := r.Options.Labels; selector != nil && !selector.Matches(labels.Set(result.After.Object.GetLabels())) && result.After.Outside {
			return Applied{}, r.hiddenChild(key)
		} else if result.After.Unwatched() {
			r.unwatched(ctx)
		}
	}
	result.After = r.AsRead(result.After)
	succeeded = result.After.Broken == nil
	return result, result.After.Broken
}

// AsRead returns an entry in the form in which reads show it.
func (k *Kind) AsRead(e *cache.Entry) *cache.Entry {
	if e.Reduced || k.Options.Mode == OnDemand {
		return e
	}
	return k.cached(e)
}

// managerFor gives each object its own share of one that it does not own, so
// that two of them can write to it without removing each other's fields.
func managerFor(p *pass.Pass, relation Relation) string {
	if !relation.Unowned {
		return p.FieldManager
	}
	return shorten(p.FieldManager+"/"+object.Name(p.Owner.Key()), maxFieldManager)
}

func (r Reader) converge(ctx context.Context, p *pass.Pass, key object.Key, desired apply.Desired, source object.Object, relation Relation) (Applied, error) {
	manager := managerFor(p, relation)
	live, err := r.lookUp(ctx, key, r.interest(ctx, cache.Managed), !relation.Unowned)
	for attempt := 1; err == nil && attempt <= maxAttempts; attempt++ {
		if err := r.mayApply(ctx, p, key, live, relation); err != nil {
			return Applied{}, err
		}
		// An earlier manager that still writes must not use up every attempt.
		inherits := live != nil && live.WrittenBy(manager, p.Inherit) && attempt <= maxAttempts/2
		if inherits && !relation.Unowned {
			live, err = r.inheritAll(ctx, p, live)
			continue
		}
		before := live
		if live != nil {
			var settled bool
			if settled, live, err = r.settled(ctx, manager, desired, live); settled {
				r.traceRead(ctx, "apply", object.Name(key), "unchanged")
				return Applied{live, live}, nil
			} else if err != nil || live.Version() != before.Version() {
				continue
			}
		}
		if inherits {
			if live, err = r.inherit(ctx, live, r.succession(manager, p).takeShared); apierrors.IsNotFound(err) {
				live, err = nil, nil
			}
			if err != nil || live.Version() != before.Version() {
				continue
			}
		}
		result, sendErr := r.sendApply(ctx, key, manager, desired, live)
		if sendErr == nil {
			if !r.storedAsWished(p, relation, source, result) {
				r.rememberResult(manager, desired, result)
			}
			return Applied{before, result}, nil
		}
		if !apierrors.IsConflict(sendErr) && !namesake(sendErr) {
			return Applied{}, explainInvalid(sendErr, live, manager)
		}
		pause(ctx, attempt)
		live, err = r.Fetch(ctx, key)
	}
	if err == nil {
		err = apierrors.NewConflict(r.Resource.Known().Resource, key.Name, errors.New("it changed again at every try to apply it"))
	}
	return Applied{}, err
}

// explainInvalid points at the other writers: the server judges our fields together
// with theirs, so its complaint can be about a list item that we never named.
func explainInvalid(err error, live *cache.Entry, manager string) error {
	if live == nil || !apierrors.IsInvalid(err) {
		return err
	}
	if others := slices.DeleteFunc(live.Managers(), func(m string) bool { return m == manager }); len(others) > 0 {
		return fmt.Errorf("%w; if the cause is no field of ours, undo the edit by %s", err, strings.Join(others, " or "))
	}
	return err
}

func (r Reader) mayApply(ctx context.Context, p *pass.Pass, key object.Key, live *cache.Entry, relation Relation) error {
	if relation.Unowned {
		return nil
	}
	if live != nil && object.Controls(p.Owner.Object, live.Object) {
		return r.beforeChild(ctx, p, key)
	}
	// The garbage collector may have just deleted or orphaned this child.
	if err := p.ConfirmOwner(ctx); err != nil {
		return err
	}
	if live == nil || relation.Adopt && object.ControllerUID(live.Object) == "" && !live.Terminating() {
		return r.beforeChild(ctx, p, key)
	}
	why := "it has no controller, so controller.Adopt could take it"
	if ref := metav1.GetControllerOfNoCopy(live.Object); ref != nil {
		why = fmt.Sprintf("its controller is %s %s (UID %s)", ref.Kind, ref.Name, ref.UID)
	} else if uid := object.ControllerUID(live.Object); uid != "" {
		why = fmt.Sprintf("its owner is %s (UID %s)", live.Object.GetAnnotations()[object.OwnerAnnotation], uid)
	}
	if live.Unwatched() {
		r.unwatched(ctx)
	}
	r.traceRead(ctx, "apply", object.Name(key), "refused")
	// Permanent, because the pass follows the object that is in the way.
	return errors.WithReason(errors.Permanent(fmt.Errorf("%s already exists and %w: %s; delete it or choose another name",
		r.Resource.Describe(key), ErrNotOwned, why)), "NotOwned")
}

// Withdraw gives up the fields that the pass's object has applied, unowned, to target.
func (r Reader) Withdraw(ctx context.Context, key object.Key) error {
	p, err := r.inPass(ctx, "Withdraw")
	if err != nil {
		return err
	}
	if key, err = r.place(ctx, p, key); err != nil {
		return err
	}
	manager := managerFor(p, Relation{Unowned: true})
	for attempt := 1; ; attempt++ {
		live, err := r.Fetch(ctx, key) // A finalizer may let go next, so the cache will not do.
		if err != nil || live == nil {
			return err
		}
		if _, applied := live.Applied(manager); !applied {
			return nil
		}
		if live.WrittenBy(manager, p.Inherit) && attempt <= maxAttempts/2 {
			now, err := r.inherit(ctx, live, r.succession(manager, p).takeShared)
			if err != nil && !apierrors.IsNotFound(err) {
				return err
			} else if err != nil || now.Version() != live.Version() {
				continue
			}
		}
		_, err = r.sendApply(ctx, key, manager, apply.Desired{Body: map[string]any{}}, live)
		if !apierrors.IsConflict(err) && !namesake(err) || attempt == maxAttempts {
			return err
		}
		pause(ctx, attempt)
	}
}

// desire completes body with what makes the object a child.
func (k *Kind) desire(ctx context.Context, p *pass.Pass, body map[string]any, relation Relation, typed bool) (object.Key, apply.Desired, error) {
	given, err := object.Header(body)
	if err != nil {
		return object.Key{}, apply.Desired{}, errors.Permanent(fmt.Errorf("cannot apply a %s: %w", k.Resource.GVK.Kind, err))
	}
	if want := k.Resource.GVK; given.Kind != "" && given.Kind != want.Kind || given.APIVersion != "" && given.APIVersion != want.GroupVersion().String() {
		return object.Key{}, apply.Desired{}, errors.Permanent(fmt.Errorf("cannot apply a %s %s through the Kind for %s %s", given.APIVersion, given.Kind, want.GroupVersion(), want.Kind))
	}
	if given.Name == "" {
		return object.Key{}, apply.Desired{}, errors.Permanent(fmt.Errorf("cannot apply a %s with no name; for a generated name, use Create", k.Resource.GVK.Kind))
	}
	key, err := Reader{Kind: k}.resolveReady(ctx, object.Key{Namespace: cmp.Or(given.Namespace, p.Owner.Object.GetNamespace()), Name: given.Name})
	if err != nil {
		return key, apply.Desired{}, err
	}
	if !relation.Unowned {
		if err := k.needChildren(ctx, p, key.Namespace); err != nil {
			return key, apply.Desired{}, err
		}
		if err := k.makeChild(p, key, given); err != nil {
			return key, apply.Desired{}, err
		}
		fields, err := object.Fields(&metav1.ObjectMeta{Labels: given.Labels, Annotations: given.Annotations, OwnerReferences: given.OwnerReferences})
		if err != nil {
			return key, apply.Desired{}, err
		}
		maps.Copy(object.Section(body, "metadata"), fields)
	}
	apply.Tidy(body, k.Resource.GVK)
	desired := apply.Desired{Body: body, Values: body, BuiltIn: k.Resource.BuiltIn(), Schema: func() *apply.Schema { return k.schema(ctx) }}
	if _, schemaless := k.Resource.New().(runtime.Unstructured); !typed && !schemaless {
		desired.Values = nil
		if obj := k.Resource.New(); object.FromFields(body, obj) == nil {
			desired.Values, _ = apply.Named(obj)
		}
	}
	return key, desired, nil
}

func (k *Kind) sendApply(ctx context.Context, key object.Key, manager string, desired apply.Desired, live *cache.Entry) (*cache.Entry, error) {
	// No stored object has version 1, so with it the apply can only create.
	metadata := map[string]any{"name": key.Name, "resourceVersion": "1"}
	if key.Namespace != "" {
		metadata["namespace"] = key.Namespace
	}
	if live != nil {
		// The version proves that it is still ours. The UID keeps a deleted object from coming back.
		metadata["resourceVersion"], metadata["uid"] = live.Version(), live.Object.GetUID()
	}
	named, _ := desired.Body["metadata"].(map[string]any)
	maps.Copy(metadata, named)
	fields := maps.Clone(desired.Body)
	fields["apiVersion"], fields["kind"] = k.Resource.GVK.ToAPIVersionAndKind()
	fields["metadata"] = metadata
	body, err := apply.Encode(fields)
	if err != nil {
		return nil, fmt.Errorf("encoding %s: %w", k.Resource.Describe(key), err)
	}
	return k.send(ctx, write{verb: "apply", key: key, base: live, do: func(string) (object.Object, error) {
		return k.Resource.Patch(ctx, key, "", types.ApplyPatchType, body, manager)
	}})
}

// namesake recognises the server's answer to an apply with another object's UID.
func namesake(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && status.ErrStatus.Details != nil &&
		slices.ContainsFunc(status.ErrStatus.Details.Causes, func(c metav1.StatusCause) bool { return c.Field == "metadata.uid" })
}
