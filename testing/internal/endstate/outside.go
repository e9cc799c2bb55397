package endstate

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
)

// AsJSON returns state from outside the cluster as decoded JSON. It rejects state whose
// JSON would be the same whatever it held.
func AsJSON(state any) (value any, _ error) {
	data, err := json.Marshal(state) // This rejects a cycle, on which opaque would never return.
	if err != nil {
		return nil, err
	}
	if t := opaque(reflect.ValueOf(state)); t != nil {
		return nil, fmt.Errorf("%v has no exported field", t)
	}
	if err = json.Unmarshal(data, &value); isEmpty(value) {
		return map[string]any{}, err
	}
	return normalizeEmpty(value), err
}

func isEmpty(value any) bool {
	c := expand([]any{value})
	return value == nil || c.lists+c.maps == 1 && len(c.inner) == 0
}

// normalizeEmpty makes null, [] and {} equal: they differ only in whether a fake was ever filled.
func normalizeEmpty(value any) any {
	if isEmpty(value) {
		return []any{}
	}
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			value[i] = normalizeEmpty(item)
		}
	case map[string]any:
		for name, field := range value {
			value[name] = normalizeEmpty(field)
		}
	}
	return value
}

// opaque returns the type of an outermost struct in v that has fields, but none that JSON encodes.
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
