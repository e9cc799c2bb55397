package kind

import (
	"context"
	"encoding/json"
	"fmt"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/patch"
)

// FieldsByManager asks the server which of an object's fields each of two groups of
// managers owns, since no cache keeps that.
func (k *Kind) FieldsByManager(ctx context.Context, known *cache.Entry, isOther func(manager string) bool) (ours, others *fieldpath.Set, err error) {
	_, stored, err := k.refetch(ctx, known)
	if err != nil {
		return nil, nil, err
	}
	entries, err := k.managedFieldsIn(stored, known.Key())
	if err == nil {
		ours, err = fieldsOf(entries, func(e metav1.ManagedFieldsEntry) bool { return !isOther(e.Manager) })
	}
	if err == nil {
		others, err = fieldsOf(entries, func(e metav1.ManagedFieldsEntry) bool { return isOther(e.Manager) })
	}
	return ours, others, err
}

func (k *Kind) managedFieldsIn(stored []byte, key object.Key) ([]metav1.ManagedFieldsEntry, error) {
	var obj metav1.PartialObjectMetadata
	if err := json.Unmarshal(stored, &obj); err != nil {
		return nil, fmt.Errorf("decoding the metadata of %s: %w", k.Resource.Describe(key), err)
	}
	return obj.ManagedFields, nil
}

// withManagers asks the server for an entry whose managedFields a borrowed
// informer may have dropped. If the object has gone, it returns e.
func (k *Kind) withManagers(ctx context.Context, e *cache.Entry) (*cache.Entry, error) {
	if k.Options.Informer == nil || len(e.Managers()) > 0 {
		return e, nil
	}
	stored, err := k.Fetch(ctx, e.Key())
	if !stored.Is(e.Object) {
		return e, err
	}
	return stored, nil
}

// metadataEdit is the metadata of a merge patch.
type metadataEdit struct {
	ManagedFields []metav1.ManagedFieldsEntry `json:"managedFields"`
	Finalizers    []string                    `json:"finalizers,omitempty"`
}

// editManagedFields stores what edit makes of the stored managedFields, unless that is nil.
func (k *Kind) editManagedFields(ctx context.Context, target object.Object, edit func(*cache.Entry, []metav1.ManagedFieldsEntry) (*metadataEdit, error)) (*cache.Entry, error) {
	return k.patch(ctx, target, false, func(current *cache.Entry, stored []byte) (*patch.Patch, bool, error) {
		if stored == nil {
			return nil, true, nil
		}
		entries, err := k.managedFieldsIn(stored, current.Key())
		if err != nil {
			return nil, false, err
		}
		metadata, err := edit(current, entries)
		if metadata == nil || err != nil {
			return nil, false, err
		}
		body, err := json.Marshal(map[string]*metadataEdit{"metadata": metadata})
		if err != nil {
			return nil, false, err
		}
		p, err := patch.Guard(types.MergePatchType, body, current.ResourceVersion())
		return &p, false, err
	})
}
