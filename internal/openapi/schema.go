// Package openapi reads what a server's OpenAPI v3 document says about the fields of a kind.
package openapi

import (
	"encoding/json"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// Schema describes one value. Its methods accept a nil Schema, which knows nothing.
type Schema struct {
	Type       string             `json:"type"`
	Nullable   bool               `json:"nullable"`
	Required   []string           `json:"required"`
	RawDefault json.RawMessage    `json:"default"`
	Properties map[string]*Schema `json:"properties"`
	Additional additional         `json:"additionalProperties"`
	Items      *Schema            `json:"items"`
	Ref        string             `json:"$ref"`
	AllOf      []*Schema          `json:"allOf"`

	ListType      string   `json:"x-kubernetes-list-type"`
	ListKeys      []string `json:"x-kubernetes-list-map-keys"`
	MapType       string   `json:"x-kubernetes-map-type"`
	PatchStrategy string   `json:"x-kubernetes-patch-strategy"`
	PatchKey      string   `json:"x-kubernetes-patch-merge-key"`
	KeepsUnknown  bool     `json:"x-kubernetes-preserve-unknown-fields"`
}

// additional is a schema, or a bool that allows or forbids everything.
type additional struct{ schema *Schema }

func (a *additional) UnmarshalJSON(data []byte) error {
	switch string(data) {
	case "true":
		a.schema = anything()
	case "false":
	default:
		return json.Unmarshal(data, &a.schema)
	}
	return nil
}

func anything() *Schema { return &Schema{Nullable: true, KeepsUnknown: true} }

// Find returns the schemas that a document has of the given kinds.
func Find(document []byte, kinds map[schema.GroupVersionKind]bool) map[schema.GroupVersionKind]*Schema {
	var parsed struct {
		Components struct {
			Schemas map[string]*struct {
				Schema
				Kinds []schema.GroupVersionKind `json:"x-kubernetes-group-version-kind"`
			}
		}
	}
	if json.Unmarshal(document, &parsed) != nil {
		return nil
	}
	found, named := map[schema.GroupVersionKind]*Schema{}, map[string]*Schema{}
	for name, candidate := range parsed.Components.Schemas {
		if candidate == nil {
			continue
		}
		named[name] = &candidate.Schema
		for _, kind := range candidate.Kinds {
			if kinds[kind] {
				found[kind] = named[name]
			}
		}
	}
	seen := map[*Schema]bool{}
	for _, s := range found {
		s.resolve(named, seen)
	}
	return found
}

// resolve copies into each reference what it refers to.
func (s *Schema) resolve(named map[string]*Schema, seen map[*Schema]bool) {
	if s == nil || seen[s] {
		return
	}
	seen[s] = true
	if len(s.AllOf) == 1 && s.AllOf[0] != nil && s.AllOf[0].Ref != "" { // A reference that has siblings is wrapped.
		s.Ref = s.AllOf[0].Ref
	}
	s.AllOf = nil
	if target := named[path.Base(s.Ref)]; target != nil {
		s.Type, s.Required, s.Properties, s.Additional, s.Items = target.Type, target.Required, target.Properties, target.Additional, target.Items
		if s.KeepsUnknown = s.KeepsUnknown || target.KeepsUnknown; s.MapType == "" {
			s.MapType = target.MapType
		}
	}
	for _, property := range s.Properties {
		property.resolve(named, seen)
	}
	s.Additional.schema.resolve(named, seen)
	s.Items.resolve(named, seen)
}

// Property returns the schema of a member of an object.
func (s *Schema) Property(name string) *Schema {
	switch {
	case s == nil:
		return nil
	case s.Properties[name] != nil:
		return s.Properties[name]
	case s.Additional.schema != nil:
		return s.Additional.schema
	case s.KeepsUnknown || strings.HasSuffix(s.Ref, ".RawExtension"):
		return anything()
	}
	return nil
}

// Item returns the schema of a list's items.
func (s *Schema) Item() *Schema {
	switch {
	case s == nil:
		return nil
	case s.Items == nil && s.KeepsUnknown:
		return anything()
	}
	return s.Items
}

// Default returns a new copy of the value that the server sets if there is none.
func (s *Schema) Default() (value any, ok bool) {
	ok = s != nil && s.RawDefault != nil && utiljson.Unmarshal(s.RawDefault, &value) == nil
	return value, ok
}

// Keys returns the fields that identify a list's items. keyed is false for a list that an
// apply replaces whole. A set is keyed, and has no such fields.
func (s *Schema) Keys() (fields []string, keyed bool) {
	switch {
	case s == nil:
		return nil, false
	case s.ListType != "":
		return s.ListKeys, s.ListType != "atomic"
	case s.PatchKey != "":
		fields = []string{s.PatchKey}
	}
	return fields, strings.Contains(s.PatchStrategy, "merge")
}

// Granular reports whether an apply is known to merge an object member by member.
func (s *Schema) Granular() bool {
	return s != nil && s.MapType != "atomic" && !strings.HasSuffix(s.Ref, ".RawExtension")
}

// IsMap reports whether the value is an object whose keys are data, and not the names of fields.
func (s *Schema) IsMap() bool { return s != nil && s.Additional.schema != nil }

// IsQuantity reports whether the server stores the value in a quantity's canonical form.
func (s *Schema) IsQuantity() bool { return s != nil && strings.HasSuffix(s.Ref, "resource.Quantity") }

// TakesNull reports whether the server stores a null here.
func (s *Schema) TakesNull() bool { return s != nil && s.Nullable }

// MayBeInteger is false if the value is known to have another type.
func (s *Schema) MayBeInteger() bool { return s == nil || s.Type == "" || s.Type == "integer" }
