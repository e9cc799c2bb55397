package structural

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel/model"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/common"
)

// ValidateCreate checks a new object.
func (s *Schema) ValidateCreate(object map[string]any) field.ErrorList {
	errs := slices.Concat(
		validation.ValidateCustomResource(nil, object, s.validator),
		objectmeta.Validate(context.Background(), nil, object, s.root, false),
		listtype.ValidateListSetsAndMaps(nil, s.root, object))
	return s.withRules(errs, object, nil)
}

// ValidateUpdate checks an object that replaces old. It ratchets: an invalid value
// passes if it is unchanged, so that objects stay writable under a tightened schema.
func (s *Schema) ValidateUpdate(object, old map[string]any) field.ErrorList {
	change := s.correlate(object, old)
	// Ratcheting is slow and only removes errors, so a valid object is spared it.
	errs := validation.ValidateCustomResource(nil, object, s.validator)
	if len(errs) > 0 {
		errs = validation.ValidateCustomResourceUpdate(nil, object, old, s.validator, validation.WithRatcheting(change))
	}
	errs = slices.Concat(errs, objectmeta.Validate(context.Background(), nil, object, s.root, false), s.newDuplicates(object, old))
	return s.withRules(errs, object, old, cel.WithRatcheting(change))
}

// ValidateStatus is ValidateUpdate for the status subresource. Keywords count
// only within the status, but all rules run.
func (s *Schema) ValidateStatus(object, old map[string]any) (errs field.ErrorList) {
	change := s.correlate(object, old)
	if status, ok := object["status"]; ok && len(validation.ValidateCustomResource(nil, status, s.statusValidator)) > 0 {
		errs = validation.ValidateCustomResourceUpdate(field.NewPath("status"), status, old["status"], s.statusValidator, validation.WithRatcheting(change.Key("status")))
	}
	return s.withRules(append(errs, s.newDuplicates(object, old)...), object, old, cel.WithRatcheting(change))
}

func (s *Schema) correlate(object, old map[string]any) *common.CorrelatedObject {
	return common.NewCorrelatedObject(object, old, &model.Structural{Structural: s.root})
}

// newDuplicates checks sets and keyed lists. One duplicate anywhere in old excuses all.
func (s *Schema) newDuplicates(object, old map[string]any) field.ErrorList {
	errs := listtype.ValidateListSetsAndMaps(nil, s.root, object)
	if len(errs) > 0 && len(listtype.ValidateListSetsAndMaps(nil, s.root, old)) > 0 {
		return nil
	}
	return errs
}

// withRules adds the failures of CEL rules to errs, and gives them an order that is the same in each run.
func (s *Schema) withRules(errs field.ErrorList, object, old any, options ...cel.Option) field.ErrorList {
	slices.SortFunc(errs, byText)
	rules := s.rules()
	if rules == nil {
		return errs
	}
	if slices.ContainsFunc(errs, blocksRules) {
		return append(errs, field.Invalid(nil, nil, "some validation rules were not checked because the object was invalid; correct the existing errors to complete validation"))
	}
	failures, _ := rules.Validate(context.Background(), nil, s.root, object, old, celconfig.RuntimeCELCostBudget, options...)
	slices.SortStableFunc(failures, func(a, b *field.Error) int { return strings.Compare(a.Field, b.Field) })
	return append(errs, failures...)
}

func byText(a, b *field.Error) int { return strings.Compare(a.Error(), b.Error()) }

// blocksRules reports whether err breaks what rules were compiled to assume: types, presence and sizes.
func blocksRules(err *field.Error) bool {
	return slices.Contains([]field.ErrorType{
		field.ErrorTypeTypeInvalid, field.ErrorTypeRequired, field.ErrorTypeNotSupported, field.ErrorTypeTooLong, field.ErrorTypeTooMany,
	}, err.Type)
}
