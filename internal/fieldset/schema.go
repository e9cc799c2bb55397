package fieldset

import (
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// Schema is the part of a CRD's schema that gives defaults. A nil Schema has none.
type Schema struct {
	Default              json.RawMessage    `json:"default"`
	Properties           map[string]*Schema `json:"properties"`
	Items                *Schema            `json:"items"`
	AdditionalProperties json.RawMessage    `json:"additionalProperties"` // A schema or a bool.
}

// FindSchema returns the schema of kind in an OpenAPI v3 document, or nil.
func FindSchema(document []byte, kind schema.GroupVersionKind) *Schema {
	var parsed struct {
		Components struct {
			Schemas map[string]struct {
				Schema
				Kinds []schema.GroupVersionKind `json:"x-kubernetes-group-version-kind"`
			}
		}
	}
	if json.Unmarshal(document, &parsed) != nil {
		return nil
	}
	for _, candidate := range parsed.Components.Schemas {
		if slices.Contains(candidate.Kinds, kind) {
			return &candidate.Schema
		}
	}
	return nil
}

func (s *Schema) property(name string) *Schema {
	if s == nil {
		return nil
	}
	property := s.Properties[name]
	if property == nil && json.Unmarshal(s.AdditionalProperties, &property) != nil {
		return nil
	}
	return property
}

func (s *Schema) item() *Schema {
	if s == nil {
		return nil
	}
	return s.Items
}

func (s *Schema) defaultValue() (value any, ok bool) {
	ok = s != nil && utiljson.Unmarshal(s.Default, &value) == nil
	return value, ok
}
