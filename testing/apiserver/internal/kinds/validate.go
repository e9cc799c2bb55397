package kinds

import (
	"fmt"
	"math"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

func (k *Kind) validateCustom(c *Custom, old Object) (errs field.ErrorList) {
	if k.Scale != nil {
		errs = append(validateReplicas(c, k.Scale.Spec), k.Scale.validateStatus(c)...)
	}
	if old == nil {
		return append(errs, k.schema.ValidateCreate(c.validated())...)
	}
	return append(errs, k.schema.ValidateUpdate(c.validated(), old.(*Custom).validated())...)
}

// ValidateCustomStatus checks a write to the status subresource of a custom kind.
func (k *Kind) ValidateCustomStatus(obj, old Object) (errs field.ErrorList) {
	c := obj.(*Custom)
	if k.Scale != nil {
		errs = k.Scale.validateStatus(c)
	}
	return append(errs, k.schema.ValidateStatus(c.validated(), old.(*Custom).validated())...)
}

// validated returns c as a schema sees it. Of the metadata, a schema can ask only
// for the names. The UID stands for the rest: ratcheting takes a field that the
// schema does not declare as changed, so it never excuses a mistake at the root.
func (c *Custom) validated() map[string]any {
	metadata := map[string]any{"name": c.Name, "uid": string(c.UID)}
	if c.GenerateName != "" {
		metadata["generateName"] = c.GenerateName
	}
	return c.with(metadata)
}

// validateStatus makes sure that a Scale can hold what c's status says.
func (p *ScalePaths) validateStatus(c *Custom) field.ErrorList {
	errs := validateReplicas(c, p.Status)
	if p.Selector == "" {
		return errs
	}
	if _, _, err := unstructured.NestedString(c.Content, strings.Split(p.Selector, ".")[1:]...); err != nil {
		errs = append(errs, field.Invalid(field.NewPath(p.Selector), "", err.Error()))
	}
	return errs
}

func validateReplicas(c *Custom, path string) field.ErrorList {
	var problem string
	replicas, _, err := unstructured.NestedInt64(c.Content, strings.Split(path, ".")[1:]...)
	switch {
	case err != nil:
		problem = err.Error()
	case replicas < 0:
		problem = "should be a non-negative integer"
	case replicas > math.MaxInt32:
		problem = fmt.Sprint("should be less than or equal to ", math.MaxInt32)
	default:
		return nil
	}
	return field.ErrorList{field.Invalid(field.NewPath(path), replicas, problem)}
}
