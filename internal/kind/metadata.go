package kind

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
	"github.com/evenkeel-dev/evenkeel/internal/patch"
)

// Metadata is a change that the library itself makes to an object. A field that is
// nil stays as it is, and a nil value removes a label or an annotation.
type Metadata struct {
	Labels        map[string]*string          `json:"labels,omitempty"`
	Annotations   map[string]*string          `json:"annotations,omitempty"`
	Finalizers    []string                    `json:"finalizers,omitzero"`
	ManagedFields []metav1.ManagedFieldsEntry `json:"managedFields,omitzero"`

	OwnerReferences []metav1.OwnerReference `json:"ownerReferences,omitzero"`
}

// mergePatch returns nil if m changes nothing.
func (m Metadata) mergePatch(resourceVersion string) (*patch.Patch, error) {
	if len(m.Labels)+len(m.Annotations) == 0 && m.Finalizers == nil && m.ManagedFields == nil && m.OwnerReferences == nil {
		return nil, nil
	}
	type guarded struct {
		Metadata
		ResourceVersion string `json:"resourceVersion"`
	}
	body, err := json.Marshal(map[string]guarded{"metadata": {m, resourceVersion}})
	return &patch.Patch{Type: types.MergePatchType, Body: body}, err
}

// EditMetadata makes the change that edit returns for the newest version of target,
// if any. It also works on an object that does not decode.
func (k Kind) EditMetadata(ctx context.Context, target object.Object, edit func(current *cache.Entry) (Metadata, error)) (*cache.Entry, error) {
	return k.patch(ctx, target, false, func(current *cache.Entry, stored []byte) (*patch.Patch, bool, error) {
		if stored == nil && !k.Source.ReadsReturn(current) { // With nothing to send, current is the result.
			return nil, true, nil
		}
		change, err := edit(current)
		if err != nil {
			return nil, false, err
		}
		p, err := change.mergePatch(current.ResourceVersion())
		return p, false, err
	})
}

// EditFinalizers stores the finalizers that edit returns for p's object. Labels
// that the object is due go along, and so cost no request of their own.
func (k Kind) EditFinalizers(ctx context.Context, p *pass.Pass, edit func(current *cache.Entry) ([]string, error)) (*cache.Entry, error) {
	return k.EditMetadata(ctx, p.Found.Object, func(current *cache.Entry) (Metadata, error) {
		names, err := edit(current)
		change := Metadata{Labels: k.Source.LabelsDue(p, current)}
		if !slices.Equal(names, current.Object.GetFinalizers()) {
			change.Finalizers = append([]string{}, names...)
		}
		return change, err
	})
}

// EditManagedFields is EditMetadata for an edit that needs the object's managedFields.
// It costs a get, since no cache keeps those.
func (k Kind) EditManagedFields(ctx context.Context, target object.Object, edit func(*cache.Entry, []metav1.ManagedFieldsEntry) (Metadata, error)) (*cache.Entry, error) {
	return k.patch(ctx, target, false, func(current *cache.Entry, stored []byte) (*patch.Patch, bool, error) {
		if stored == nil {
			return nil, true, nil
		}
		entries, err := k.managedFieldsIn(stored, current.Key())
		if err != nil {
			return nil, false, err
		}
		change, err := edit(current, entries)
		if err != nil {
			return nil, false, err
		}
		p, err := change.mergePatch(current.ResourceVersion())
		return p, false, err
	})
}

// ManagedFields gets the managedFields of an object from the server.
func (k Kind) ManagedFields(ctx context.Context, known *cache.Entry) ([]metav1.ManagedFieldsEntry, error) {
	_, stored, err := k.refetch(ctx, known)
	if err != nil {
		return nil, err
	}
	return k.managedFieldsIn(stored, known.Key())
}

func (k Kind) managedFieldsIn(stored []byte, key object.Key) ([]metav1.ManagedFieldsEntry, error) {
	var obj metav1.PartialObjectMetadata
	if err := json.Unmarshal(stored, &obj); err != nil {
		return nil, fmt.Errorf("decoding the metadata of %s: %w", k.Resource.Describe(key), err)
	}
	return obj.ManagedFields, nil
}
