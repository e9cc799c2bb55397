package openapi

import (
	"encoding/json"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/kube-openapi/pkg/util"
	"k8s.io/kube-openapi/pkg/validation/spec"
	smdschema "sigs.k8s.io/structured-merge-diff/v6/schema"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/kinds"
)

const (
	listType    = "x-kubernetes-list-type"
	listMapKeys = "x-kubernetes-list-map-keys"
	mapType     = "x-kubernetes-map-type"
)

// scalar is a struct that is encoded as one value, such as a Time.
type scalar interface {
	OpenAPISchemaType() []string
	OpenAPISchemaFormat() string
}

// union is a scalar of several types, such as a Quantity.
type union interface{ OpenAPIV3OneOfTypes() []string }

func modelName(t reflect.Type) string {
	if named, ok := reflect.New(t).Interface().(util.OpenAPIModelNamer); ok {
		return named.OpenAPIModelName()
	}
	return util.ToRESTFriendlyName(t.PkgPath() + "." + t.Name())
}

// Type adds the schema of a Go type of the Kubernetes API. Only structs have
// names, so for any other type it returns the schema itself.
//
// Upstream generates these from markers in comments, which reflection cannot
// see. Defaults, list types and map types come from client-go's merge schema.
// Descriptions are left out, since each test's client would have to parse them.
func (c Components) Type(t reflect.Type) *spec.Schema {
	switch t.Kind() {
	case reflect.Pointer:
		return c.Type(t.Elem())
	case reflect.Bool:
		return spec.BoolProperty()
	case reflect.Int32:
		return spec.Int32Property()
	case reflect.Int, reflect.Int64:
		return spec.Int64Property()
	case reflect.Float64:
		return spec.Float64Property()
	case reflect.String:
		return spec.StringProperty()
	case reflect.Map:
		return spec.MapProperty(c.element(t.Elem()))
	case reflect.Slice:
		if t.Elem().Kind() == reflect.Uint8 {
			return spec.StrFmtProperty("byte")
		}
		return spec.ArrayProperty(c.element(t.Elem()))
	case reflect.Struct:
		name := modelName(t)
		if c[name] == nil {
			c[name] = &spec.Schema{} // first, since the type may contain itself
			c.define(c[name], t)
		}
		return reference(name)
	default:
		return &spec.Schema{}
	}
}

func (c Components) element(t reflect.Type) *spec.Schema {
	s := c.Type(t)
	if zero := zeroOf(t); zero != nil {
		return new(wrap(s)).WithDefault(zero)
	}
	return s
}

// zeroOf returns what decoding makes of an absent value, or nil if that shows as absent.
func zeroOf(t reflect.Type) any {
	switch t.Kind() {
	case reflect.Bool:
		return false
	case reflect.Int, reflect.Int32, reflect.Int64, reflect.Float64:
		return 0
	case reflect.String:
		return ""
	case reflect.Struct:
		if !reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()) {
			return struct{}{}
		}
	}
	return nil
}

func (c Components) define(s *spec.Schema, t reflect.Type) {
	switch value := reflect.New(t).Interface().(type) {
	case union:
		s.Format = value.(scalar).OpenAPISchemaFormat()
		for _, name := range value.OpenAPIV3OneOfTypes() {
			s.OneOf = append(s.OneOf, *new(spec.Schema).Typed(name, ""))
		}
	case scalar:
		s.Type, s.Format = value.OpenAPISchemaType(), value.OpenAPISchemaFormat()
	case json.Unmarshaler:
		s.Typed("object", "")
	default:
		merge := kinds.MergeType(modelName(t))
		if s.Typed("object", ""); merge.ElementRelationship == smdschema.Atomic {
			s.AddExtension(mapType, "atomic")
		}
		c.addFields(s, t, merge)
		// A kind can lie within another, as a claim does in a StatefulSet.
		if obj, ok := value.(runtime.Object); ok {
			if names, _, _ := scheme.Scheme.ObjectKinds(obj); len(names) == 1 {
				setKind(s, names[0])
			}
		}
	}
}

func (c Components) addFields(s *spec.Schema, t reflect.Type, merge *smdschema.Map) {
	for f := range t.Fields() {
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		if name == "" && f.Anonymous {
			c.addFields(s, f.Type, merge)
		}
		if name == "" || name == "-" {
			continue
		}
		property := wrap(c.Type(f.Type))
		omitted := strings.Contains(options, "omitempty")
		if !omitted || f.Type.Kind() == reflect.Struct {
			property.Default = zeroOf(f.Type)
		}
		if isRequired(modelName(t), name, omitted) {
			s.AddRequired(name)
		}
		for tag, extension := range map[string]string{"patchStrategy": "x-kubernetes-patch-strategy", "patchMergeKey": "x-kubernetes-patch-merge-key"} {
			if value := f.Tag.Get(tag); value != "" {
				property.AddExtension(extension, value)
			}
		}
		if field, ok := merge.FindField(name); ok {
			addMergeRules(&property, field)
		} else if property.Items != nil && name != "items" {
			property.AddExtension(listType, "atomic")
		}
		s.SetProperty(name, property)
	}
}

func addMergeRules(s *spec.Schema, field smdschema.StructField) {
	// An empty object is set already, and YAML's form of it has no JSON encoding.
	if field.Default != nil && reflect.TypeOf(field.Default).Kind() != reflect.Map {
		s.Default = field.Default
	}
	list, members, override := field.Type.Inlined.List, field.Type.Inlined.Map, field.Type.ElementRelationship
	switch {
	case list != nil && len(list.Keys) > 0:
		s.AddExtension(listType, "map")
		s.AddExtension(listMapKeys, list.Keys)
	case list != nil && list.ElementRelationship == smdschema.Associative:
		s.AddExtension(listType, "set")
	case list != nil:
		s.AddExtension(listType, "atomic")
	case members != nil && members.ElementRelationship != "":
		addMapType(s, members.ElementRelationship)
	case override != nil:
		addMapType(s, *override)
	}
}

func addMapType(s *spec.Schema, relationship smdschema.ElementRelationship) {
	if relationship == smdschema.Atomic {
		s.AddExtension(mapType, "atomic")
	} else {
		s.AddExtension(mapType, "granular")
	}
}
