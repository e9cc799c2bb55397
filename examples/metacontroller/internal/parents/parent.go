package parents

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/protocol"
)

const observedGeneration = "observedGeneration"

// saveStatus replaces the parent's status whole. It does not leave that to the
// loop, because it has to learn what the schema prunes or adds.
func (p *pass) saveStatus(ctx context.Context, status map[string]any) error {
	if !p.Spec.Decorator {
		if status == nil {
			status = map[string]any{}
		}
		status[observedGeneration] = p.parent.GetGeneration()
	}
	if live := p.parent.Object["status"]; status == nil || reflect.DeepEqual(live, any(status)) || p.onlyLacksGeneration(status) || p.memory.status == sum(status, live) {
		return nil
	}
	stored, err := p.kind.UpdateStatus(ctx, identity(p.parent), func(obj *unstructured.Unstructured) error {
		if p.Spec.Decorator && !reflect.DeepEqual(obj.Object["status"], p.parent.Object["status"]) {
			return p.kind.Overtaken(obj) // The hook passes on the status of the target's own controller.
		}
		obj.Object["status"] = status
		return nil
	})
	if err == nil {
		p.memory.status = sum(status, stored.Object["status"])
	}
	return failedTo("save the status", err)
}

// onlyLacksGeneration recognises, also after a restart, a schema that prunes
// observedGeneration: we have written this status, and never without that field.
func (p *pass) onlyLacksGeneration(status map[string]any) bool {
	live, ok := p.parent.Object["status"].(map[string]any)
	if !ok || p.Spec.Decorator || live[observedGeneration] != nil {
		return false
	}
	rest := maps.Clone(status)
	delete(rest, observedGeneration)
	return reflect.DeepEqual(rest, live) && slices.ContainsFunc(p.parent.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool {
		return e.Manager == p.options.FieldManager && e.Subresource == "status"
	})
}

func sum(sent, stored any) [sha256.Size]byte {
	data, _ := json.Marshal([]any{sent, stored}) // Both came from JSON.
	return sha256.Sum256(data)
}

// identity names an object without being the pass's copy, which a save would change.
func identity(obj *unstructured.Unstructured) *unstructured.Unstructured {
	named := &unstructured.Unstructured{}
	named.SetNamespace(obj.GetNamespace())
	named.SetName(obj.GetName())
	named.SetUID(obj.GetUID())
	return named
}

// saveMetadata merges a decorator's labels and annotations into its target.
func (p *pass) saveMetadata(ctx context.Context, answer *protocol.Answer) error {
	if len(answer.Labels)+len(answer.Annotations) == 0 {
		return nil
	}
	_, err := p.kind.Update(ctx, p.parent, func(obj *unstructured.Unstructured) error {
		merge(obj.GetLabels(), answer.Labels, obj.SetLabels)
		merge(obj.GetAnnotations(), answer.Annotations, obj.SetAnnotations)
		return nil
	})
	return failedTo("save the labels and annotations", err)
}

func merge(current map[string]string, changes map[string]*string, set func(map[string]string)) {
	merged := map[string]string{}
	maps.Copy(merged, current)
	for key, value := range changes {
		if delete(merged, key); value != nil {
			merged[key] = *value
		}
	}
	if !maps.Equal(merged, current) {
		set(merged)
	}
}

// failedTo lets pass that the parent has gone.
func failedTo(what string, err error) error {
	if err == nil || apierrors.IsNotFound(err) {
		return nil
	}
	return fmt.Errorf("cannot %s: %w", what, err)
}
