package kind

import (
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/fieldset"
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

// keepSelectorMark leaves the owner label in a selector that has it. An earlier
// release let a reconciler copy it there, and a workload's selector is immutable.
func keepSelectorMark(desired fieldset.Desired, live *cache.Entry) {
	stored, _ := object.Fields(live.Object) // It came from the server.
	uid, found, _ := unstructured.NestedString(stored, "spec", "selector", "matchLabels", object.OwnerLabel)
	for _, fields := range [...]map[string]any{desired.Body, desired.Values} {
		spec, _ := fields["spec"].(map[string]any)
		if found && spec["selector"] != nil && spec["template"] != nil {
			object.Section(object.Section(spec, "selector"), "matchLabels")[object.OwnerLabel] = uid
			object.Section(object.Section(object.Section(spec, "template"), "metadata"), "labels")[object.OwnerLabel] = uid
		}
	}
}

// HideOwnerLabel takes the owner label off a pass's copy until restore is called,
// since reconcilers copy its labels into selectors and Pod templates.
func HideOwnerLabel(obj metav1.Object) (restore func()) {
	labels := obj.GetLabels()
	uid, marked := labels[object.OwnerLabel]
	if !marked {
		return func() {}
	}
	delete(labels, object.OwnerLabel)
	obj.SetLabels(labels)
	return func() { obj.SetLabels(with(maps.Clone(obj.GetLabels()), object.OwnerLabel, uid)) }
}
