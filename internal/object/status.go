package object

import (
	"maps"
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Status returns obj's status without copying it, or nil if it has none.
func Status(obj Object) any {
	if u, ok := obj.(runtime.Unstructured); ok {
		return u.UnstructuredContent()["status"]
	}
	status := member(reflect.ValueOf(obj), "status")
	if !status.IsValid() {
		return nil
	}
	return status.Addr().Interface() // A pointer, so that every MarshalJSON is found.
}

// SetObservedGeneration sets status.observedGeneration, if obj has that field.
func SetObservedGeneration(obj Object, generation int64) {
	field := member(member(reflect.ValueOf(obj), "status"), "observedGeneration")
	if field.Kind() == reflect.Pointer {
		field.Set(reflect.New(field.Type().Elem()))
		field = field.Elem()
	}
	if field.CanInt() {
		field.SetInt(generation)
	}
}

// member finds the field of struct v that has the given JSON name.
func member(v reflect.Value, name string) reflect.Value {
	if v = reflect.Indirect(v); v.Kind() != reflect.Struct {
		return reflect.Value{}
	}
	for i := range v.NumField() {
		field := v.Type().Field(i)
		tagged, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if tagged == name && field.IsExported() {
			return v.Field(i)
		}
		if tagged == "" && field.Anonymous {
			if found := member(v.Field(i), name); found.IsValid() {
				return found
			}
		}
	}
	return reflect.Value{}
}

// SameButForStatus reports whether a and b differ only in their status and in
// the bookkeeping that a status write moves.
func SameButForStatus(a, b Object) bool {
	return reflect.DeepEqual(withoutStatus(a), withoutStatus(b))
}

// withoutStatus returns a shallow copy where it can, since it runs per event.
func withoutStatus(obj Object) any {
	if u, ok := obj.(runtime.Unstructured); ok {
		fields := maps.Clone(u.UnstructuredContent())
		metadata := maps.Clone(Section(fields, "metadata"))
		delete(metadata, "resourceVersion")
		delete(metadata, "generation")
		delete(fields, "status")
		fields["metadata"] = metadata
		return fields
	}
	bare := reflect.New(reflect.TypeOf(obj).Elem())
	bare.Elem().Set(reflect.ValueOf(obj).Elem())
	if embedsPointer(bare.Elem().Type()) {
		bare = reflect.ValueOf(obj.DeepCopyObject())
	}
	if status := member(bare, "status"); status.IsValid() {
		status.SetZero()
	}
	meta := bare.Interface().(metav1.Object)
	meta.SetResourceVersion("")
	meta.SetGeneration(0)
	return meta
}

func embedsPointer(t reflect.Type) bool {
	for field := range t.Fields() {
		if field.Anonymous && (field.Type.Kind() != reflect.Struct || embedsPointer(field.Type)) {
			return true
		}
	}
	return false
}
