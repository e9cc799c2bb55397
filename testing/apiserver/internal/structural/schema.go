// Package structural gives a custom resource's OpenAPI schema its meaning:
// pruning, defaults, validation, CEL rules, and the list types of server-side
// apply. The work is done by the packages that kube-apiserver uses, which this
// one calls in the same order.
//
// Upstream's checks of a CRD itself would link gRPC into every test, so those
// are ours, and contract tests compare them with a real server's.
package structural

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"reflect"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/util/version"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/kube-openapi/pkg/validation/spec"
	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
)

// Schema is the immutable schema of one version of a custom resource. All the
// servers of a process share it.
type Schema struct {
	id     string
	goType reflect.Type // of a kind with no CRD, or nil
	root   *schema.Structural
	// The validators check all keywords but the x-kubernetes ones. That of the status may be nil.
	validator, statusValidator validation.SchemaValidator
	// These wait for the first write, since a test uses few of the kinds that it installs.
	rules     func() *cel.Validator // returns nil if there are none
	mergeType func() (typed.ParseableType, error)
}

// ID returns a text that no different schema has.
func (s *Schema) ID() string { return s.id }

// compatibility is the release whose formats and CEL functions a new CRD may use.
// A server allows only those of the release before its own, so that it can be rolled back.
func compatibility() *version.Version { return version.MajorMinor(1, 33) }

// parsed has a *slot for each schema, by the hash of its text.
var parsed sync.Map

// slot makes parallel tests wait for one compilation.
type slot struct {
	mu     sync.Mutex
	schema *Schema // nil until it has compiled
}

// Parse reads an openAPIV3Schema, or reports why a server would refuse it.
func Parse(raw json.RawMessage, path *field.Path) (*Schema, field.ErrorList) {
	id := fmt.Sprintf("%x", sha256.Sum256(raw))
	entry, _ := parsed.LoadOrStore(id, &slot{})
	s := entry.(*slot)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.schema != nil {
		return s.schema, nil
	}
	var external apiextensionsv1.JSONSchemaProps
	var props apiextensions.JSONSchemaProps
	err := kjson.UnmarshalCaseSensitivePreserveInts(raw, &external)
	if err == nil {
		err = apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(&external, &props, nil)
	}
	if err != nil {
		return nil, unusable(path, err)
	}
	var errs field.ErrorList
	if s.schema, errs = compile(id, &props, path); errs != nil {
		parsed.Delete(id) // The errors name a path, which the next caller may not share.
	}
	return s.schema, errs
}

func unusable(path *field.Path, err error) field.ErrorList {
	return field.ErrorList{field.Invalid(path, field.OmitValueType{}, err.Error())}
}

// compile stops at the first step that finds mistakes, since each relies on those before it.
func compile(id string, props *apiextensions.JSONSchemaProps, path *field.Path) (*Schema, field.ErrorList) {
	errs := checkKeywords(props, path)
	root, err := schema.NewStructural(props)
	if err == nil {
		errs = append(errs, schema.ValidateStructural(path, root)...)
	}
	if len(errs) > 0 {
		return nil, errs
	} else if err != nil {
		return nil, unusable(path, err)
	}
	if errs := checkRules(root, path); len(errs) > 0 {
		return nil, errs
	}
	if errs, err = defaulting.ValidateDefaults(context.Background(), path, root, true, true); err != nil {
		return nil, unusable(path, err)
	} else if len(errs) > 0 {
		return nil, errs
	}
	s := &Schema{id: id, root: root}
	if err = defaulting.PruneDefaults(root); err == nil {
		s.validator, err = newValidator(props)
	}
	if status, ok := props.Properties["status"]; ok && err == nil {
		s.statusValidator, err = newValidator(&status)
	}
	if err != nil {
		return nil, unusable(path, err)
	}
	s.rules = sync.OnceValue(func() *cel.Validator { return cel.NewValidator(root, true, celconfig.PerCallLimit) })
	s.mergeType = sync.OnceValues(s.buildMergeType)
	return s, nil
}

func newValidator(props *apiextensions.JSONSchemaProps) (validation.SchemaValidator, error) {
	var converted spec.Schema
	stripUnsupported := validation.StripUnsupportedFormatsPostProcessorForVersion(compatibility())
	err := validation.ConvertJSONSchemaPropsWithPostProcess(props, &converted, func(s *spec.Schema) error {
		// The linked release holds a number to its format, such as int32, and 1.34 does not.
		if s.Type.Contains("integer") || s.Type.Contains("number") {
			s.Format = ""
		}
		return stripUnsupported(s)
	})
	return validation.NewSchemaValidatorFromOpenAPI(&converted), err
}
