package structural

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel/model"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	apiservercel "k8s.io/apiserver/pkg/cel"
	"k8s.io/apiserver/pkg/cel/environment"
)

// The limits on the estimated cost of one expression, and of all in a schema.
// Costs are floats here so that they cannot overflow.
const (
	expressionBudget = 10_000_000
	schemaBudget     = 100_000_000
)

// place is a node of a schema, with what its rules inherit from the nodes above.
type place struct {
	schema   *schema.Structural
	path     *field.Path
	resource bool
	// celType is nil until a node with rules has needed it.
	celType *apiservercel.DeclType
	// count is how many values an object can have here. It is infinite below a list or a map with no maximum.
	count float64
	// unpaired is the outermost list above whose items cannot be paired with their old values, or nil.
	unpaired *field.Path
}

// ruleCheck collects the mistakes in a schema's CEL rules, and their cost.
type ruleCheck struct {
	errs  field.ErrorList
	total float64
	// costly has the expressions that take a hundredth or more of the schema's budget.
	costly []*field.Path
}

// checkRules reports the CEL rules that do not compile, or that could cost too much.
func checkRules(root *schema.Structural, path *field.Path) field.ErrorList {
	var c ruleCheck
	c.walk(place{schema: root, path: path, resource: true, count: 1})
	if c.total > schemaBudget {
		for _, at := range c.costly {
			c.errs = append(c.errs, field.Forbidden(at, "is a large part of the cost of the schema's rules"))
		}
		c.errs = append(c.errs, overBudget(path, "x-kubernetes-validations estimated rule cost total for entire OpenAPIv3 schema", c.total/schemaBudget))
	}
	return c.errs
}

func overBudget(path *field.Path, what string, factor float64) *field.Error {
	return field.Forbidden(path, fmt.Sprintf("%s exceeds budget by factor of %.3gx; bound the lists, maps and strings that it reads or lies in with maxItems, maxProperties and maxLength", what, factor))
}

func (c *ruleCheck) walk(p place) {
	s := p.schema
	if len(s.XValidations) > 0 {
		if p.celType == nil {
			p.celType = model.SchemaDeclType(s, p.resource)
		}
		c.compile(p)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		c.walk(p.property(name))
	}
	var limits schema.ValueValidation
	if s.ValueValidation != nil {
		limits = *s.ValueValidation
	}
	if s.AdditionalProperties != nil && s.AdditionalProperties.Structural != nil {
		c.walk(p.element(s.AdditionalProperties.Structural, "additionalProperties", limits.MaxProperties))
	}
	if s.Items != nil {
		item := p.element(s.Items, "items", limits.MaxItems)
		if item.unpaired == nil && (s.XListType == nil || *s.XListType != "map") {
			item.unpaired = p.path
		}
		c.walk(item)
	}
}

func (p place) property(name string) place {
	s := p.schema.Properties[name]
	child := place{schema: &s, path: p.path.Child("properties").Key(name), resource: s.XEmbeddedResource, count: p.count, unpaired: p.unpaired}
	if escaped, ok := apiservercel.Escape(name); ok && p.celType != nil && p.celType.Fields[escaped] != nil {
		child.celType = p.celType.Fields[escaped].Type
	}
	return child
}

func (p place) element(s *schema.Structural, keyword string, maximum *int64) place {
	child := place{schema: s, path: p.path.Child(keyword), resource: s.XEmbeddedResource, count: math.Inf(1), unpaired: p.unpaired}
	if maximum != nil && !math.IsInf(p.count, 1) {
		child.count = p.count * float64(max(*maximum, 0))
	}
	if p.celType != nil {
		child.celType = p.celType.ElemType
	}
	return child
}

func (c *ruleCheck) compile(p place) {
	list := p.path.Child("x-kubernetes-validations")
	results, err := cel.Compile(p.schema, p.celType, celconfig.PerCallLimit, environment.MustBaseEnvSet(compatibility()), cel.NewExpressionsEnvLoader())
	if err != nil {
		c.errs = append(c.errs, field.InternalError(list, err))
	}
	for i, result := range results {
		rule, at := p.schema.XValidations[i], list.Index(i)
		c.errs = append(c.errs, checkRuleFields(rule, p.schema, at)...)
		switch {
		case result.Error != nil:
			c.errs = append(c.errs, field.Invalid(at.Child("rule"), rule.Rule, result.Error.Detail))
		case result.MessageExpressionError != nil:
			c.errs = append(c.errs, field.Invalid(at.Child("messageExpression"), rule.MessageExpression, result.MessageExpressionError.Detail))
		case result.UsesOldSelf && p.unpaired != nil:
			c.errs = append(c.errs, field.Invalid(at.Child("rule"), rule.Rule, "oldSelf cannot be used on the uncorrelatable portion of the schema within "+p.unpaired.String()))
		case !result.UsesOldSelf && rule.OptionalOldSelf != nil:
			c.errs = append(c.errs, field.Invalid(at.Child("optionalOldSelf"), *rule.OptionalOldSelf, "may not be set if oldSelf is not used in rule"))
		}
		count := p.count
		if math.IsInf(count, 1) {
			count = float64(result.MaxCardinality) // as many as fit in a request
		}
		c.charge(at.Child("rule"), "estimated rule cost", count*float64(result.MaxCost))
		c.charge(at.Child("messageExpression"), "estimated messageExpression cost", float64(result.MessageExpressionMaxCost))
	}
}

func (c *ruleCheck) charge(path *field.Path, what string, cost float64) {
	c.total += cost
	if cost > expressionBudget {
		c.errs = append(c.errs, overBudget(path, what, cost/expressionBudget))
	} else if cost >= schemaBudget/100 {
		c.costly = append(c.costly, path)
	}
}

func checkRuleFields(rule apiextensionsv1.ValidationRule, s *schema.Structural, path *field.Path) (errs field.ErrorList) {
	blank := func(text string) bool { return strings.TrimSpace(text) == "" }
	multiline := func(text string) bool { return strings.ContainsAny(strings.TrimSpace(text), "\r\n") }
	for name, text := range map[string]string{"message": rule.Message, "messageExpression": rule.MessageExpression, "fieldPath": rule.FieldPath} {
		if text != "" && blank(text) {
			errs = append(errs, field.Invalid(path.Child(name), text, "must be non-empty if specified"))
		}
	}
	switch {
	case blank(rule.Rule):
		errs = append(errs, field.Required(path.Child("rule"), "rule is not specified"))
	case multiline(rule.Message):
		errs = append(errs, field.Invalid(path.Child("message"), rule.Message, "must not contain line breaks"))
	case multiline(rule.Rule) && rule.Message == "":
		errs = append(errs, field.Required(path.Child("message"), "message must be specified if rule contains line breaks"))
	}
	reasons := []apiextensionsv1.FieldValueErrorReason{
		apiextensionsv1.FieldValueDuplicate, apiextensionsv1.FieldValueForbidden, apiextensionsv1.FieldValueInvalid, apiextensionsv1.FieldValueRequired,
	}
	if rule.Reason != nil && !slices.Contains(reasons, *rule.Reason) {
		errs = append(errs, field.NotSupported(path.Child("reason"), *rule.Reason, reasons))
	}
	if _, _, err := findField(rule.FieldPath, s); err != nil {
		errs = append(errs, field.Invalid(path.Child("fieldPath"), rule.FieldPath, "must be a valid path"))
	}
	slices.SortFunc(errs, byText)
	return errs
}
