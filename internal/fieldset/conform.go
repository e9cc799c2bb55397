package fieldset

import (
	"github.com/evenkeel-dev/evenkeel/internal/openapi"
	"github.com/evenkeel-dev/evenkeel/internal/typed"
)

// DropNulls removes from d's Body the nulls that stand for an absent field, as those of a
// rendered chart or a converted struct do. It keeps those that the server would store.
func (d Desired) DropNulls() { d.dropNulls(make(Path, 0, 12), d.Body) }

func (d Desired) dropNulls(p Path, value any) {
	switch value := value.(type) {
	case map[string]any:
		for name, member := range value {
			if at := p.Field(name); member != nil {
				d.dropNulls(at, member)
			} else if !d.takesNull(at) {
				delete(value, name)
			}
		}
	case []any:
		for i, item := range value {
			d.dropNulls(p.Item(value, i), item)
		}
	}
}

func (d Desired) takesNull(p Path) bool {
	if _, field := p.Tail(); p[0].Field == "metadata" || p[0].Field == "status" || field == "creationTimestamp" {
		return false
	} else if d.schemaAt(nil) == nil {
		return !d.BuiltIn
	}
	return d.schemaAt(p).TakesNull()
}

// FillRequired adds to d's Body the empty values that a CRD requires. whole returns the JSON
// form of the Go value, with its zero values and nulls.
func (d Desired) FillRequired(whole func() map[string]any) {
	fillRequired(make(Path, 0, 12), d.Body, d.schemaAt(nil), whole)
}

func fillRequired(p Path, value any, schema *openapi.Schema, whole func() map[string]any) {
	if schema == nil {
		return
	}
	switch value := value.(type) {
	case map[string]any:
		for name, member := range value {
			property := schema.Property(name)
			if _, selector := unwrap(member).(map[string]any); isBlank(member) && selector && property != nil && property.RawDefault != nil {
				delete(value, name) // Go's zero value does not override a default.
			} else if len(p) > 0 || name != "metadata" {
				fillRequired(p.Field(name), member, property, whole)
			}
		}
		for _, name := range schema.Required {
			property := schema.Property(name)
			if _, named := value[name]; named || property == nil || property.RawDefault != nil || len(p) == 0 && isHeader(name) {
				continue
			}
			if zero, known := asMap(p.In(whole()))[name]; known {
				if empty, ok := emptyOf(p.Field(name), zero, property, whole); ok {
					value[name] = typed.Blank{Value: empty}
				}
			}
		}
	case []any:
		for i, item := range value {
			fillRequired(p.Item(value, i), item, schema.Item(), whole)
		}
	}
}

// emptyOf returns the least value that stands for a Go zero value. A nil pointer has none.
func emptyOf(p Path, zero any, schema *openapi.Schema, whole func() map[string]any) (_ any, ok bool) {
	switch {
	case asMap(zero) != nil:
		fields := map[string]any{}
		fillRequired(p, fields, schema, whole)
		return fields, true
	case zero != nil || schema.TakesNull():
		return zero, true
	case schema.Type == "array":
		return []any{}, true
	}
	return map[string]any{}, schema.IsMap()
}

// isHeader reports whether a top-level field is no part of what an apply describes.
func isHeader(name string) bool {
	return name == "apiVersion" || name == "kind" || name == "metadata" || name == "status"
}
