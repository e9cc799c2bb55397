package endstate

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
)

// AsJSON returns outside state as decoded JSON. It refuses state that would look
// the same whatever it held.
func AsJSON(state any) (value any, _ error) {
	data, err := json.Marshal(state) // It refuses a cycle, on which opaque would not end.
	if err != nil {
		return nil, err
	}
	if t := opaque(reflect.ValueOf(state)); t != nil {
		return nil, fmt.Errorf("%v has no exported field", t)
	}
	err = json.Unmarshal(data, &value)
	return value, err
}

// opaque returns the type of a struct in v, outside any other, of which JSON shows nothing.
func opaque(v reflect.Value) reflect.Type {
	if !v.IsValid() || reflect.PointerTo(v.Type()).Implements(marshaler) || reflect.PointerTo(v.Type()).Implements(textMarshaler) {
		return nil
	}
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return opaque(v.Elem())
	case reflect.Slice, reflect.Array, reflect.Map:
		for _, item := range v.Seq2() {
			if t := opaque(item); t != nil {
				return t
			}
		}
	case reflect.Struct:
		shown := func(f reflect.StructField) bool { return f.IsExported() && !f.Anonymous }
		if v.NumField() > 0 && !slices.ContainsFunc(reflect.VisibleFields(v.Type()), shown) {
			return v.Type()
		}
	default:
	}
	return nil
}

var marshaler, textMarshaler = reflect.TypeFor[json.Marshaler](), reflect.TypeFor[encoding.TextMarshaler]()
