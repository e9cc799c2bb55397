package kind

import (
	"maps"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/shard"
)

// IsMark reports whether a label or annotation is a mark: one that the library sets.
// Each is about the one object that has it, and must not travel with copied metadata.
func IsMark(key string) bool {
	return key == object.OwnerLabel || key == object.OwnerAnnotation || shard.IsLabel(key) || strings.HasPrefix(key, object.SharePrefix)
}

// keepMarks gives obj the marks of stored and no others. It modifies no map.
func keepMarks(obj, stored metav1.Object) {
	if labels, changed := withMarks(obj.GetLabels(), stored.GetLabels()); changed {
		obj.SetLabels(labels)
	}
	if annotations, changed := withMarks(obj.GetAnnotations(), stored.GetAnnotations()); changed {
		obj.SetAnnotations(annotations)
	}
}

func withMarks(given, stored map[string]string) (result map[string]string, changed bool) {
	result = given
	for _, keys := range [...]map[string]string{given, stored} {
		for key := range keys {
			if !IsMark(key) || result[key] == stored[key] {
				continue
			}
			if !changed {
				result, changed = maps.Clone(given), true
			}
			if delete(result, key); stored[key] != "" {
				result = object.With(result, key, stored[key])
			}
		}
	}
	return result, changed
}
