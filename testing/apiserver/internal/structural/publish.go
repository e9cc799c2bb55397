package structural

import (
	"slices"

	"k8s.io/kube-openapi/pkg/validation/spec"
)

// Published returns the schema as an OpenAPI document shows it, with the given
// schema for each resource's metadata.
func (s *Schema) Published(metadata spec.Schema) spec.Schema {
	root := *s.root.DeepCopy().Unfold().ToKubeOpenAPI()
	if s.goType != nil {
		root = describe(root, s.goType, nil)
	}
	completeResources(&root, metadata)
	return root
}

// completeResources spells out the implied fields of root, and of each resource that it embeds.
func completeResources(root *spec.Schema, metadata spec.Schema) {
	complete := func(s *spec.Schema) { withStrings(s, "apiVersion", "kind").SetProperty("metadata", metadata) }
	var walk func(*spec.Schema)
	walk = func(s *spec.Schema) {
		for name, property := range s.Properties {
			walk(&property)
			s.Properties[name] = property
		}
		if s.Items != nil && s.Items.Schema != nil {
			walk(s.Items.Schema)
		}
		if more := s.AdditionalProperties; more != nil && more.Schema != nil {
			walk(more.Schema)
		}
		if embedded, _ := s.Extensions.GetBool(embeddedResource); !embedded {
			return
		}
		complete(s)
		for _, name := range []string{"kind", "apiVersion"} {
			if !slices.Contains(s.Required, name) {
				s.AddRequired(name)
			}
		}
	}
	walk(root)
	complete(root)
}
