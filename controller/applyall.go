package controller

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/apply"
	"github.com/evenkeel-dev/evenkeel/internal/children"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
	"github.com/evenkeel-dev/evenkeel/reconcile"
)

// AnyKind is a [Kind] of any type.
type AnyKind interface {
	Prune(context.Context)
	PruneNow(context.Context) error
	untyped() *Kind[reconcile.Object]
}

func (k *Kind[T]) untyped() *Kind[reconcile.Object] { return (*Kind[reconcile.Object])(k) }

// Kinds are the kinds of a list of children.
type Kinds []AnyKind

// Prune calls [Kind.Prune] on each kind.
func (kinds Kinds) Prune(ctx context.Context) {
	for _, k := range kinds {
		k.Prune(ctx)
	}
}

// PruneNow calls [Kind.PruneNow] on each kind. It acts on all of them once the pass has
// called [ApplyAll] with them, or has applied or kept a child of one of them.
func (kinds Kinds) PruneNow(ctx context.Context) error {
	p := pass.From(ctx)
	if p != nil && slices.ContainsFunc(kinds.writing(p), func(k *Kind[reconcile.Object]) bool { return p.Wants(k.inner.Source.GroupKind()) }) {
		kinds.want(p)
	}
	errs := make([]error, len(kinds))
	for i, k := range kinds {
		errs[i] = k.PruneNow(ctx)
	}
	return errors.Join(errs...)
}

// writing returns the kinds that can have children of p's object.
func (kinds Kinds) writing(p *pass.Pass) (found []*Kind[reconcile.Object]) {
	for _, each := range kinds {
		if k := each.untyped(); k.err == nil && !k.dryRun && k.inner.Source.Serves(p) {
			found = append(found, k)
		}
	}
	return found
}

func (kinds Kinds) want(p *pass.Pass) {
	for _, k := range kinds.writing(p) {
		p.Want(k.inner.Source.GroupKind())
	}
}

// ApplyAll calls [Kind.Apply] for each of objs, up to 32 at a time, and goes on past failures.
// It returns the objects as stored, in the order of objs and with nil for each that failed,
// and the errors joined. For a list of several kinds, T is reconcile.Object or *unstructured.Unstructured.
//
// Each object goes through the first of kinds that has its Go type. An unstructured one, as from a
// rendered chart, goes through the first that has its apiVersion and kind, and is returned unstructured.
//
// Namespaces and CRDs come first, and it waits up to 10 s for a new CRD's kind, which must be
// declared Optional. Then come the kinds that Pods and bindings refer to, such as Secrets, service
// accounts and roles, and then the rest. Webhook configurations and APIServices come last.
func ApplyAll[T reconcile.Object](ctx context.Context, kinds Kinds, objs []T, ownership ...Ownership) ([]T, error) {
	results := make([]T, len(objs))
	p := pass.From(ctx)
	if p == nil {
		return results, errors.New("ApplyAll needs an owner: call it with the context that Reconcile was given")
	}
	items := make([]apply.Item, len(objs))
	for i, obj := range objs {
		k, err := kinds.of(obj)
		if err != nil {
			if len(kinds) == 0 || len(kinds.writing(p)) > 0 {
				p.ApplyFailed(nil)
			}
			items[i].Apply = func() (object.Object, error) { return nil, fmt.Errorf("cannot apply item %d of the list: %w", i, err) }
			continue
		}
		items[i] = apply.Item{
			Source: k.inner.Source, Key: object.Key{Namespace: children.Of(k.inner).NamespaceFor(p, obj.GetNamespace()), Name: obj.GetName()},
			Apply: func() (object.Object, error) { return k.applyAs(ctx, obj, ownership) },
		}
	}
	stored, err := apply.Batch(ctx, p, items)
	for i, obj := range stored {
		results[i], _ = obj.(T)
	}
	if r := relation(ownership); !r.Unowned || r.Shared {
		kinds.want(p)
	}
	return results, err
}

// of returns the kind through which obj is applied.
func (kinds Kinds) of(obj object.Object) (*Kind[reconcile.Object], error) {
	if value := reflect.ValueOf(obj); !value.IsValid() || value.Kind() == reflect.Pointer && value.IsNil() {
		return nil, errors.Permanent(errors.New("it is nil"))
	}
	given, schemaless := obj.(*unstructured.Unstructured)
	what := fmt.Sprintf("%T", obj)
	if schemaless {
		what = fmt.Sprintf("apiVersion %q and kind %q", given.GetAPIVersion(), given.GetKind())
	}
	var undeclared error
	for _, each := range kinds {
		switch k := each.untyped(); {
		case k.inner.Resource == nil:
			undeclared = k.err
		case schemaless && k.inner.Resource.GVK == given.GroupVersionKind(), !schemaless && k.inner.Resource.GoType() == reflect.TypeOf(obj):
			return k, k.err
		}
	}
	switch {
	case undeclared != nil:
		return nil, undeclared
	case schemaless && len(given.Object) == 0:
		return nil, errors.Permanent(errors.New("it is empty, as from a YAML document with only comments; leave it out"))
	case schemaless && given.IsList():
		return nil, errors.Permanent(fmt.Errorf("it is a %s; pass its items", given.GetKind()))
	}
	return nil, errors.Permanent(fmt.Errorf("none of the given Kinds is for %q, with %s; Watch that kind, and add it", obj.GetName(), what))
}

// applyAs is Apply for an obj that may be unstructured although the kind has a Go type.
func (k *Kind[T]) applyAs(ctx context.Context, obj T, ownership []Ownership) (object.Object, error) {
	stored, _, err := k.Apply(ctx, obj, ownership...)
	if err != nil {
		return nil, err
	} else if reflect.TypeOf(stored) == reflect.TypeOf(obj) {
		return stored, nil
	}
	fields, err := object.Fields(stored)
	return &unstructured.Unstructured{Object: fields}, err
}
