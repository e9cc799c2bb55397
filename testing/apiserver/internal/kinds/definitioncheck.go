package kinds

import (
	"net/url"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

const maxSelectableFields = 8

// check reports the mistakes of a CRD outside its versions.
func (d *definition) check(name string) (errs field.ErrorList) {
	path := field.NewPath("spec")
	if name != d.Names.Plural+"."+d.Group {
		errs = append(errs, field.Invalid(field.NewPath("metadata", "name"), name, `must be spec.names.plural+"."+spec.group`))
	}
	if !strings.Contains(d.Group, ".") {
		errs = append(errs, field.Invalid(path.Child("group"), d.Group, "should be a domain with at least one dot"))
	}
	if scopes := []string{"Cluster", "Namespaced"}; !slices.Contains(scopes, d.Scope) {
		errs = append(errs, field.NotSupported(path.Child("scope"), d.Scope, scopes))
	}
	if d.PreserveUnknownFields {
		errs = append(errs, field.Invalid(path.Child("preserveUnknownFields"), true, "cannot set to true; use x-kubernetes-preserve-unknown-fields in the schema"))
	}
	return append(errs, d.checkNames(path.Child("names"))...)
}

func (d *definition) checkNames(path *field.Path) field.ErrorList {
	names := d.Names
	errs := slices.Concat(
		checkLabel(path.Child("plural"), names.Plural), checkLabel(path.Child("singular"), names.Singular),
		checkLabel(path.Child("kind"), strings.ToLower(names.Kind)), checkLabel(path.Child("listKind"), strings.ToLower(names.ListKind)))
	if names.Kind != "" && names.Kind == names.ListKind {
		errs = append(errs, field.Invalid(path.Child("listKind"), names.ListKind, "kind and listKind may not be the same"))
	}
	for i, name := range names.ShortNames {
		errs = append(errs, checkLabel(path.Child("shortNames").Index(i), name)...)
	}
	for i, name := range names.Categories {
		errs = append(errs, checkLabel(path.Child("categories").Index(i), name)...)
	}
	return errs
}

func checkLabel(path *field.Path, value string) field.ErrorList {
	if value == "" {
		return field.ErrorList{field.Required(path, "")}
	}
	if problems := validation.IsDNS1035Label(value); len(problems) > 0 {
		return field.ErrorList{field.Invalid(path, value, strings.Join(problems, ","))}
	}
	return nil
}

// check reports the mistakes of a version outside its schema.
func (v *definedVersion) check(path *field.Path) field.ErrorList {
	errs := checkLabel(path.Child("name"), v.Name)
	if scale := v.Subresources.Scale; scale != nil {
		errs = append(errs, scale.check(path.Child("subresources", "scale"))...)
	}
	for i, column := range v.Columns {
		errs = append(errs, column.check(path.Child("additionalPrinterColumns").Index(i))...)
	}
	if len(v.Selectable) > maxSelectableFields {
		errs = append(errs, field.TooMany(path.Child("selectableFields"), len(v.Selectable), maxSelectableFields))
	}
	for i, f := range v.Selectable {
		if slices.Index(v.Selectable, f) < i {
			errs = append(errs, field.Duplicate(path.Child("selectableFields").Index(i).Child("jsonPath"), f.JSONPath))
		}
	}
	return errs
}

func (p *ScalePaths) check(path *field.Path) (errs field.ErrorList) {
	if !strings.HasPrefix(p.Spec, ".spec.") {
		errs = append(errs, field.Invalid(path.Child("specReplicasPath"), p.Spec, "should be a json path under .spec"))
	}
	if !strings.HasPrefix(p.Status, ".status.") {
		errs = append(errs, field.Invalid(path.Child("statusReplicasPath"), p.Status, "should be a json path under .status"))
	}
	if p.Selector != "" && !strings.HasPrefix(p.Selector, ".spec.") && !strings.HasPrefix(p.Selector, ".status.") {
		errs = append(errs, field.Invalid(path.Child("labelSelectorPath"), p.Selector, "should be a json path under either .spec or .status"))
	}
	return errs
}

func (c Column) check(path *field.Path) (errs field.ErrorList) {
	oneOf := func(name, value string, allowed ...string) {
		if !slices.Contains(allowed, value) {
			errs = append(errs, field.Invalid(path.Child(name), value, "must be one of "+strings.Join(allowed, ",")))
		}
	}
	if c.Name == "" {
		errs = append(errs, field.Required(path.Child("name"), ""))
	}
	oneOf("type", c.Type, "boolean", "date", "integer", "number", "string")
	if c.Format != "" {
		oneOf("format", c.Format, "byte", "date", "date-time", "double", "float", "int32", "int64", "password")
	}
	if !strings.HasPrefix(c.JSONPath, ".") {
		errs = append(errs, field.Invalid(path.Child("jsonPath"), c.JSONPath, "must be a simple json path starting with ."))
	}
	return errs
}

// CheckApproval reports a CRD in one of Kubernetes' own groups that does not say who approved it.
func CheckApproval(crd *Custom) field.ErrorList {
	if !strings.HasSuffix(crd.Name, ".k8s.io") && !strings.HasSuffix(crd.Name, ".kubernetes.io") {
		return nil
	}
	approval := crd.Annotations[apiextensionsv1.KubeAPIApprovedAnnotation]
	if link, err := url.ParseRequestURI(approval); strings.HasPrefix(approval, "unapproved") || err == nil && link.Host != "" {
		return nil
	}
	return field.ErrorList{field.Invalid(field.NewPath("metadata", "annotations").Key(apiextensionsv1.KubeAPIApprovedAnnotation), approval,
		`protected groups must have approval annotation with the URL of the approval, or a reason that starts with "unapproved"`)}
}
