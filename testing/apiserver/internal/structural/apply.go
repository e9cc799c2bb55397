package structural

import (
	"maps"
	"slices"

	"k8s.io/kube-openapi/pkg/schemaconv"
	"k8s.io/kube-openapi/pkg/validation/spec"
	smdschema "sigs.k8s.io/structured-merge-diff/v6/schema"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
)

// MergeType returns the type by which server-side apply merges objects.
func (s *Schema) MergeType() (typed.ParseableType, error) {
	root := withMetadata(*s.source, s.root, objectMeta())
	converted, err := schemaconv.ToSchemaFromOpenAPI(map[string]*spec.Schema{"root": &root}, false)
	if err != nil {
		return typed.ParseableType{}, err
	}
	parser := &typed.Parser{Schema: smdschema.Schema{Types: converted.Types}}
	return parser.Type("root"), nil
}

// Published returns the schema as an OpenAPI document shows it, with the given
// schema for each resource's metadata. The caller may change its top level.
func (s *Schema) Published(metadata spec.Schema) spec.Schema {
	root := withMetadata(*s.source, s.root, metadata)
	root.Extensions = maps.Clone(root.Extensions)
	if s.goType == nil {
		return root
	}
	described := describe(root, s.goType, nil)
	for _, name := range []string{"apiVersion", "kind", "metadata"} {
		described.SetProperty(name, root.Properties[name])
	}
	return described
}

// withMetadata spells out the fields that resources have without saying so.
func withMetadata(s spec.Schema, n *node, metadata spec.Schema) spec.Schema {
	if flag(&s, intOrString) {
		s.Type = nil
	}
	s.Properties = maps.Clone(s.Properties)
	for name, p := range s.Properties {
		s.Properties[name] = withMetadata(p, n.properties[name], metadata)
	}
	if n.items != nil {
		s.Items = &spec.SchemaOrArray{Schema: new(withMetadata(*s.Items.Schema, n.items, metadata))}
	}
	if a := s.AdditionalProperties; a != nil && a.Schema != nil {
		s.AdditionalProperties = &spec.SchemaOrBool{Allows: true, Schema: new(withMetadata(*a.Schema, n.additional, metadata))}
	}
	if n.resource {
		s.SetProperty("apiVersion", *spec.StringProperty())
		s.SetProperty("kind", *spec.StringProperty())
		s.SetProperty("metadata", metadata)
	}
	for _, name := range []string{"kind", "apiVersion"} {
		if flag(&s, embeddedResource) && !slices.Contains(s.Required, name) {
			s.Required = append(slices.Clip(s.Required), name)
		}
	}
	return s
}

func object() *spec.Schema { return new(spec.Schema).Typed("object", "") }

func withStrings(s *spec.Schema, names ...string) *spec.Schema {
	for _, name := range names {
		s.SetProperty(name, *spec.StringProperty())
	}
	return s
}

func keyedList(item *spec.Schema, key string) spec.Schema {
	list := spec.ArrayProperty(item)
	list.AddExtension(listType, "map")
	list.AddExtension(listMapKeys, []any{key})
	return *list
}

func objectMeta() spec.Schema {
	owner := withStrings(object(), "apiVersion", "kind", "name", "uid").
		SetProperty("controller", *spec.BoolProperty()).
		SetProperty("blockOwnerDeletion", *spec.BoolProperty())
	owner.AddExtension(mapType, "atomic")
	finalizers := spec.ArrayProperty(spec.StringProperty())
	finalizers.AddExtension(listType, "set")
	return *withStrings(object(), "name", "generateName", "namespace", "selfLink", "uid", "resourceVersion", "creationTimestamp", "deletionTimestamp").
		SetProperty("generation", *spec.Int64Property()).
		SetProperty("deletionGracePeriodSeconds", *spec.Int64Property()).
		SetProperty("labels", *spec.MapProperty(spec.StringProperty())).
		SetProperty("annotations", *spec.MapProperty(spec.StringProperty())).
		SetProperty("finalizers", *finalizers).
		SetProperty("ownerReferences", keyedList(owner, "uid")).
		SetProperty("managedFields", *spec.ArrayProperty(openObject()))
}
