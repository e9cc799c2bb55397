// Package structural gives a custom resource's OpenAPI schema its meaning:
// pruning, defaults, validation, and the list types of server-side apply.
package structural

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

const (
	preserveUnknown  = "x-kubernetes-preserve-unknown-fields"
	embeddedResource = "x-kubernetes-embedded-resource"
	intOrString      = "x-kubernetes-int-or-string"
	listType         = "x-kubernetes-list-type"
	listMapKeys      = "x-kubernetes-list-map-keys"
	mapType          = "x-kubernetes-map-type"
)

// Schema is the immutable schema of one version of a custom resource.
type Schema struct {
	id     string
	goType reflect.Type // of a kind with no CRD, or nil
	source *spec.Schema
	root   *node
}

// node is a schema in the form that is quick to walk.
type node struct {
	properties map[string]*node
	additional *node
	items      *node
	fallback   any // the default, or nil
	nullable   bool
	open       bool // unknown fields are kept
	resource   bool // apiVersion, kind and metadata are implied
	listType   string
	listKeys   []string
}

// Parse reads an openAPIV3Schema, and reports what makes it unusable.
func Parse(raw json.RawMessage, path *field.Path) (*Schema, field.ErrorList) {
	source := &spec.Schema{}
	if err := source.UnmarshalJSON(raw); err != nil {
		return nil, field.ErrorList{field.Invalid(path, field.OmitValueType{}, err.Error())}
	}
	var errs field.ErrorList
	if len(source.Type) > 0 && !source.Type.Contains("object") {
		errs = append(errs, field.Invalid(path.Child("type"), source.Type[0], "must be object at the root"))
	}
	root := compile(source, path, &errs)
	root.resource = true
	return &Schema{id: fmt.Sprintf("%x", sha256.Sum256(raw)), source: source, root: root}, errs
}

// ID returns a text that no different schema has.
func (s *Schema) ID() string { return s.id }

func flag(s *spec.Schema, name string) bool {
	set, _ := s.Extensions.GetBool(name)
	return set
}

func compile(s *spec.Schema, path *field.Path, errs *field.ErrorList) *node {
	n := &node{nullable: s.Nullable, open: flag(s, preserveUnknown), resource: flag(s, embeddedResource)}
	n.listType, _ = s.Extensions.GetString(listType)
	n.listKeys, _ = s.Extensions.GetStringSlice(listMapKeys)
	*errs = append(*errs, check(s, n, path)...)
	if flag(s, intOrString) {
		s.Type = spec.StringOrArray{"integer", "string"}
	}
	if len(s.Properties) > 0 {
		n.properties = make(map[string]*node, len(s.Properties))
	}
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		p := s.Properties[name]
		n.properties[name] = compile(&p, path.Child("properties").Key(name), errs)
		s.Properties[name] = p
	}
	if a := s.AdditionalProperties; a != nil && a.Schema != nil {
		n.additional = compile(a.Schema, path.Child("additionalProperties"), errs)
	} else if a != nil && a.Allows {
		n.additional = &node{nullable: true}
	}
	if s.Items != nil && s.Items.Schema != nil {
		n.items = compile(s.Items.Schema, path.Child("items"), errs)
	}
	if s.Default != nil && len(*errs) == 0 {
		n.fallback = copyValue(s.Default)
		*errs = append(*errs, validateValue(s, n.fallback, path.Child("default"))...)
	}
	return n
}

// check reports the mistakes in one level of a schema.
func check(s *spec.Schema, n *node, path *field.Path) (errs field.ErrorList) {
	types := []string{"array", "boolean", "integer", "number", "object", "string"}
	switch {
	case len(s.Type) == 0 && !n.open && !flag(s, intOrString):
		errs = append(errs, field.Required(path.Child("type"), "must not be empty for specified fields"))
	case len(s.Type) > 0 && !slices.Contains(types, s.Type[0]):
		errs = append(errs, field.NotSupported(path.Child("type"), s.Type[0], types))
	case s.Type.Contains("array") && (s.Items == nil || s.Items.Schema == nil):
		errs = append(errs, field.Required(path.Child("items"), "must be specified"))
	}
	if s.Ref.String() != "" {
		errs = append(errs, field.Forbidden(path.Child("$ref"), "$ref is not supported"))
	}
	if _, err := regexp.Compile(s.Pattern); err != nil {
		errs = append(errs, field.Invalid(path.Child("pattern"), s.Pattern, fmt.Sprintf("must be a valid regular expression, but isn't: %v", err)))
	}
	if lists := []string{"atomic", "set", "map"}; n.listType != "" && !slices.Contains(lists, n.listType) {
		errs = append(errs, field.NotSupported(path.Child(listType), n.listType, lists))
	}
	if n.listType == "map" && len(n.listKeys) == 0 {
		errs = append(errs, field.Required(path.Child(listMapKeys), "must not be empty if x-kubernetes-list-type is map"))
	}
	return errs
}

// copyValue copies JSON data. Whole numbers become int64, as they would after
// being stored and read again.
func copyValue(v any) any {
	switch v := v.(type) {
	case map[string]any:
		return Copy(v)
	case []any:
		out := make([]any, len(v))
		for i, item := range v {
			out[i] = copyValue(item)
		}
		return out
	case int:
		return int64(v)
	case float64:
		if v > -1<<53 && v < 1<<53 && v == float64(int64(v)) {
			return int64(v)
		}
	}
	return v
}

// Copy returns a deep copy of a JSON object.
func Copy(object map[string]any) map[string]any {
	out := make(map[string]any, len(object))
	for name, v := range object {
		out[name] = copyValue(v)
	}
	return out
}
