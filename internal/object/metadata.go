package object

import (
	"maps"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// CopyMetadata copies the metadata of from into to. They share its maps and slices afterwards.
func CopyMetadata(to, from metav1.Object) {
	to.SetLabels(from.GetLabels())
	to.SetAnnotations(from.GetAnnotations())
	to.SetGenerateName(from.GetGenerateName())
	to.SetCreationTimestamp(from.GetCreationTimestamp())
	to.SetManagedFields(from.GetManagedFields())
	CopyIdentity(to, from)
}

// CopyIdentity is like CopyMetadata, but copies only the fields that the loop itself needs.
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

// Header returns the kind and metadata in an object's fields. An unknown field in metadata is an error.
func Header(fields map[string]any) (*metav1.PartialObjectMetadata, error) {
	header := &metav1.PartialObjectMetadata{}
	metadata, plain := fields["metadata"].(map[string]any)
	for name, value := range metadata {
		switch name {
		case "name":
			header.Name, plain = value.(string)
		case "namespace":
			header.Namespace, plain = value.(string)
		case "labels":
			header.Labels, plain = stringMap(value)
		case "annotations":
			header.Annotations, plain = stringMap(value)
		default:
			plain = false
		}
		if !plain {
			break
		}
	}
	if plain && fields["apiVersion"] == nil && fields["kind"] == nil {
		return header, nil
	}
	*header = metav1.PartialObjectMetadata{}
	return header, FromFields(map[string]any{"apiVersion": fields["apiVersion"], "kind": fields["kind"], "metadata": fields["metadata"]}, header)
}

func stringMap(value any) (map[string]string, bool) {
	fields, ok := value.(map[string]any)
	texts := make(map[string]string, len(fields))
	for name, field := range fields {
		if texts[name], ok = field.(string); !ok {
			break
		}
	}
	return texts, ok
}
