package kind

import (
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/apply"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

// ErrNotOwned matches Apply's refusal of someone else's object.
var ErrNotOwned = errors.New("belongs to someone else")

// Applied is the result of an apply.
type Applied struct {
	// Before is nil if the object was created.
	Before, After *cache.Entry
}

// Apply applies the fields that describe returns. typed says that they came
// from the kind's own Go type.
func (k *Kind) Apply(ctx context.Context, relation Relation, typed bool, describe func() (map[string]any, error)) (Applied, error) {
	p, err := k.inPass(ctx, "Apply")
	if err != nil {
		return Applied{}, err
	}
	succeeded := false
	defer func() { // Also when the reconciler recovers from a panic in here.
		if !succeeded {
			p.Note(func(a *pass.Asked) { a.ApplyFailed = true })
		}
	}()
	if err := k.ready(ctx); err != nil {
		return Applied{}, err
	}
	body, err := describe()
	if err != nil {
		return Applied{}, err
	}
	key, desired, err := k.desire(ctx, p, body, relation, typed)
	if err != nil {
		return Applied{}, err
	}
	p.Keep(k, key)
	result, err := k.converge(ctx, p, key, desired, relation)
	if succeeded = err == nil; succeeded && !relation.Unowned {
		p.Note(func(a *pass.Asked) { a.HasChildren = true })
	}
	return result, err
}

func (k *Kind) converge(ctx context.Context, p *pass.Pass, key object.Key, desired apply.Desired, relation Relation) (Applied, error) {
	live, err := k.Current(ctx, key, p.Interest(cache.Managed))
	for attempt := 1; err == nil; attempt++ {
		if err := k.mayApply(ctx, p, live, relation); err != nil {
			return Applied{}, err
		}
		if live != nil && k.settled(p.Controller, desired, live) {
			k.traceRead(ctx, "apply", object.Name(key), "unchanged")
			return Applied{live, live}, nil
		}
		result, sendErr := k.sendApply(ctx, key, desired, live)
		if sendErr == nil {
			k.rememberRewrite(p.Controller, desired, result)
			return Applied{live, result}, nil
		}
		if !apierrors.IsConflict(sendErr) && !namesake(sendErr) || attempt == maxAttempts {
			return Applied{}, sendErr
		}
		pause(ctx, attempt)
		live, err = k.Fetch(ctx, key)
	}
	return Applied{}, err
}

func (k *Kind) mayApply(ctx context.Context, p *pass.Pass, live *cache.Entry, relation Relation) error {
	if relation.Unowned || live != nil && object.ControllerUID(live.Object) == p.Owner.Object.GetUID() {
		return nil
	}
	// The garbage collector may have just deleted or orphaned this child.
	if err := p.ConfirmOwner(ctx); err != nil || live == nil {
		return err
	}
	why := "it has no controller"
	if ref := metav1.GetControllerOfNoCopy(live.Object); ref != nil {
		why = fmt.Sprintf("its controller is %s %s (UID %s)", ref.Kind, ref.Name, ref.UID)
	} else if relation.Adopt && !live.Terminating() {
		return nil
	}
	k.traceRead(ctx, "apply", object.Name(live.Key()), "refused")
	// Permanent, because the pass is subscribed to the object that is in the way.
	return errors.WithReason(errors.Permanent(fmt.Errorf("%s already exists and %w: %s; delete it or choose another name",
		k.Resource.Describe(live.Key()), ErrNotOwned, why)), "NotOwned")
}

// desire completes body with what makes the object a child.
func (k *Kind) desire(ctx context.Context, p *pass.Pass, body map[string]any, relation Relation, typed bool) (object.Key, apply.Desired, error) {
	var given struct {
		metav1.TypeMeta `json:",inline"`
		Metadata        metav1.ObjectMeta `json:"metadata"`
	}
	header := map[string]any{"apiVersion": body["apiVersion"], "kind": body["kind"], "metadata": body["metadata"]}
	if err := object.FromFields(header, &given); err != nil {
		return object.Key{}, apply.Desired{}, err
	}
	if want := k.Resource.GVK; given.Kind != "" && given.Kind != want.Kind || given.APIVersion != "" && given.APIVersion != want.GroupVersion().String() {
		return object.Key{}, apply.Desired{}, errors.Permanent(fmt.Errorf("cannot apply a %s %s through the Kind for %s %s", given.APIVersion, given.Kind, want.GroupVersion(), want.Kind))
	}
	if given.Metadata.Name == "" {
		return object.Key{}, apply.Desired{}, errors.Permanent(fmt.Errorf("cannot apply a %s with no name; for a generated name, use Create", k.Resource.GVK.Kind))
	}
	key, err := k.place(ctx, p, object.KeyOf(&given.Metadata), !relation.Unowned)
	if err != nil {
		return key, apply.Desired{}, err
	}
	if !relation.Unowned {
		var owners metav1.ObjectMeta
		if owners.OwnerReferences, err = k.withOwner(p, key, given.Metadata.OwnerReferences); err != nil {
			return key, apply.Desired{}, err
		}
		fields, err := object.Fields(&owners)
		if err != nil {
			return key, apply.Desired{}, err
		}
		maps.Copy(object.Section(body, "metadata"), fields)
	}
	apply.Tidy(body, k.Resource.GVK)
	desired := apply.Desired{Body: body, Values: body, BuiltIn: k.Resource.BuiltIn()}
	if !typed {
		desired.Values = nil
		if obj := k.Resource.New(); object.FromFields(body, obj) == nil {
			desired.Values, _ = apply.Named(obj)
		}
	}
	return key, desired, nil
}

func (k *Kind) sendApply(ctx context.Context, key object.Key, desired apply.Desired, live *cache.Entry) (*cache.Entry, error) {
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
	return k.send(ctx, write{verb: "apply", key: key, base: live, do: func(manager string) (object.Object, error) {
		return k.Resource.Patch(ctx, key, "", types.ApplyPatchType, body, manager)
	}})
}

// namesake recognises the server's answer to an apply with another object's UID.
func namesake(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && status.ErrStatus.Details != nil &&
		slices.ContainsFunc(status.ErrStatus.Details.Causes, func(c metav1.StatusCause) bool { return c.Field == "metadata.uid" })
}
