package fieldset

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Of returns all the fields that the managedFields entries own which counts accepts.
func Of(entries []metav1.ManagedFieldsEntry, counts func(metav1.ManagedFieldsEntry) bool) (*fieldpath.Set, error) {
	all := fieldpath.NewSet()
	for _, e := range entries {
		if counts(e) && e.FieldsV1 != nil {
			var owned fieldpath.Set
			if err := owned.FromJSON(e.FieldsV1.GetRawReader()); err != nil {
				return nil, fmt.Errorf("the fields of manager %s: %w", e.Manager, err)
			}
			all = all.Union(&owned)
		}
	}
	return all, nil
}
