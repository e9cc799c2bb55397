package object

import (
	"encoding/json"
	"reflect"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// Status returns obj's status without copying it, or nil if it has none.
func Status(obj Object) any {
	if u, ok := obj.(runtime.Unstructured); ok {
		return u.UnstructuredContent()["status"]
	}
	status := jsonField(reflect.ValueOf(obj), "status")
	if !status.IsValid() {
		return nil
	}
	return status.Addr().Interface() // A pointer, so that every MarshalJSON is found.
}

// SetStatus replaces obj's status with one in JSON form.
func SetStatus(obj Object, status any) error {
	if u, ok := obj.(runtime.Unstructured); ok {
		u.UnstructuredContent()["status"] = runtime.DeepCopyJSONValue(status)
		return nil
	}
	field := jsonField(reflect.ValueOf(obj), "status")
	data, err := json.Marshal(status)
	if err != nil || !field.IsValid() {
		return err
	}
	field.SetZero()
	return utiljson.Unmarshal(data, field.Addr().Interface())
}

// Conditions returns a pointer to obj's status.conditions, or nil unless those are metav1.Conditions.
func Conditions(obj Object) *[]metav1.Condition {
	field := jsonField(jsonField(reflect.ValueOf(obj), "status"), "conditions")
	if !field.IsValid() {
		return nil
	}
	list, _ := field.Addr().Interface().(*[]metav1.Condition)
	return list
}

func observedGeneration(obj Object) reflect.Value {
	return jsonField(jsonField(reflect.ValueOf(obj), "status"), "observedGeneration")
}

// CopyObservedGeneration copies status.observedGeneration, if both objects have that field.
func CopyObservedGeneration(to, from Object) {
	if field, value := observedGeneration(to), observedGeneration(from); field.IsValid() && value.IsValid() {
		field.Set(value)
	}
}

// Unobserved reports whether obj's status.observedGeneration is behind its generation.
// It is false for a Go type without that field.
func Unobserved(obj Object) bool {
	if u, ok := obj.(runtime.Unstructured); ok {
		status, _ := u.UnstructuredContent()["status"].(map[string]any)
		observed, _ := status["observedGeneration"].(int64)
		return observed < obj.GetGeneration()
	}
	field := observedGeneration(obj)
	if field.Kind() == reflect.Pointer && field.IsNil() {
		return true
	}
	field = reflect.Indirect(field)
	return field.CanInt() && field.Int() < obj.GetGeneration()
}

// SetObservedGeneration sets status.observedGeneration, if obj has that field.
func SetObservedGeneration(obj Object, generation int64) {
	field := observedGeneration(obj)
	if field.Kind() == reflect.Pointer && reflect.Zero(field.Type().Elem()).CanInt() {
		field.Set(reflect.New(field.Type().Elem()))
		field = field.Elem()
	}
	if field.CanInt() {
		field.SetInt(generation)
	}
}

// jsonField finds the field of struct v that has the given JSON name.
func jsonField(v reflect.Value, name string) reflect.Value {
	if v = reflect.Indirect(v); v.Kind() != reflect.Struct {
		return reflect.Value{}
	}
	key := fieldKey{v.Type(), name}
	path, known := fieldPaths.Load(key)
	if !known {
		path, _ = fieldPaths.LoadOrStore(key, pathTo(v.Type(), name))
	}
	if len(path.([]int)) == 0 {
		return reflect.Value{}
	}
	found, _ := v.FieldByIndexErr(path.([]int)) // Behind a nil pointer there is none.
	return found
}

type fieldKey struct {
	of   reflect.Type
	name string
}

var fieldPaths sync.Map // of []int, by fieldKey

func pathTo(t reflect.Type, name string) []int {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	for i := range t.NumField() {
		field := t.Field(i)
		tagged, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if tagged == name && field.IsExported() {
			return []int{i}
		}
		if tagged == "" && field.Anonymous {
			if below := pathTo(field.Type, name); below != nil {
				return append([]int{i}, below...)
			}
		}
	}
	return nil
}

// SameButForStatus reports whether a and b differ only in status, resourceVersion,
// generation and managedFields, all of which a status write can change.
func SameButForStatus(a, b Object) bool {
	return reflect.DeepEqual(WithoutStatus(a), WithoutStatus(b))
}

// WithoutStatus returns a shallow copy of obj with no status, resourceVersion, generation or managedFields.
func WithoutStatus(obj Object) Object {
	bare := ShallowCopy(obj) // Not deep, since this runs per event.
	if u, ok := bare.(runtime.Unstructured); ok {
		delete(u.UnstructuredContent(), "status")
	} else if status := jsonField(reflect.ValueOf(bare), "status"); status.IsValid() {
		status.SetZero()
	}
	bare.SetResourceVersion("")
	bare.SetGeneration(0)
	bare.SetManagedFields(nil)
	return bare
}
