package structural

import (
	"errors"
	"maps"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

const (
	preserveUnknown  = "x-kubernetes-preserve-unknown-fields"
	embeddedResource = "x-kubernetes-embedded-resource"
	listType         = "x-kubernetes-list-type"
	listMapKeys      = "x-kubernetes-list-map-keys"
	mapType          = "x-kubernetes-map-type"
)

type props = apiextensions.JSONSchemaProps

// typeAndObjectMeta returns the fields that resources have without saying so.
func typeAndObjectMeta() []string { return []string{"apiVersion", "kind", "metadata"} }

// checkKeywords reports the keywords that a CRD may not use, or not together.
func checkKeywords(root *props, path *field.Path) (errs field.ErrorList) {
	if root.Nullable {
		errs = append(errs, field.Forbidden(path.Child("nullable"), "nullable cannot be true at the root"))
	}
	visit(root, path, func(s *props, path *field.Path) {
		errs = slices.Concat(errs, checkSupported(s, path), checkMergeRules(s, path), checkListItems(s, path))
	})
	for _, name := range typeAndObjectMeta() {
		visit(new(root.Properties[name]), path.Child("properties").Key(name), func(s *props, path *field.Path) {
			if s.Default != nil {
				errs = append(errs, field.Forbidden(path.Child("default"), "must not be set in top-level "+name))
			}
		})
	}
	slices.SortFunc(errs, byText)
	return errs
}

// visit calls f for s and each schema within it.
func visit(s *props, path *field.Path, f func(*props, *field.Path)) {
	if s == nil {
		return
	}
	f(s, path)
	for name, property := range s.Properties {
		visit(&property, path.Child("properties").Key(name), f)
	}
	if s.AdditionalProperties != nil {
		visit(s.AdditionalProperties.Schema, path.Child("additionalProperties"), f)
	}
	if s.Items != nil {
		visit(s.Items.Schema, path.Child("items"), f)
	}
	visit(s.Not, path.Child("not"), f)
	for keyword, list := range map[string][]props{"allOf": s.AllOf, "anyOf": s.AnyOf, "oneOf": s.OneOf} {
		for i := range list {
			visit(&list[i], path.Child(keyword).Index(i), f)
		}
	}
}

func checkSupported(s *props, path *field.Path) (errs field.ErrorList) {
	for keyword, used := range map[string]bool{
		"$ref": s.Ref != nil, "id": s.ID != "", "additionalItems": s.AdditionalItems != nil, "definitions": len(s.Definitions) > 0,
		"dependencies": s.Dependencies != nil, "patternProperties": len(s.PatternProperties) > 0,
	} {
		if used {
			errs = append(errs, field.Forbidden(path.Child(keyword), keyword+" is not supported"))
		}
	}
	if types := []string{"array", "boolean", "integer", "number", "object", "string"}; s.Type != "" && !slices.Contains(types, s.Type) {
		errs = append(errs, field.NotSupported(path.Child("type"), s.Type, types))
	}
	if s.UniqueItems {
		errs = append(errs, field.Forbidden(path.Child("uniqueItems"), "uniqueItems cannot be set to true; use "+listType+": set"))
	}
	if s.Items != nil && len(s.Items.JSONSchemas) > 0 {
		errs = append(errs, field.Forbidden(path.Child("items"), "items must be a schema object and not an array"))
	}
	if more := s.AdditionalProperties; more != nil && len(s.Properties) > 0 && (more.Schema != nil || !more.Allows) {
		errs = append(errs, field.Forbidden(path.Child("additionalProperties"), "cannot be used together with properties"))
	}
	if !ptr.Deref(s.XPreserveUnknownFields, true) {
		errs = append(errs, field.Invalid(path.Child(preserveUnknown), false, "must be true or undefined"))
	}
	return errs
}

func checkMergeRules(s *props, path *field.Path) (errs field.ErrorList) {
	check := func(extension string, value *string, forType string, allowed ...string) {
		if value != nil && s.Type != forType {
			errs = append(errs, field.Invalid(path.Child("type"), s.Type, "must be "+forType+" if "+extension+" is specified"))
		}
		if value != nil && !slices.Contains(allowed, *value) {
			errs = append(errs, field.NotSupported(path.Child(extension), *value, allowed))
		}
	}
	check(mapType, s.XMapType, "object", "atomic", "granular")
	check(listType, s.XListType, "array", "atomic", "set", "map")
	switch keyed := ptr.Deref(s.XListType, "") == "map"; {
	case keyed && len(s.XListMapKeys) == 0:
		errs = append(errs, field.Required(path.Child(listMapKeys), "must not be empty if "+listType+" is map"))
	case !keyed && len(s.XListMapKeys) > 0:
		errs = append(errs, field.Invalid(path.Child(listType), ptr.Deref(s.XListType, ""), "must be map if "+listMapKeys+" is non-empty"))
	}
	return errs
}

// checkListItems makes sure that each item of a set or of a keyed list has an identity.
func checkListItems(list *props, path *field.Path) (errs field.ErrorList) {
	kind := ptr.Deref(list.XListType, "")
	if kind != "set" && kind != "map" || list.Items == nil || list.Items.Schema == nil {
		return nil
	}
	item, at := list.Items.Schema, path.Child("items")
	if item.Nullable {
		errs = append(errs, field.Forbidden(at.Child("nullable"), "cannot be nullable when "+listType+" is "+kind))
	}
	const mustBeAtomic = "must be atomic as item of a list with " + listType + "=set"
	switch {
	case kind == "map" && item.Type == "object":
		errs = append(errs, checkListKeys(list, path)...)
	case kind == "map":
		errs = append(errs, field.Invalid(at.Child("type"), item.Type, "must be object if parent array's "+listType+" is map"))
	case item.Type == "array" && ptr.Deref(item.XListType, "atomic") != "atomic":
		errs = append(errs, field.Invalid(at.Child(listType), item.XListType, mustBeAtomic))
	case item.Type == "object" && ptr.Deref(item.XMapType, "granular") != "atomic":
		errs = append(errs, field.Invalid(at.Child(mapType), item.XMapType, mustBeAtomic))
	}
	return errs
}

func checkListKeys(list *props, path *field.Path) (errs field.ErrorList) {
	item := list.Items.Schema
	for i, name := range list.XListMapKeys {
		key, declared := item.Properties[name]
		switch at := path.Child("items", "properties").Key(name); {
		case !declared:
			errs = append(errs, field.Invalid(path.Child(listMapKeys), list.XListMapKeys, "entries must all be names of item properties"))
		case slices.Index(list.XListMapKeys, name) < i:
			errs = append(errs, field.Invalid(path.Child(listMapKeys), list.XListMapKeys, "must not contain duplicate entries"))
		case key.Type == "array" || key.Type == "object":
			errs = append(errs, field.Invalid(at.Child("type"), key.Type, "must be a scalar type, since it is a key of the list"))
		case key.Nullable:
			errs = append(errs, field.Forbidden(at.Child("nullable"), "a key of the list cannot be nullable"))
		case key.Default == nil && !slices.Contains(item.Required, name):
			errs = append(errs, field.Required(at.Child("default"), "a key of the list must have a default or be a required property"))
		}
	}
	return errs
}

// CheckForStatus reports the keywords at the root that rule out a status
// subresource, because the status could not be validated apart from the rest.
func (s *Schema) CheckForStatus(path *field.Path) (errs field.ErrorList) {
	root := s.root
	used := map[string]bool{
		"additionalProperties": root.AdditionalProperties != nil, "default": root.Default.Object != nil,
		embeddedResource: root.XEmbeddedResource, mapType: root.XMapType != nil,
	}
	if v := root.ValueValidation; v != nil {
		maps.Copy(used, map[string]bool{
			"allOf": v.AllOf != nil, "anyOf": v.AnyOf != nil, "oneOf": v.OneOf != nil, "not": v.Not != nil, "enum": v.Enum != nil,
			"minProperties": v.MinProperties != nil, "maxProperties": v.MaxProperties != nil,
		})
	}
	for _, keyword := range slices.Sorted(maps.Keys(used)) {
		if used[keyword] {
			errs = append(errs, field.Invalid(path, keyword, "is not allowed at the root of the schema if the status subresource is enabled"))
		}
	}
	return errs
}

// CheckSelectable reports why a field selector could not ask for the field at a JSONPath, or returns nil.
func (s *Schema) CheckSelectable(jsonPath string, path *field.Path) field.ErrorList {
	var problem string
	switch found, target, err := findField(jsonPath, s.root, cel.WithFieldPathAllowArrayNotation(false)); {
	case err != nil:
		problem = "is an invalid path: " + err.Error()
	case found == nil || target == nil || !slices.Contains([]string{"string", "boolean", "integer"}, target.Type):
		problem = "must point to a field of type string, boolean or integer"
	case found.Root().String() == "metadata":
		problem = "must not point to fields in metadata"
	default:
		return nil
	}
	return field.ErrorList{field.Invalid(path, jsonPath, problem)}
}

// findField follows a JSONPath through s. The schema that it returns is nil for
// a member of an object with "additionalProperties: true".
func findField(jsonPath string, s *schema.Structural, options ...cel.ValidFieldPathOption) (_ *field.Path, _ *schema.Structural, err error) {
	// Upstream panics if the path goes on below such a member.
	defer func() {
		if recover() != nil {
			err = errors.New("does not refer to a valid field")
		}
	}()
	return cel.ValidFieldPath(jsonPath, s, options...)
}
