package kind

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

// inherits reports whether an apply has fields of earlier managers to take over.
// A child is taken over once: what a namesake of theirs writes later is its own.
func inherits(p *pass.Pass, live *cache.Entry, relation Relation) bool {
	manager := managerFor(p, relation)
	if _, applied := live.Applied(manager); applied && !relation.Unowned {
		return live.MadeBy(manager, p.Inherit)
	}
	return live.WrittenBy(manager, p.Inherit)
}

// succession is a field manager and those that it takes over from. While they
// share a field with it, that field does not go when it stops naming it.
type succession struct {
	heir       string
	earlier    []string
	apiVersion string
}

func (k *Kind) succession(heir string, p *pass.Pass) succession {
	return succession{heir, p.Inherit, k.Resource.GVK.GroupVersion().String()}
}

func (s succession) isHeir(e metav1.ManagedFieldsEntry) bool {
	return e.Subresource == "" && e.Manager == s.heir && e.Operation == metav1.ManagedFieldsOperationApply
}

func (s succession) isEarlier(e metav1.ManagedFieldsEntry) bool {
	return e.Subresource == "" && slices.Contains(s.earlier, e.Manager) && !s.isHeir(e)
}

// takeAll gives the heir every field of the earlier managers. client-go's
// csaupgrade would lose those of a second entry, or of another API version.
func (s succession) takeAll(entries []metav1.ManagedFieldsEntry) ([]metav1.ManagedFieldsEntry, error) {
	if !slices.ContainsFunc(entries, s.isEarlier) {
		return nil, nil
	}
	merged := func(e metav1.ManagedFieldsEntry) bool { return s.isHeir(e) || s.isEarlier(e) }
	fields, err := fieldsOf(entries, merged)
	if err != nil {
		return nil, err
	}
	heir := entries[slices.IndexFunc(entries, merged)]
	heir.Manager, heir.Operation, heir.APIVersion = s.heir, metav1.ManagedFieldsOperationApply, s.apiVersion
	err = setFields(&heir, fields)
	return append(slices.DeleteFunc(entries, merged), heir), err
}

// takeShared takes from the earlier managers only what the heir has applied too.
// On an object that is not its child, the rest may be another object's share.
func (s succession) takeShared(entries []metav1.ManagedFieldsEntry) (edited []metav1.ManagedFieldsEntry, err error) {
	applied, err := fieldsOf(entries, s.isHeir)
	if err != nil {
		return nil, err
	}
	for i := range entries {
		fields, err := fieldsOf(entries[i:i+1], s.isEarlier)
		if err != nil {
			return nil, err
		}
		if rest := fields.RecursiveDifference(applied); !rest.Equals(fields) {
			if err := setFields(&entries[i], rest); err != nil {
				return nil, err
			}
			edited = entries
		}
	}
	return edited, nil
}

func fieldsOf(entries []metav1.ManagedFieldsEntry, counts func(metav1.ManagedFieldsEntry) bool) (*fieldpath.Set, error) {
	all := fieldpath.NewSet()
	for _, e := range entries {
		if counts(e) && e.FieldsV1 != nil {
			var fields fieldpath.Set
			if err := fields.FromJSON(e.FieldsV1.GetRawReader()); err != nil {
				return nil, fmt.Errorf("the fields of manager %s: %w", e.Manager, err)
			}
			all = all.Union(&fields)
		}
	}
	return all, nil
}

func setFields(e *metav1.ManagedFieldsEntry, fields *fieldpath.Set) error {
	raw, err := fields.ToJSON()
	e.FieldsV1 = &metav1.FieldsV1{}
	e.FieldsV1.SetRawBytes(raw)
	return err
}

// inheritAll returns the child as it is afterwards, or nil if it is gone. It logs,
// because an earlier manager's name may be that of another program too.
func (k *Kind) inheritAll(ctx context.Context, p *pass.Pass, child *cache.Entry) (*cache.Entry, error) {
	now, err := k.inherit(ctx, child, k.succession(p.FieldManager, p).takeAll)
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err == nil && now.Is(child.Object) && !now.WrittenBy(p.FieldManager, p.Inherit) {
		from := slices.DeleteFunc(child.Managers(), func(m string) bool { return !slices.Contains(p.Inherit, m) })
		k.log.Info("Took over the fields of earlier managers; those that the controller does not name are removed",
			"controller", p.Controller, "namespace", child.Key().Namespace, "name", child.Key().Name, "managers", from)
	}
	return now, err
}

// inherit stores the managedFields that take returns, unless they are nil.
func (k *Kind) inherit(ctx context.Context, live *cache.Entry, take func([]metav1.ManagedFieldsEntry) ([]metav1.ManagedFieldsEntry, error)) (*cache.Entry, error) {
	return k.editManagedFields(ctx, live.Object, func(current *cache.Entry, entries []metav1.ManagedFieldsEntry) (*metadataEdit, error) {
		if current.ResourceVersion() != live.ResourceVersion() {
			return nil, nil // It may not be ours any more, so the caller has to look again.
		}
		entries, err := take(entries)
		if err != nil {
			return nil, fmt.Errorf("cannot inherit the fields of %s: %w", k.Resource.Describe(current.Key()), err)
		} else if entries == nil {
			return nil, nil
		}
		return &metadataEdit{ManagedFields: entries}, nil
	})
}
