package kind

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

// Relation says how an object that a pass writes stands to the pass's object.
type Relation struct {
	// Unowned leaves the object's owners as they are.
	Unowned bool
	// Adopt takes an object that has no controller.
	Adopt bool
}

// Create stores a copy of obj, as a child if there is a pass.
func (k *Kind) Create(ctx context.Context, obj object.Object, relation Relation) (*cache.Entry, error) {
	obj = object.Copy(obj)
	p := pass.From(ctx)
	child := p != nil && !relation.Unowned
	key, err := k.place(ctx, p, object.KeyOf(obj), child)
	if err != nil {
		return nil, err
	}
	obj.SetNamespace(key.Namespace)
	obj.GetObjectKind().SetGroupVersionKind(k.Resource.GVK)
	if child {
		refs, err := k.withOwner(p, key, obj.GetOwnerReferences())
		if err != nil {
			return nil, err
		}
		if err := p.ConfirmOwner(ctx); err != nil {
			return nil, err
		}
		obj.SetOwnerReferences(refs)
		p.Note(func(a *pass.Asked) { a.HasChildren = true })
	}
	// The name is made here, so that a create with an unknown outcome can be looked up.
	generate := key.Name == "" && obj.GetGenerateName() != ""
	for attempt := 1; ; attempt++ {
		if generate {
			key.Name = generatedName(obj.GetGenerateName())
			obj.SetName(key.Name)
		}
		created, err := k.send(ctx, write{verb: "create", key: key, do: func(manager string) (object.Object, error) {
			return k.Resource.Create(ctx, obj, manager)
		}})
		if !generate || !apierrors.IsAlreadyExists(err) || attempt == maxAttempts {
			return created, err
		}
	}
}

// generatedName follows the server's rule, which keeps the name within a DNS label.
func generatedName(prefix string) string {
	const suffix, limit = 5, 63
	return prefix[:min(len(prefix), limit-suffix)] + rand.String(suffix)
}

// place returns the key of an object that p, which may be nil, is about to write.
func (k *Kind) place(ctx context.Context, p *pass.Pass, key object.Key, child bool) (object.Key, error) {
	if p != nil && key.Namespace == "" {
		key.Namespace = p.Owner.Object.GetNamespace()
	}
	key, err := k.resolve(ctx, key)
	if err != nil || !child {
		return key, err
	}
	if home := p.Owner.Object.GetNamespace(); home != "" && key.Namespace != home {
		return key, errors.Permanent(fmt.Errorf("%s cannot be a child of an object in namespace %s: an owner reference works only within one namespace; write it with controller.Unowned and delete it in a finalizer",
			k.Resource.Describe(key), home))
	}
	return key, nil
}

// withOwner returns refs with the pass's object as the controller.
func (k *Kind) withOwner(p *pass.Pass, key object.Key, refs []metav1.OwnerReference) ([]metav1.OwnerReference, error) {
	owner := p.Owner.Object
	refs = slices.DeleteFunc(slices.Clone(refs), func(ref metav1.OwnerReference) bool { return ref.UID == owner.GetUID() })
	for _, ref := range refs {
		if ref.Controller != nil && *ref.Controller {
			return nil, errors.Permanent(fmt.Errorf("%s names %s %s as its controller, so it cannot be a child; write it with controller.Unowned",
				k.Resource.Describe(key), ref.Kind, ref.Name))
		}
	}
	return append(refs, *metav1.NewControllerRef(owner, owner.GetObjectKind().GroupVersionKind())), nil
}
