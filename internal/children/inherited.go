package children

import (
	"context"
	"slices"
	"sync"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/fieldset"
	"github.com/evenkeel-dev/evenkeel/internal/kind"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
	"github.com/evenkeel-dev/evenkeel/internal/source"
)

// A child that an earlier field manager created may be one that is no longer wanted, or one
// that is created only once, such as a password. A pass that reads it by name shows that it
// is the latter. It is then set aside, so that no later pass prunes it.

// onlyCreated reports whether no manager of ours, past or present, has applied the child.
func onlyCreated(p *pass.Pass, child *cache.Entry) bool {
	_, applied := child.Applied(p.FieldManager)
	return !applied && !child.AppliedByAny(p.Inherit)
}

// unpatchable has the UIDs of the children that could be set aside only in memory.
type unpatchable struct{ sync.Map }

func (c pruner) unpatchable() *unpatchable {
	return source.Local(c.kind.Source, func() *unpatchable { return &unpatchable{} })
}

func (c pruner) isSetAside(p *pass.Pass, child *cache.Entry) bool {
	_, inMemory := c.unpatchable().Load(child.Object.GetUID())
	return inMemory || slices.Contains(child.Managers(), pass.InheritedManager(p.FieldManager))
}

// setAside moves the earlier managers' fields to [pass.InheritedManager].
func (c pruner) setAside(ctx context.Context, p *pass.Pass, child *cache.Entry) error {
	const update = metav1.ManagedFieldsOperationUpdate
	_, err := c.kind.EditManagedFields(ctx, child.Object, func(_ *cache.Entry, entries []metav1.ManagedFieldsEntry) (change kind.Metadata, err error) {
		change.ManagedFields, err = fieldset.Merge(entries, pass.InheritedManager(p.FieldManager), update, c.kind.Resource.GVK.GroupVersion().String(),
			func(e metav1.ManagedFieldsEntry) bool {
				return e.Subresource == "" && e.Operation == update && slices.Contains(p.Inherit, e.Manager)
			})
		return change, err
	})
	if isRefusal(err) { // A controller that only creates needs no permission to patch.
		c.unpatchable().Store(child.Object.GetUID(), true)
		logr.FromContextOrDiscard(ctx).Error(err, "Cannot record that an inherited child is to stay; after a restart, Prune spares it once a pass has read it again")
	} else if !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

// isRefusal reports whether err is the verdict of authorization or admission, which a retry would not change.
func isRefusal(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
}
