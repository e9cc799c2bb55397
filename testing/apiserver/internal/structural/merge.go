package structural

import (
	"k8s.io/kube-openapi/pkg/schemaconv"
	"k8s.io/kube-openapi/pkg/validation/spec"
	smdschema "sigs.k8s.io/structured-merge-diff/v6/schema"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
)

// MergeType returns the type by which server-side apply merges objects.
func (s *Schema) MergeType() (typed.ParseableType, error) { return s.mergeType() }

func (s *Schema) buildMergeType() (typed.ParseableType, error) {
	root := s.root.DeepCopy().StripValueValidations().StripNullable().ToKubeOpenAPI()
	completeResources(root, objectMeta())
	converted, err := schemaconv.ToSchemaFromOpenAPI(map[string]*spec.Schema{"root": root}, false)
	if err != nil {
		return typed.ParseableType{}, err
	}
	parser := &typed.Parser{Schema: smdschema.Schema{Types: converted.Types}}
	return parser.Type("root"), nil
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
		SetProperty("managedFields", *spec.ArrayProperty(object()))
}
