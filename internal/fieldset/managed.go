package fieldset

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Of returns all the fields that the managedFields entries own which counts accepts.
func Of(entries []metav1.ManagedFieldsEntry, counts func(metav1.ManagedFieldsEntry) bool) (*fieldpath.Set, error) {
	var sets []*fieldpath.Set
	for _, e := range entries {
		if counts(e) && e.FieldsV1 != nil {
			var owned fieldpath.Set
			if err := owned.FromJSON(e.FieldsV1.GetRawReader()); err != nil {
				return nil, fmt.Errorf("the fields of manager %s: %w", e.Manager, err)
			}
			sets = append(sets, &owned)
		}
	}
	return union(sets), nil
}

// union joins halves, since each step copies its result, and each item of a list may have a manager of its own.
func union(sets []*fieldpath.Set) *fieldpath.Set {
	switch len(sets) {
	case 0:
		return fieldpath.NewSet()
	case 1:
		return sets[0]
	}
	return union(sets[:len(sets)/2]).Union(union(sets[len(sets)/2:]))
}

// Set makes e own exactly the given fields.
func Set(e *metav1.ManagedFieldsEntry, owned *fieldpath.Set) error {
	raw, err := owned.ToJSON()
	e.FieldsV1 = &metav1.FieldsV1{}
	e.FieldsV1.SetRawBytes(raw)
	return err
}

// Merge replaces the entries that counts accepts with one that owns all their fields,
// or returns nil if there are none. client-go's csaupgrade would lose those of a second
// entry, or of another API version. It may modify entries.
func Merge(entries []metav1.ManagedFieldsEntry, manager string, operation metav1.ManagedFieldsOperationType, apiVersion string, counts func(metav1.ManagedFieldsEntry) bool) ([]metav1.ManagedFieldsEntry, error) {
	owned, err := Of(entries, counts)
	first := slices.IndexFunc(entries, counts)
	if err != nil || first < 0 {
		return nil, err
	}
	merged := entries[first]
	merged.Manager, merged.Operation, merged.APIVersion = manager, operation, apiVersion
	err = Set(&merged, owned)
	return append(slices.DeleteFunc(entries, counts), merged), err
}

// Relabel moves the entries that moves accepts to another API version, and returns nil if there
// are none. Fields are taken to have the same paths there. It may modify entries.
func Relabel(entries []metav1.ManagedFieldsEntry, apiVersion string, moves func(metav1.ManagedFieldsEntry) bool) (moved []metav1.ManagedFieldsEntry, err error) {
	for _, old := range slices.Clone(entries) {
		if old.APIVersion == apiVersion || !moves(old) {
			continue
		}
		entries, err = Merge(entries, old.Manager, old.Operation, apiVersion, func(e metav1.ManagedFieldsEntry) bool {
			return e.Manager == old.Manager && e.Operation == old.Operation && e.Subresource == old.Subresource && (e.APIVersion == old.APIVersion || e.APIVersion == apiVersion)
		})
		if moved = entries; err != nil {
			return nil, err
		}
	}
	return moved, nil
}
