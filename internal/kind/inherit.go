package kind

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/csaupgrade"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/patch"
)

// inherit makes manager the owner of the fields of earlier managers. Without
// that they would share each field, and none that it stops naming would go.
func (k *Kind) inherit(ctx context.Context, live *cache.Entry, manager string, earlier []string) (*cache.Entry, error) {
	return k.patch(ctx, live.Object, false, func(current *cache.Entry, stored []byte) (*patch.Patch, bool, error) {
		if stored == nil {
			return nil, true, nil
		}
		var obj metav1.PartialObjectMetadata
		if err := json.Unmarshal(stored, &obj); err != nil || !current.WrittenBy(manager, earlier) {
			return nil, false, err
		}
		for i, entry := range obj.ManagedFields {
			if entry.Subresource == "" && entry.Manager != manager && slices.Contains(earlier, entry.Manager) {
				obj.ManagedFields[i].Operation = metav1.ManagedFieldsOperationUpdate // The only sort that csaupgrade takes.
			}
		}
		if err := csaupgrade.UpgradeManagedFields(&obj, sets.New(earlier...), manager); err != nil {
			return nil, false, fmt.Errorf("cannot inherit the fields of %s: %w", k.Resource.Describe(current.Key()), err)
		}
		body, err := json.Marshal(map[string]any{"metadata": map[string]any{"managedFields": obj.ManagedFields}})
		if err != nil {
			return nil, false, err
		}
		p, err := patch.Guard(types.MergePatchType, body, current.Version())
		return &p, false, err
	})
}
