package apply

import (
	"context"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

// keepCopiedMark leaves another owner's label in the templates and selectors of live that
// have it. An earlier release let a reconciler copy it there, and such a field is immutable,
// or restarts Pods when it changes.
func (a Applier) keepCopiedMark(ctx context.Context, p *pass.Pass, body map[string]any, live *cache.Entry) (err error) {
	// A selector keeps it only beside a template, since a Pod that is applied itself loses it.
	applied, _ := live.Applied(p.FieldManager)
	if _, spec, _ := strings.Cut(applied, `"f:spec"`); !strings.Contains(spec, "f:"+object.OwnerLabel) {
		return nil
	}
	if live.Partial {
		if live, err = a.kind.Source.Fetch(ctx, live.Key()); live == nil {
			return err
		}
	}
	stored, _ := object.Fields(live.Object) // It came from the server.
	copyMark(stored["spec"], body["spec"], string(p.Found.Object.GetUID()), false)
	return nil
}

// copyMark copies the owner label from each set of labels below from to the same place
// below to. It leaves out ownUID, which only the reconciler itself can have put there.
// In a list, items may have moved, so there the two sets must be equal otherwise.
func copyMark(from, to any, ownUID string, inList bool) {
	switch to := to.(type) {
	case []any:
		from, _ := from.([]any)
		for _, item := range to {
			for _, stored := range from {
				copyMark(stored, item, ownUID, true)
			}
		}
	case map[string]any:
		from, _ := from.(map[string]any)
		for _, path := range [...][]string{{"matchLabels"}, {"metadata", "labels"}} {
			stored, _, _ := unstructured.NestedStringMap(from, path...)
			named, _, _ := unstructured.NestedStringMap(to, path...)
			uid := stored[object.OwnerLabel]
			if delete(stored, object.OwnerLabel); uid != "" && uid != ownUID && named[object.OwnerLabel] == "" && (!inList || maps.Equal(stored, named)) {
				_ = unstructured.SetNestedField(to, uid, append(path, object.OwnerLabel)...) // It fails only in a body that the server refuses.
			}
		}
		for field, below := range to {
			copyMark(from[field], below, ownUID, inList)
		}
	}
}
