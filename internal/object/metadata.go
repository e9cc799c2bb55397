package object

import (
	"maps"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// CopyMetadata gives to the metadata of from, sharing its maps and lists.
func CopyMetadata(to, from metav1.Object) {
	to.SetLabels(from.GetLabels())
	to.SetAnnotations(from.GetAnnotations())
	to.SetGenerateName(from.GetGenerateName())
	to.SetCreationTimestamp(from.GetCreationTimestamp())
	to.SetManagedFields(from.GetManagedFields())
	CopyIdentity(to, from)
}

// CopyIdentity is CopyMetadata for what the loop cannot do without.
func CopyIdentity(to, from metav1.Object) {
	to.SetName(from.GetName())
	to.SetNamespace(from.GetNamespace())
	to.SetUID(from.GetUID())
	to.SetResourceVersion(from.GetResourceVersion())
	to.SetGeneration(from.GetGeneration())
	to.SetDeletionTimestamp(from.GetDeletionTimestamp())
	to.SetDeletionGracePeriodSeconds(from.GetDeletionGracePeriodSeconds())
	to.SetFinalizers(from.GetFinalizers())
	to.SetOwnerReferences(from.GetOwnerReferences())
}

// ShallowCopy returns a copy of obj whose kind and metadata fields can be set
// without touching obj.
func ShallowCopy(obj Object) Object {
	original := reflect.ValueOf(obj).Elem()
	if embedsPointer(original.Type()) {
		return Copy(obj)
	}
	shallow := reflect.New(original.Type())
	shallow.Elem().Set(original)
	if u, ok := shallow.Interface().(runtime.Unstructured); ok {
		fields := maps.Clone(u.UnstructuredContent())
		fields["metadata"] = maps.Clone(Section(fields, "metadata"))
		u.SetUnstructuredContent(fields)
	}
	return shallow.Interface().(Object)
}

func embedsPointer(t reflect.Type) bool {
	for field := range t.Fields() {
		if field.Anonymous && (field.Type.Kind() != reflect.Struct || embedsPointer(field.Type)) {
			return true
		}
	}
	return false
}
