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
	status := member(reflect.ValueOf(obj), "status")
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
	field := member(reflect.ValueOf(obj), "status")
	data, err := json.Marshal(status)
	if err != nil || !field.IsValid() {
		return err
	}
	field.SetZero()
	return utiljson.Unmarshal(data, field.Addr().Interface())
}

// Conditions points at obj's status.conditions, if those are metav1.Conditions, or is nil.
func Conditions(obj Object) *[]metav1.Condition {
	field := member(member(reflect.ValueOf(obj), "status"), "conditions")
	if !field.IsValid() {
		return nil
	}
	list, _ := field.Addr().Interface().(*[]metav1.Condition)
	return list
}

func observedGeneration(obj Object) reflect.Value {
	return member(member(reflect.ValueOf(obj), "status"), "observedGeneration")
}

// CopyObservedGeneration gives to the status.observedGeneration of from, where both have one.
func CopyObservedGeneration(to, from Object) {
	if field, value := observedGeneration(to), observedGeneration(from); field.IsValid() && value.IsValid() {
		field.Set(value)
	}
}

// Unobserved reports whether obj's status.observedGeneration is behind, if it can have one.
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

// member finds the field of struct v that has the given JSON name.
func member(v reflect.Value, name string) reflect.Value {
	if v = reflect.Indirect(v); v.Kind() != reflect.Struct {
		return reflect.Value{}
	}
	key := memberKey{v.Type(), name}
	path, known := memberPaths.Load(key)
	if !known {
		path, _ = memberPaths.LoadOrStore(key, pathTo(v.Type(), name))
	}
	if len(path.([]int)) == 0 {
		return reflect.Value{}
	}
	found, _ := v.FieldByIndexErr(path.([]int)) // Behind a nil pointer there is none.
	return found
}

type memberKey struct {
	of   reflect.Type
	name string
}

var memberPaths sync.Map // of []int, by memberKey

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

// SameButForStatus reports whether a and b differ only in their status and in
// the bookkeeping that a status write moves.
func SameButForStatus(a, b Object) bool {
	return reflect.DeepEqual(WithoutStatus(a), WithoutStatus(b))
}

// WithoutStatus returns a shallow copy of obj with no status and no bookkeeping.
func WithoutStatus(obj Object) Object {
	bare := ShallowCopy(obj) // Not deep, since this runs per event.
	if u, ok := bare.(runtime.Unstructured); ok {
		delete(u.UnstructuredContent(), "status")
	} else if status := member(reflect.ValueOf(bare), "status"); status.IsValid() {
		status.SetZero()
	}
	bare.SetResourceVersion("")
	bare.SetGeneration(0)
	bare.SetManagedFields(nil)
	return bare
}
