package api

import (
	"fmt"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/json"
)

// Spec is the spec of either kind, with a composite's words for both.
type Spec struct {
	Decorator        bool
	Parents          []ParentRule
	Children         []ChildRule
	GenerateSelector bool
	Common
}

// Common is the part of a spec that both kinds spell alike.
type Common struct {
	ResyncPeriodSeconds *int32           `json:"resyncPeriodSeconds"`
	Hooks               Hooks            `json:"hooks"`
	EndpointConfigs     []EndpointConfig `json:"endpointConfigs"`
}

// Rule names a resource.
type Rule struct {
	APIVersion string `json:"apiVersion"`
	Resource   string `json:"resource"`
}

func (r Rule) String() string { return r.Resource + " in " + r.APIVersion }

// SameResource reports whether two rules name one resource, in any version.
func (r Rule) SameResource(other Rule) bool {
	return r.Resource == other.Resource && path.Dir(r.APIVersion) == path.Dir(other.APIVersion)
}

// ParentRule says which objects a controller serves.
type ParentRule struct {
	Rule
	LabelSelector      *metav1.LabelSelector `json:"labelSelector"`
	AnnotationSelector struct {
		MatchAnnotations map[string]string                 `json:"matchAnnotations"`
		MatchExpressions []metav1.LabelSelectorRequirement `json:"matchExpressions"`
	} `json:"annotationSelector"`
	IgnoreStatusChanges bool `json:"ignoreStatusChanges"`
	RevisionHistory     struct {
		FieldPaths []string `json:"fieldPaths"`
	} `json:"revisionHistory"`
}

// ChildRule declares a kind of child.
type ChildRule struct {
	Rule
	UpdateStrategy UpdateStrategy `json:"updateStrategy"`
}

// UpdateStrategy says what happens to a child that differs.
type UpdateStrategy struct {
	Method       Method `json:"method"`
	StatusChecks struct {
		Conditions []ConditionCheck `json:"conditions"`
	} `json:"statusChecks"`
}

// ConditionCheck is a condition that a child must have before a rollout goes on.
type ConditionCheck struct {
	Type   string  `json:"type"`
	Status *string `json:"status"`
	Reason *string `json:"reason"`
}

// Method is a way to update a child. It is empty if the spec names none.
type Method string

// The methods.
const (
	OnDelete        Method = "OnDelete"
	Recreate        Method = "Recreate"
	InPlace         Method = "InPlace"
	RollingRecreate Method = "RollingRecreate"
	RollingInPlace  Method = "RollingInPlace"
)

// Rolls reports whether children change one at a time.
func (m Method) Rolls() bool { return m == RollingRecreate || m == RollingInPlace }

// Plain returns what happens to each child, rolling or not.
func (m Method) Plain() Method {
	switch m {
	case RollingRecreate:
		return Recreate
	case RollingInPlace:
		return InPlace
	}
	return m
}

// ParseSpec reads the spec of a controller of the given kind.
func ParseSpec(kind string, raw []byte) (Spec, error) {
	var given struct {
		Common
		ParentResource   ParentRule   `json:"parentResource"`
		ChildResources   []ChildRule  `json:"childResources"`
		GenerateSelector bool         `json:"generateSelector"`
		Resources        []ParentRule `json:"resources"`
		Attachments      []ChildRule  `json:"attachments"`
	}
	if err := json.UnmarshalCaseSensitivePreserveInts(raw, &given); err != nil {
		return Spec{}, fmt.Errorf("cannot read the spec: %w", err)
	}
	spec := Spec{Parents: []ParentRule{given.ParentResource}, Children: given.ChildResources, GenerateSelector: given.GenerateSelector, Common: given.Common}
	if kind == DecoratorKind {
		spec = Spec{Decorator: true, Parents: given.Resources, Children: given.Attachments, Common: given.Common}
	}
	for _, path := range given.ParentResource.RevisionHistory.FieldPaths {
		if slices.Contains(strings.Split(path, "."), "") || strings.ContainsAny(path, "[]{}$*, ") {
			return Spec{}, fmt.Errorf("revisionHistory.fieldPaths has %q; write field names with dots between them, as in spec.template", path)
		}
	}
	for i := range spec.Children {
		child := &spec.Children[i]
		switch method := child.UpdateStrategy.Method.Plain(); {
		case method != "" && method != OnDelete && method != Recreate && method != InPlace:
			return Spec{}, fmt.Errorf("%s has the update method %q; use %s, %s, %s, %s or %s", child.Rule, method, OnDelete, Recreate, InPlace, RollingRecreate, RollingInPlace)
		case spec.Decorator:
			child.UpdateStrategy.Method = method
		}
	}
	return spec, nil
}
