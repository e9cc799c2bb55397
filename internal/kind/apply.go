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
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/fieldset"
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
	var namespace *string // nil until it is known
	defer func() {        // Also when the reconciler recovers from a panic in here.
		if !succeeded && r.inCluster(p) {
			p.ApplyFailed(namespace)
		}
	}()
	body, err := describe()
	if err != nil {
		return Applied{}, err
	}
	if given, _, err := unstructured.NestedString(body, "metadata", "namespace"); err == nil && r.Resource.Known() != nil {
		namespace = new(r.childNamespace(p, given))
	}
	if relation.Unowned && relation.Adopt {
		return Applied{}, errors.Permanent(fmt.Errorf("cannot apply a %s as both Unowned and Adopt", r.Resource.GVK.Kind))
	}
	key, desired, err := r.desire(ctx, p, body, relation, source != nil)
	if err != nil {
		succeeded = r.absent(err) // A cluster without an optional kind must still be pruned.
		return Applied{}, err
	}
	if r.inCluster(p) {
		p.Keep(r.GroupKind(), key)
	}
	result, err := r.converge(ctx, p, key, desired, source, relation)
	if err != nil {
		return result, err
	}
	if !relation.Unowned {
		p.Note(func(a *pass.Notes) { a.HasChildren = true })
		if selector := r.Options.Labels; selector != nil && !selector.Matches(labels.Set(result.After.Object.GetLabels())) && result.After.OutOfScope {
			return Applied{}, r.hiddenChild(key)
		} else if result.After.Unwatched() {
			r.unwatched(ctx)
		}
	}
	p.Saw(result.After)
	result.After = r.AsRead(result.After)
	if succeeded = result.After.Err == nil; succeeded && !relation.Unowned {
		p.Want(r.GroupKind())
	}
	return result, result.After.Err
}

// AsRead returns an entry in the form in which reads show it.
func (k *Kind) AsRead(e *cache.Entry) *cache.Entry {
	if e.Partial || k.Options.Mode == OnDemand {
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
	return shorten(p.FieldManager+"/"+object.Name(p.Object.Key()), maxFieldManager)
}

func (r Reader) converge(ctx context.Context, p *pass.Pass, key object.Key, desired fieldset.Desired, source object.Object, relation Relation) (Applied, error) {
	manager := managerFor(p, relation)
	live, err := r.lookUp(ctx, key, r.interest(ctx, cache.Managed), !relation.Unowned)
	if live != nil && p.Object.Object.GetLabels()[object.OwnerLabel] != "" {
		keepSelectorMark(desired, live)
	}
	for attempt := 1; err == nil && attempt <= maxAttempts; attempt++ {
		if err := r.mayApply(ctx, p, key, live, relation); err != nil {
			return Applied{}, err
		}
		// An earlier manager that still writes must not use up every attempt.
		inherit := live != nil && inherits(p, live, relation) && attempt <= maxAttempts/2
		if inherit && !relation.Unowned {
			live, err = r.inheritAll(ctx, p, live)
			continue
		}
		before := live
		if live != nil {
			var settled bool
			if settled, live, err = r.settled(ctx, manager, desired, live); settled {
				r.traceRead(ctx, "apply", object.Name(key), "unchanged")
				return Applied{live, live}, nil
			} else if err != nil || live.ResourceVersion() != before.ResourceVersion() {
				continue
			}
		}
		if inherit {
			if live, err = r.inherit(ctx, live, r.succession(manager, p).takeShared); apierrors.IsNotFound(err) {
				live, err = nil, nil
			}
			if err != nil || live.ResourceVersion() != before.ResourceVersion() {
				continue
			}
		}
		result, sendErr := r.sendApply(ctx, key, manager, desired, live)
		if sendErr == nil {
			r.rememberResult(manager, desired, result)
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
	if live != nil {
		if ours, err := r.controls(ctx, p, live); err != nil {
			return err
		} else if ours {
			return r.beforeChild(ctx, p, key)
		}
	}
	// The garbage collector may have just deleted or orphaned this child.
	if err := p.ConfirmOwner(ctx); err != nil {
		return err
	}
	if live == nil {
		return r.beforeChild(ctx, p, key)
	}
	controller, err := r.otherController(ctx, p, live)
	if err != nil {
		return err
	} else if controller == "" && relation.Adopt && !live.Terminating() {
		return r.beforeChild(ctx, p, key)
	}
	why := cmp.Or(controller, "it has no controller, or has lost its mark as a child, so controller.Adopt could take it")
	if live.Unwatched() {
		r.unwatched(ctx)
	}
	r.traceRead(ctx, "apply", object.Name(key), "refused")
	// Permanent, because the pass follows the object that is in the way.
	return errors.WithReason(errors.Permanent(fmt.Errorf("%s already exists and %w: %s; delete it or choose another name",
		r.Resource.Describe(key), ErrNotOwned, why)), "NotOwned")
}

// otherController says who controls an object that is not p's child, or returns ""
// if no one does. A restore gives an owner a new UID, so its name decides.
func (r Reader) otherController(ctx context.Context, p *pass.Pass, live *cache.Entry) (string, error) {
	if ref := metav1.GetControllerOfNoCopy(live.Object); ref != nil {
		return fmt.Sprintf("its controller is %s %s (UID %s)", ref.Kind, ref.Name, ref.UID), nil
	}
	uid := object.ControllerUID(live.Object)
	if uid == "" || uid == p.Object.Object.GetUID() {
		return "", nil
	}
	if live.Partial && r.Options.Transform != nil { // It may have dropped the annotation.
		whole, err := r.Fetch(ctx, live.Key())
		if err != nil {
			return "", err
		}
		live = cmp.Or(whole, live)
	}
	if owner := live.Object.GetAnnotations()[object.OwnerAnnotation]; owner != object.OwnerName(p.Object.Object) {
		return fmt.Sprintf("its owner is %s (UID %s)", owner, uid), nil
	}
	return "", nil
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
			} else if err != nil || now.ResourceVersion() != live.ResourceVersion() {
				continue
			}
		}
		_, err = r.sendApply(ctx, key, manager, fieldset.Desired{Body: map[string]any{}}, live)
		if !apierrors.IsConflict(err) && !namesake(err) || attempt == maxAttempts {
			return err
		}
		pause(ctx, attempt)
	}
}

