package kind

import (
	"context"
	"fmt"

	"github.com/evenkeel-dev/evenkeel/errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

// Create stores a copy of obj, as a child if there is a pass.
func (k *Kind) Create(ctx context.Context, obj object.Object, relation Relation) (*cache.Entry, error) {
	if relation.Adopt {
		return nil, errors.Permanent(fmt.Errorf("cannot create a %s with Adopt, since Create takes no existing object; use Apply, or leave Adopt out", k.Resource.GVK.Kind))
	}
	obj = object.Copy(obj)
	dropMarks(obj)
	p := pass.From(ctx)
	child := p != nil && !relation.Unowned
	key, err := k.place(ctx, p, object.KeyOf(obj))
	if err != nil {
		return nil, err
	}
	obj.SetNamespace(key.Namespace)
	obj.GetObjectKind().SetGroupVersionKind(k.Resource.GVK)
	if child {
		if err := k.prepareChild(ctx, p, key, obj, relation); err != nil {
			return nil, err
		}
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

func (k *Kind) prepareChild(ctx context.Context, p *pass.Pass, key object.Key, obj object.Object, relation Relation) error {
	if err := k.ready(ctx, key.Namespace); err != nil {
		return err
	}
	if err := k.needChildren(ctx, p, key.Namespace); err != nil {
		return err
	}
	if err := k.makeChild(p, key, obj, relation); err != nil {
		return err
	}
	if err := p.ConfirmOwner(ctx); err != nil {
		return err
	}
	p.Note(func(a *pass.Notes) { a.HasChildren = true })
	return k.beforeChild(ctx, p, key)
}

// generatedName follows the server's rule, which keeps the name within a DNS label.
func generatedName(prefix string) string {
	const suffix, limit = 5, 63
	return prefix[:min(len(prefix), limit-suffix)] + rand.String(suffix)
}
