package apply

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/children"
	"github.com/evenkeel-dev/evenkeel/internal/fieldset"
	"github.com/evenkeel-dev/evenkeel/internal/kind"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

// inherits reports whether an apply has fields of earlier managers to take over. A child
// is taken over once: what another program of the same name writes later is its own.
func inherits(p *pass.Pass, live *cache.Entry, relation children.Relation) bool {
	manager := managerFor(p, relation)
	if _, applied := live.Applied(manager); applied && !relation.Unowned {
		return live.MadeBy(manager, p.Inherit)
	}
	return live.WrittenBy(manager, p.Inherit)
}

// takeover rewrites managedFields so that a manager owns fields in place of earlier ones.
// While those share a field with it, the field does not go when it stops naming it.
type takeover struct {
	manager    string
	earlier    []string
	apiVersion string
}

type managedFields = []metav1.ManagedFieldsEntry

func (a Applier) takeover(manager string, p *pass.Pass) takeover {
	return takeover{manager, p.Inherit, a.apiVersion()}
}

func (t takeover) isOurs(e metav1.ManagedFieldsEntry) bool {
	return e.Subresource == "" && e.Manager == t.manager && e.Operation == metav1.ManagedFieldsOperationApply
}

func (t takeover) isEarlier(e metav1.ManagedFieldsEntry) bool {
	return e.Subresource == "" && slices.Contains(t.earlier, e.Manager) && !t.isOurs(e)
}

// all takes every field of the earlier managers, or returns nil if they have none.
func (t takeover) all(entries managedFields) (managedFields, error) {
	if !slices.ContainsFunc(entries, t.isEarlier) {
		return nil, nil
	}
	return fieldset.Merge(entries, t.manager, metav1.ManagedFieldsOperationApply, t.apiVersion, func(e metav1.ManagedFieldsEntry) bool { return t.isOurs(e) || t.isEarlier(e) })
}

// shared takes only the fields that the manager has applied too, or returns nil if there
// are none. On an object that is no child, the rest may have been written for another owner.
func (t takeover) shared(entries managedFields) (edited managedFields, err error) {
	applied, err := fieldset.Of(entries, t.isOurs)
	if err != nil {
		return nil, err
	}
	for i := range entries {
		owned, err := fieldset.Of(entries[i:i+1], t.isEarlier)
		if err != nil {
			return nil, err
		}
		if rest := owned.RecursiveDifference(applied); !rest.Equals(owned) {
			if err := fieldset.Set(&entries[i], rest); err != nil {
				return nil, err
			}
			edited = entries
		}
	}
	return edited, nil
}

// inheritAll is inherit for a child. It logs, because an earlier manager's name may
// be that of another program too.
func (a Applier) inheritAll(ctx context.Context, p *pass.Pass, child *cache.Entry) (*cache.Entry, error) {
	now, err := a.inherit(ctx, child, a.takeover(p.FieldManager, p).all)
	if err == nil && now.Is(child.Object) && !now.WrittenBy(p.FieldManager, p.Inherit) {
		from := slices.DeleteFunc(child.Managers(), func(m string) bool { return !slices.Contains(p.Inherit, m) })
		a.kind.Cluster.Sources.Log.Info("Took over the fields of earlier managers; those that the controller does not name are removed",
			"kind", a.kind.Resource.GVK.Kind, "controller", p.Controller, "namespace", child.Key().Namespace, "name", child.Key().Name, "managers", from)
	}
	return now, err
}

// inherit stores the managedFields that take returns, unless they are nil. It returns
// the object as it is afterwards, or nil if it is gone.
func (a Applier) inherit(ctx context.Context, live *cache.Entry, take func(managedFields) (managedFields, error)) (*cache.Entry, error) {
	now, err := a.kind.EditManagedFields(ctx, live.Object, func(current *cache.Entry, entries managedFields) (change kind.Metadata, err error) {
		if current.ResourceVersion() != live.ResourceVersion() {
			return change, nil // It may not be ours any more, so the caller has to look again.
		}
		if change.ManagedFields, err = take(entries); err != nil {
			err = fmt.Errorf("cannot inherit the fields of %s: %w", a.kind.Resource.Describe(current.Key()), err)
		}
		return change, err
	})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return now, err
}
