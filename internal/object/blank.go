package object

import (
	"encoding/json"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// BlankStatus returns an empty object of obj's Go type whose status has a zero struct wherever obj's has
// one behind a pointer or in a map. Its JSON therefore has the encoding of each field when that is unset.
func BlankStatus(obj Object) Object {
	blank := reflect.New(reflect.TypeOf(obj).Elem())
	if status := jsonField(reflect.ValueOf(obj), "status"); status.IsValid() {
		addZeroStructs(jsonField(blank, "status"), status)
	}
	return blank.Interface().(Object)
}

// isPlainStruct reports whether t, behind any pointer, is a struct with no MarshalJSON of its own.
func isPlainStruct(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t.Kind() == reflect.Struct && !reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]())
}

func addZeroStructs(blank, v reflect.Value) {
	switch {
	case !blank.CanSet() || v.IsZero():
	case v.Kind() == reflect.Map && isPlainStruct(v.Type().Elem()):
		blank.Set(reflect.MakeMap(v.Type()))
		for key, value := range v.Seq2() {
			item := reflect.New(value.Type()).Elem()
			addZeroStructs(item, value)
			blank.SetMapIndex(key, item)
		}
	case !isPlainStruct(v.Type()):
	case v.Kind() == reflect.Pointer:
		blank.Set(reflect.New(v.Type().Elem()))
		addZeroStructs(blank.Elem(), v.Elem())
	default:
		for i := range v.NumField() {
			addZeroStructs(blank.Field(i), v.Field(i))
		}
	}
}

// AllConditions returns pointers to the []metav1.Condition in obj's status, except those
// inside a list or map.
func AllConditions(obj Object) (lists []*[]metav1.Condition) {
	var walk func(v reflect.Value)
	walk = func(v reflect.Value) {
		if v = reflect.Indirect(v); !v.IsValid() || !v.CanInterface() {
			return
		} else if list, ok := v.Addr().Interface().(*[]metav1.Condition); ok {
			lists = append(lists, list)
		} else if isPlainStruct(v.Type()) {
			for i := range v.NumField() {
				walk(v.Field(i))
			}
		}
	}
	walk(jsonField(reflect.ValueOf(obj), "status"))
	return lists
}
