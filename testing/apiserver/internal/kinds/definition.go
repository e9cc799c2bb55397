package kinds

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	kjson "sigs.k8s.io/json"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/structural"
)

// Definitions returns the resource of CustomResourceDefinitions.
func Definitions() schema.GroupResource {
	return schema.GroupResource{Group: "apiextensions.k8s.io", Resource: "customresourcedefinitions"}
}

// definition is the part of a CRD's spec that the server acts on.
type definition struct {
	Group string `json:"group"`
	Scope string `json:"scope"`
	Names struct {
		Plural     string   `json:"plural"`
		Singular   string   `json:"singular"`
		Kind       string   `json:"kind"`
		ListKind   string   `json:"listKind"`
		ShortNames []string `json:"shortNames"`
		Categories []string `json:"categories"`
	} `json:"names"`
	Versions              []definedVersion `json:"versions"`
	PreserveUnknownFields bool             `json:"preserveUnknownFields"`
}

type definedVersion struct {
	Name    string `json:"name"`
	Served  bool   `json:"served"`
	Storage bool   `json:"storage"`
	Schema  struct {
		OpenAPI json.RawMessage `json:"openAPIV3Schema"`
	} `json:"schema"`
	Subresources struct {
		Status *struct{}   `json:"status"`
		Scale  *ScalePaths `json:"scale"`
	} `json:"subresources"`
	Columns    []Column `json:"additionalPrinterColumns"`
	Selectable []struct {
		JSONPath string `json:"jsonPath"`
	} `json:"selectableFields"`
}

func defaultDefinition(crd *Custom) {
	spec, ok := crd.Content["spec"].(map[string]any)
	if !ok {
		return
	}
	if spec["conversion"] == nil {
		spec["conversion"] = map[string]any{"strategy": "None"}
	}
	names, _ := spec["names"].(map[string]any)
	if kind, ok := names["kind"].(string); ok {
		for name, value := range map[string]string{"singular": strings.ToLower(kind), "listKind": kind + "List"} {
			if names[name] == nil || names[name] == "" {
				names[name] = value
			}
		}
	}
}

// FromDefinition returns the versions that a CRD defines, or what is wrong with it.
func FromDefinition(crd *Custom) ([]*Kind, field.ErrorList) {
	path := field.NewPath("spec")
	var d definition
	if err := kjson.UnmarshalCaseSensitivePreserveInts(must(json.Marshal(crd.Content["spec"])), &d); err != nil {
		return nil, field.ErrorList{field.Invalid(path, field.OmitValueType{}, err.Error())}
	}
	errs := d.check(crd.Name)
	var versions, stored []*Kind
	for i, v := range d.Versions {
		at := path.Child("versions").Index(i)
		if slices.ContainsFunc(versions, func(k *Kind) bool { return k.Version == v.Name }) {
			errs = append(errs, field.Invalid(path.Child("versions"), v.Name, "must contain unique version names"))
		}
		k, problems := d.kind(v, at, d.schemaPath(i))
		errs = append(errs, problems...)
		versions = append(versions, k)
		if v.Storage {
			stored = append(stored, k)
		}
	}
	if len(stored) != 1 {
		errs = append(errs, field.Invalid(path.Child("versions"), field.OmitValueType{}, "must have exactly one version marked as storage version"))
	}
	if len(errs) > 0 {
		return nil, errs
	}
	link(stored[0], versions...)
	return versions, nil
}

// schemaPath returns the path by which errors name a version's schema. A real
// server has one name for the schema that all versions share.
func (d *definition) schemaPath(i int) *field.Path {
	schema := d.Versions[i].Schema.OpenAPI
	if len(schema) == 0 || slices.ContainsFunc(d.Versions, func(v definedVersion) bool { return !bytes.Equal(v.Schema.OpenAPI, schema) }) {
		return field.NewPath("spec", "versions").Index(i).Child("schema", "openAPIV3Schema")
	}
	return field.NewPath("spec", "validation", "openAPIV3Schema")
}

func (d *definition) kind(v definedVersion, path, schemaPath *field.Path) (*Kind, field.ErrorList) {
	k := newKind(schema.GroupVersionKind{Group: d.Group, Version: v.Name, Kind: d.Names.Kind}, Generation|VersionRequired)
	k.Plural, k.Singular, k.ListKind = d.Names.Plural, d.Names.Singular, d.Names.ListKind
	k.ShortNames, k.Categories, k.Scale = d.Names.ShortNames, d.Names.Categories, v.Subresources.Scale
	for trait, has := range map[Trait]bool{Namespaced: d.Scope == "Namespaced", Status: v.Subresources.Status != nil, Hidden: !v.Served} {
		if has {
			k.Traits |= trait
		}
	}
	if len(v.Columns) > 0 {
		k.Columns = v.Columns
	}
	for _, f := range v.Selectable {
		k.selectable = append(k.selectable, strings.TrimPrefix(f.JSONPath, "."))
	}
	errs := v.check(path)
	if len(v.Schema.OpenAPI) == 0 || string(v.Schema.OpenAPI) == "null" {
		return k, append(errs, field.Required(schemaPath, "schemas are required"))
	}
	var problems field.ErrorList
	if k.schema, problems = structural.Parse(v.Schema.OpenAPI, schemaPath); problems != nil {
		return k, append(errs, problems...)
	}
	if k.Is(Status) {
		errs = append(errs, k.schema.CheckForStatus(schemaPath)...)
	}
	for i, f := range v.Selectable {
		errs = append(errs, k.schema.CheckSelectable(f.JSONPath, path.Child("selectableFields").Index(i).Child("jsonPath"))...)
	}
	return k, errs
}

// FromType returns a custom kind that has no CRD. The Go type may be nil, and
// the plural empty.
func FromType(gvk schema.GroupVersionKind, t reflect.Type, plural string, traits Trait) (*Kind, error) {
	k := newKind(gvk, traits|Generation|VersionRequired)
	k.schema = structural.ForType(t)
	if plural != "" {
		k.Plural = plural
	} else if stem, ok := strings.CutSuffix(k.Singular, "y"); ok && strings.TrimRight(stem, "aeiou") != stem {
		k.Plural = k.Singular + "s" // gateways
	} else if strings.HasSuffix(k.Singular, "x") || strings.HasSuffix(k.Singular, "ch") || strings.HasSuffix(k.Singular, "sh") {
		k.Plural = k.Singular + "es"
	}
	errs := slices.Concat(checkLabel(field.NewPath("version"), k.Version), checkLabel(field.NewPath("kind"), k.Singular), checkLabel(field.NewPath("plural"), k.Plural))
	if len(validation.IsDNS1123Subdomain(k.Group)) > 0 {
		errs = append(errs, field.Invalid(field.NewPath("group"), k.Group, "must be a domain"))
	}
	if len(errs) > 0 {
		return nil, fmt.Errorf("bad name: %w", errs.ToAggregate())
	}
	return k, nil
}
