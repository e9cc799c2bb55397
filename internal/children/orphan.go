package children

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/kind"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/source"
)

// An orphaning delete shows only in the finalizer "orphan", which the garbage
// collector removes within moments. To learn of one that began and ended while no
// replica ran, an owner gets a managedFields entry, the witness, that claims this
// finalizer in advance. A delete adds finalizers without touching managedFields,
// but the collector's patch drops the claim along with the finalizer. A second
// claim, on a finalizer that never exists, keeps the entry alive.
//
// These are stored in clusters, so they never change.
const (
	witnessManager = "evenkeel.dev/orphaning"
	orphanClaim    = `"v:\"orphan\""`
	witnessFields  = `{"f:metadata":{"f:finalizers":{"v:\"evenkeel.dev/orphaning\"":{},` + orphanClaim + `:{}}}}`
)

// hasWitness reports whether an orphaning delete of owner would leave a trace.
func hasWitness(owner *cache.Entry) bool {
	claims, _ := owner.Applied(witnessManager)
	return strings.Contains(claims, orphanClaim)
}

// NeedsWitness reports whether an owner of remote children lacks the witness, as
// after a restore, or because an earlier release made it.
func (f Finalizers) NeedsWitness(owner *cache.Entry) bool {
	return slices.ContainsFunc(owner.Object.GetFinalizers(), func(name string) bool { return f.Own(name) != "" }) &&
		!owner.Terminating() && !hasWitness(owner)
}

// AddWitness stores the witness before Reconcile, and gives the pass the result. It
// reports false if the server refuses or drops it, so that another try is useless.
func (o *Owner) AddWitness(ctx context.Context) (worked bool, _ error) {
	found := o.Pass.Found
	stored, err := o.storeWitness(ctx, func(current *cache.Entry) ([]string, error) {
		return current.Object.GetFinalizers(), o.Pass.CheckUnchanged(current)
	})
	if isRefusal(err) { // The pass does not depend on it.
		logr.FromContextOrDiscard(ctx).Error(err, "Cannot prepare the object for an orphaning delete while the controller is down; trying again later")
		return false, nil
	} else if err != nil {
		return true, err
	}
	o.Pass.Found = o.Kind.Source.AsRead(stored)
	return hasWitness(stored) && stored.ResourceVersion() != found.ResourceVersion(), nil
}

// storeWitness stores the witness, and the finalizers that edit returns, in one write.
func (o *Owner) storeWitness(ctx context.Context, edit func(*cache.Entry) ([]string, error)) (*cache.Entry, error) {
	return o.Kind.EditManagedFields(ctx, o.Pass.Found.Object, func(current *cache.Entry, entries []metav1.ManagedFieldsEntry) (kind.Metadata, error) {
		finalizers, err := edit(current)
		if err != nil || current.Terminating() || hasWitness(current) && slices.Equal(finalizers, current.Object.GetFinalizers()) {
			return kind.Metadata{}, err
		}
		return kind.Metadata{ManagedFields: o.withWitness(entries), Finalizers: finalizers}, nil
	})
}

func (o *Owner) withWitness(entries []metav1.ManagedFieldsEntry) []metav1.ManagedFieldsEntry {
	entries = slices.DeleteFunc(entries, func(e metav1.ManagedFieldsEntry) bool { return e.Manager == witnessManager })
	return append(entries, o.claim(witnessManager, []byte(witnessFields)))
}

// claim returns an entry for the object's managedFields.
func (o *Owner) claim(manager string, fields []byte) metav1.ManagedFieldsEntry {
	entry := metav1.ManagedFieldsEntry{
		// The server merges old Update entries, and leaves those of applies alone.
		Manager: manager, Operation: metav1.ManagedFieldsOperationApply,
		APIVersion: o.Kind.Resource.GVK.GroupVersion().String(), FieldsType: "FieldsV1", FieldsV1: &metav1.FieldsV1{},
	}
	entry.FieldsV1.SetRawBytes(fields)
	return entry
}

// Orphaning reports whether the object, which is terminating, is to leave its children behind.
func (o *Owner) Orphaning(ctx context.Context) (bool, error) {
	owner := o.Pass.Found
	if _, seen := WatchOrphaning(o.Kind.Source).Load(owner.Object.GetUID()); seen || beingOrphaned(owner) {
		return true, nil
	}
	owner, err := o.Kind.Source.WithManagers(ctx, owner)
	if err != nil {
		return false, err
	}
	_, witnessed := owner.Applied(witnessManager)
	return witnessed && !hasWitness(owner), nil
}

func beingOrphaned(e *cache.Entry) bool {
	return e.Terminating() && slices.Contains(e.Object.GetFinalizers(), metav1.FinalizerOrphanDependents)
}

// Orphaned has the UIDs of the objects whose orphaning a watch has shown.
type Orphaned struct{ sync.Map }

// WatchOrphaning starts, at its first call for s, to remember which of its objects are
// being orphaned. That serves the owners that have no witness.
func WatchOrphaning(s *source.Source) *Orphaned {
	return source.Local(s, func() *Orphaned {
		uids := &Orphaned{}
		note := func(e *cache.Entry) {
			if e != nil && beingOrphaned(e) {
				uids.Store(e.Object.GetUID(), true)
			}
		}
		s.Store.Listen(note, func(c cache.Change) {
			if c.Old != nil && c.Old.Terminating() && !c.New.Is(c.Old.Object) {
				uids.Delete(c.Old.Object.GetUID())
			}
			note(c.New)
		})
		return uids
	})
}

// release takes the owner's label and annotation off a remote child.
func (c Children) release(ctx context.Context, child *cache.Entry) error {
	_, err := c.kind.EditMetadata(ctx, child.Object, func(current *cache.Entry) (change kind.Metadata, _ error) {
		if object.ControllerUID(current.Object) == object.ControllerUID(child.Object) {
			change.Labels, change.Annotations = map[string]*string{object.OwnerLabel: nil}, map[string]*string{object.OwnerAnnotation: nil}
		}
		return change, nil
	})
	if apierrors.IsForbidden(err) { // A controller that only creates needs no permission to patch.
		logr.FromContextOrDiscard(ctx).Error(err, "Keeping an orphaned child with the label of its former owner")
	} else if !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}
