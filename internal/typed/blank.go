package typed

import (
	"encoding"
	"encoding/json"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Blank stands for an empty value that is sent, although its Go type does not tell it from an
// absent one. So an object that lacks the field has the right value.
type Blank struct{ Value any }

// MarshalJSON encodes the value.
func (b Blank) MarshalJSON() ([]byte, error) { return json.Marshal(b.Value) }

// BlankOf returns the Blank for a struct field that is empty on purpose: a list that is not nil,
// which omitempty would hide, or a selector that is always encoded, which selects everything.
// If alone is set, v is all there is in a built-in struct, so a number counts too, like the seconds of a sleep.
func BlankOf(v reflect.Value, omitted, alone bool) (Blank, bool) {
	switch t := v.Type(); {
	case t.Kind() == reflect.Slice && omitted && !v.IsNil() && v.Len() == 0:
		if t.Elem().Kind() != reflect.Uint8 && !has[json.Marshaler](t) && !has[encoding.TextMarshaler](t) {
			return Blank{[]any{}}, true
		}
	case t == reflect.TypeFor[metav1.LabelSelector]() && !omitted && v.IsZero():
		return Blank{map[string]any{}}, true
	case alone && !omitted && v.CanInt() && v.IsZero():
		return Blank{int64(0)}, true
	}
	return Blank{}, false
}

// ZeroIsAValue reports whether a zero value without omitempty counts as set. That is so
// for numbers, bools, and structs that contain such a field.
func ZeroIsAValue(value reflect.Value, encoded any) bool {
	switch encoded := encoded.(type) {
	case bool, int64, uint64, float64:
		return value.Kind() != reflect.Struct // Not an IntOrString.
	case map[string]any:
		for _, member := range encoded {
			if _, blank := member.(Blank); !blank {
				return true
			}
		}
	}
	return false
}
