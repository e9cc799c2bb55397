package object

import (
	"encoding/json"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// BlankStatus returns an empty object of obj's Go type whose status has a zero
// struct wherever obj's has one behind a pointer or in a map. Its JSON form so
// shows what a field that was never set looks like.
func BlankStatus(obj Object) Object {
	blank := reflect.New(reflect.TypeOf(obj).Elem())
	if status := member(reflect.ValueOf(obj), "status"); status.IsValid() {
		mirror(member(blank, "status"), status)
	}
	return blank.Interface().(Object)
}

// isRecord reports whether t, behind any pointer, is a struct that encodes field by field.
func isRecord(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t.Kind() == reflect.Struct && !reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]())
}

func mirror(blank, v reflect.Value) {
	switch {
	case !blank.CanSet() || v.IsZero():
	case v.Kind() == reflect.Map && isRecord(v.Type().Elem()):
		blank.Set(reflect.MakeMap(v.Type()))
		for key, value := range v.Seq2() {
			item := reflect.New(value.Type()).Elem()
			mirror(item, value)
			blank.SetMapIndex(key, item)
		}
	case !isRecord(v.Type()):
	case v.Kind() == reflect.Pointer:
		blank.Set(reflect.New(v.Type().Elem()))
		mirror(blank.Elem(), v.Elem())
	default:
		for i := range v.NumField() {
			mirror(blank.Field(i), v.Field(i))
		}
	}
}

// AllConditions points at every list of metav1.Conditions in obj's status that lies in no list or map.
func AllConditions(obj Object) (lists []*[]metav1.Condition) {
	var walk func(v reflect.Value)
	walk = func(v reflect.Value) {
		if v = reflect.Indirect(v); !v.IsValid() || !v.CanInterface() {
			return
		} else if list, ok := v.Addr().Interface().(*[]metav1.Condition); ok {
			lists = append(lists, list)
		} else if isRecord(v.Type()) {
			for i := range v.NumField() {
				walk(v.Field(i))
			}
		}
	}
	walk(member(reflect.ValueOf(obj), "status"))
	return lists
}
