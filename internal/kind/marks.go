package kind

import (
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/shard"
)

// isMark reports whether a label or annotation is one that the library keeps. Each
// is about the one object that has it, and must not travel with copied metadata.
func isMark(key string) bool {
	return key == object.OwnerLabel || key == object.OwnerAnnotation || shard.IsLabel(key)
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

func dropMarks(obj metav1.Object) { keepMarks(obj, &metav1.ObjectMeta{}) }

func withMarks(given, stored map[string]string) (result map[string]string, changed bool) {
	result = given
	for _, keys := range [...]map[string]string{given, stored} {
		for key := range keys {
			if !isMark(key) || result[key] == stored[key] {
				continue
			}
			if !changed {
				result, changed = maps.Clone(given), true
			}
			if delete(result, key); stored[key] != "" {
				result = with(result, key, stored[key])
			}
		}
	}
	return result, changed
}

// dropMarkFields is dropMarks for the JSON form of an object.
func dropMarkFields(body map[string]any) {
	metadata, _ := body["metadata"].(map[string]any)
	for _, section := range [...]string{"labels", "annotations"} {
		pairs, _ := metadata[section].(map[string]any)
		before := len(pairs)
		if maps.DeleteFunc(pairs, func(key string, _ any) bool { return isMark(key) }); before > 0 && len(pairs) == 0 {
			delete(metadata, section)
		}
	}
}