// desire completes body with what makes the object a child.
func (k *Kind) desire(ctx context.Context, p *pass.Pass, body map[string]any, relation Relation, typed bool) (object.Key, fieldset.Desired, error) {
	dropMarkFields(body)
	given, err := object.Header(body)
	if err != nil {
		return object.Key{}, fieldset.Desired{}, errors.Permanent(fmt.Errorf("cannot apply a %s: %w", k.Resource.GVK.Kind, err))
	}
	if want := k.Resource.GVK; given.Kind != "" && given.Kind != want.Kind || given.APIVersion != "" && given.APIVersion != want.GroupVersion().String() {
		return object.Key{}, fieldset.Desired{}, errors.Permanent(fmt.Errorf("cannot apply a %s %s through the Kind for %s %s", given.APIVersion, given.Kind, want.GroupVersion(), want.Kind))
	}
	if given.Name == "" {
		return object.Key{}, fieldset.Desired{}, errors.Permanent(fmt.Errorf("cannot apply a %s with no name; for a generated name, use Create", k.Resource.GVK.Kind))
	}
	key, err := Reader{Kind: k}.resolveReady(ctx, object.Key{Namespace: cmp.Or(given.Namespace, p.Object.Object.GetNamespace()), Name: given.Name})
	if err != nil {
		return key, fieldset.Desired{}, err
	}
	if !relation.Unowned {
		if err := k.needChildren(ctx, p, key.Namespace); err != nil {
			return key, fieldset.Desired{}, err
		}
		if err := k.makeChild(p, key, given, relation); err != nil {
			return key, fieldset.Desired{}, err
		}
		fields, err := object.Fields(&metav1.ObjectMeta{Labels: given.Labels, Annotations: given.Annotations, OwnerReferences: given.OwnerReferences})
		if err != nil {
			return key, fieldset.Desired{}, err
		}
		delete(object.Section(body, "metadata"), "ownerReferences")
		maps.Copy(object.Section(body, "metadata"), fields)
	}
	if err := fieldset.Tidy(body, k.Resource.GVK); err != nil {
		return key, fieldset.Desired{}, errors.Permanent(fmt.Errorf("cannot apply %s: %w", k.Resource.Describe(key), err))
	}
	desired := fieldset.Desired{Body: body, Values: body, BuiltIn: k.Resource.BuiltIn(), Schema: func() *fieldset.Schema { return k.schema(ctx) }}
	if _, schemaless := k.Resource.New().(runtime.Unstructured); !typed && !schemaless {
		desired.Values = nil
		if obj := k.Resource.New(); object.FromFields(body, obj) == nil {
			desired.Values, _ = fieldset.Named(obj)
		}
	}
	return key, desired, nil
}

func (k *Kind) sendApply(ctx context.Context, key object.Key, manager string, desired fieldset.Desired, live *cache.Entry) (*cache.Entry, error) {
	// No stored object has version 1, so with it the apply can only create.
	metadata := map[string]any{"name": key.Name, "resourceVersion": "1"}
	if key.Namespace != "" {
		metadata["namespace"] = key.Namespace
	}
	if live != nil {
		// The version proves that it is still ours. The UID keeps a deleted object from coming back.
		metadata["resourceVersion"], metadata["uid"] = live.ResourceVersion(), live.Object.GetUID()
	}
	named, _ := desired.Body["metadata"].(map[string]any)
	maps.Copy(metadata, named)
	fields := maps.Clone(desired.Body)
	fields["apiVersion"], fields["kind"] = k.Resource.GVK.ToAPIVersionAndKind()
	fields["metadata"] = metadata
	body, err := fieldset.Encode(fields)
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
