package structural

import (
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
)

// PruneRequest removes from content the fields that the schema does not know and
// the nulls that it does not allow. It returns the paths of the unknown fields.
// It fails if the metadata of an embedded resource is malformed.
func (s *Schema) PruneRequest(content map[string]any) (unknown []string, err error) {
	unknown = pruning.PruneWithOptions(content, s.root, true, schema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})
	defaulting.PruneNonNullableNullsWithoutDefaults(content, s.root)
	malformed, inMetadata := objectmeta.CoerceWithOptions(nil, content, s.root, false, objectmeta.CoerceOptions{ReturnUnknownFieldPaths: true})
	if malformed != nil {
		return nil, malformed
	}
	return append(unknown, inMetadata...), nil
}

// Prune is PruneRequest for content that was accepted before, perhaps under
// another schema. It removes malformed metadata too.
func (s *Schema) Prune(content map[string]any) {
	pruning.Prune(content, s.root, true)
	defaulting.PruneNonNullableNullsWithoutDefaults(content, s.root)
	_ = objectmeta.Coerce(nil, content, s.root, false, true) // It drops what it would report.
}

// Default fills in defaults, and removes nothing.
func (s *Schema) Default(content map[string]any) { defaulting.Default(content, s.root) }
