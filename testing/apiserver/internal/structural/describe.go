package structural

import (
	"encoding"
	"encoding/json"
	"reflect"
	"slices"

	"k8s.io/kube-openapi/pkg/validation/spec"
)

// describe returns s, which is the schema that is in force for a Go type, with
// the rest of the type spelled out. What it adds is neither pruned nor checked,
// so that keeps unknown fields, may be null, and has nothing required.
func describe(s spec.Schema, t reflect.Type, outer []reflect.Type) spec.Schema {
	t = indirect(t)
	if encodesItself(t) || slices.Contains(outer, t) {
		return s
	}
	outer = append(outer, t)
	var inner spec.Schema
	switch t.Kind() {
	case reflect.Struct:
		inForce := s.Properties
		s.Type, s.Properties = spec.StringOrArray{"object"}, nil
		for name, member := range jsonFields(t, nil) {
			s.SetProperty(name, describe(orAnything(inForce[name]), member, outer))
		}
	case reflect.Map:
		s.Type = spec.StringOrArray{"object"}
		s.AdditionalProperties = &spec.SchemaOrBool{Allows: true, Schema: new(describe(orAnything(inner), t.Elem(), outer))}
	case reflect.Slice, reflect.Array:
		if t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8 {
			return *spec.StrFmtProperty("byte").AsNullable()
		}
		if s.Items != nil {
			inner = *s.Items.Schema
		} else {
			s = *spec.ArrayProperty(nil).AsNullable()
			s.AddExtension(listType, "atomic")
		}
		s.Items = &spec.SchemaOrArray{Schema: new(describe(orAnything(inner), t.Elem(), outer))}
	case reflect.Interface:
	default:
		return spec.Schema{SchemaProps: spec.SchemaProps{Type: spec.StringOrArray{scalarType(t)}, Nullable: s.Nullable}}
	}
	return s
}

// orAnything returns s if it has a type, and else a schema that allows any value.
func orAnything(s spec.Schema) spec.Schema {
	if len(s.Type) == 0 {
		s.Nullable = true
		s.AddExtension(preserveUnknown, true)
	}
	return s
}

func encodesItself(t reflect.Type) bool {
	pointer := reflect.PointerTo(t)
	return pointer.Implements(reflect.TypeFor[json.Marshaler]()) || pointer.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}

func scalarType(t reflect.Type) string {
	switch zero := reflect.Zero(t); {
	case zero.CanInt(), zero.CanUint():
		return "integer"
	case zero.CanFloat():
		return "number"
	case t.Kind() == reflect.Bool:
		return "boolean"
	}
	return "string"
}
