package patch

import (
	"encoding"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// shape is the Go type at one place in a document, or nil where that is not known. It
// distinguishes a field that the type lacks from one that it omits when zero.
type shape struct {
	// Type is not embedded, since reflect.Type's Method would keep the linker from dropping any unused method.
	Type reflect.Type
}

// plain returns the type behind any pointers, or nil if it has an encoding of its own.
func (s shape) plain() reflect.Type {
	t := s.Type
	for t != nil && t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t == nil || reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]()) || reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextMarshaler]()) {
		return nil
	}
	return t
}

// element returns the shape of the items of a list, or of the values of a map.
func (s shape) element() shape {
	t := s.plain()
	if t == nil || t.Kind() != reflect.Slice && t.Kind() != reflect.Array && t.Kind() != reflect.Map {
		return shape{}
	}
	return shape{t.Elem()}
}

func (s shape) field(name string) shape {
	if fields := s.fields(); fields != nil {
		return fields[name]
	}
	return s.element()
}

var structFields sync.Map // of map[string]shape, by reflect.Type

// fields returns the fields of a struct by their JSON names, or nil.
func (s shape) fields() map[string]shape {
	t := s.plain()
	if t == nil || t.Kind() != reflect.Struct {
		return nil
	}
	if known, ok := structFields.Load(t); ok {
		return known.(map[string]shape)
	}
	fields, own := map[string]shape{}, map[string]shape{}
	for field := range t.Fields() {
		tag := field.Tag.Get("json")
		name, _, _ := strings.Cut(tag, ",")
		switch {
		case field.Anonymous && name == "" && shape{field.Type}.plain() != t:
			maps.Copy(fields, shape{field.Type}.fields())
		case !field.IsExported() || tag == "-":
		case name == "":
			own[field.Name] = shape{field.Type}
		default:
			own[name] = shape{field.Type}
		}
	}
	maps.Copy(fields, own)
	structFields.Store(t, fields)
	return fields
}

// isStructValue reports whether the type is a struct and not a pointer, so that it can
// be zero but not absent.
func (s shape) isStructValue() bool { return s.fields() != nil && s.Type.Kind() == reflect.Struct }

// zero returns the JSON form of the zero value, with a struct left empty, or nil if it has none.
func (s shape) zero() (value any) {
	switch {
	case s.Type == nil || s.Type.Kind() == reflect.Pointer:
		return nil
	case s.plain() == nil:
	case s.Type.Kind() == reflect.Struct || s.Type.Kind() == reflect.Map:
		return map[string]any{}
	case s.Type.Kind() == reflect.Slice && s.Type.Elem().Kind() == reflect.Uint8:
		return ""
	case s.Type.Kind() == reflect.Slice:
		return []any{}
	}
	if data, err := json.Marshal(reflect.New(s.Type).Interface()); err != nil || utiljson.Unmarshal(data, &value) != nil {
		return nil
	}
	return value
}

// unknown returns the path of a field of stored that the Go type does not know, or "".
// typed is stored after a round trip through that type.
func (s shape) unknown(typed, stored any) string {
	switch stored := stored.(type) {
	case map[string]any:
		typed, _ := typed.(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(stored)) {
			field := s.field(name)
			if _, decoded := typed[name]; !decoded && stored[name] != nil && field.Type == nil {
				return "." + name
			} else if below := field.unknown(typed[name], stored[name]); below != "" {
				return "." + name + below
			}
		}
	case []any:
		typed, _ := typed.([]any)
		for i, item := range stored {
			var decoded any
			if i < len(typed) {
				decoded = typed[i]
			}
			if below := s.element().unknown(decoded, item); below != "" {
				return "[" + strconv.Itoa(i) + "]" + below
			}
		}
	}
	return ""
}
