package kind

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/patch"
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

// HasWitness reports whether an orphaning delete of owner would leave a trace.
func HasWitness(owner *cache.Entry) bool {
	fields, _ := owner.Applied(witnessManager)
	return strings.Contains(fields, orphanClaim)
}

// ListsWitness is HasWitness for an object that has its managedFields.
func ListsWitness(owner metav1.Object) bool {
	return slices.ContainsFunc(owner.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return e.Manager == witnessManager })
}

// HoldForChildren stores the witness, and the finalizers that edit returns, in one write.
func (k *Kind) HoldForChildren(ctx context.Context, owner object.Object, edit func(*cache.Entry) ([]string, error)) (*cache.Entry, error) {
	return k.editManagedFields(ctx, owner, func(current *cache.Entry, entries []metav1.ManagedFieldsEntry) (*metadataEdit, error) {
		finalizers, err := edit(current)
		if err != nil || current.Terminating() || HasWitness(current) && slices.Equal(finalizers, current.Object.GetFinalizers()) {
			return nil, err
		}
		witness := metav1.ManagedFieldsEntry{
			// The server merges old Update entries, and leaves those of applies alone.
			Manager: witnessManager, Operation: metav1.ManagedFieldsOperationApply,
			APIVersion: k.Resource.GVK.GroupVersion().String(), FieldsType: "FieldsV1", FieldsV1: &metav1.FieldsV1{},
		}
		witness.FieldsV1.SetRawBytes([]byte(witnessFields))
		entries = slices.DeleteFunc(entries, func(e metav1.ManagedFieldsEntry) bool { return e.Manager == witnessManager })
		return &metadataEdit{ManagedFields: append(entries, witness), Finalizers: finalizers}, nil
	})
}

// Orphaning reports whether owner is being deleted with its children to be kept.
func (k *Kind) Orphaning(ctx context.Context, owner *cache.Entry) (bool, error) {
	if !owner.Terminating() {
		return false, nil
	} else if beingOrphaned(owner) || k.orphaned.has(owner.Object.GetUID()) {
		return true, nil
	}
	owner, err := k.withManagers(ctx, owner)
	if err != nil {
		return false, err
	}
	_, witnessed := owner.Applied(witnessManager)
	return witnessed && !HasWitness(owner), nil
}

func beingOrphaned(e *cache.Entry) bool {
	return e.Terminating() && slices.Contains(e.Object.GetFinalizers(), metav1.FinalizerOrphanDependents)
}

// orphaned is the objects whose orphaning the watch has shown, for those with no witness.
type orphaned struct{ uids sync.Map }

func (o *orphaned) note(c cache.Change) {
	if c.Old != nil && c.Old.Terminating() && !c.New.Is(c.Old.Object) {
		o.uids.Delete(c.Old.Object.GetUID())
	}
	if c.New != nil && beingOrphaned(c.New) {
		o.uids.Store(c.New.Object.GetUID(), true)
	}
}

func (o *orphaned) has(uid types.UID) bool {
	_, found := o.uids.Load(uid)
	return found
}

// release takes the owner's label and annotation off a child.
func (k *Kind) release(ctx context.Context, child *cache.Entry) error {
	body := fmt.Appendf(nil, `{"metadata":{"labels":{%q:null},"annotations":{%q:null}}}`, object.OwnerLabel, object.OwnerAnnotation)
	_, err := k.patch(ctx, child.Object, false, func(current *cache.Entry, _ []byte) (*patch.Patch, bool, error) {
		if object.ControllerUID(current.Object) != object.ControllerUID(child.Object) {
			return nil, false, nil
		}
		p, err := patch.Guard(types.MergePatchType, body, current.ResourceVersion())
		return &p, false, err
	})
	if apierrors.IsForbidden(err) { // A controller that only creates needs no permission to patch.
		logr.FromContextOrDiscard(ctx).Error(err, "Keeping an orphaned child with the label of its former owner")
	} else if !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}
