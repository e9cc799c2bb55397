// Package openapi describes kinds in the schemas of OpenAPI v3, under the names
// and in the form that kube-apiserver uses.
package openapi

import (
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/kinds"
)

// KindExtension names the kind of a schema or of an operation.
const KindExtension = "x-kubernetes-group-version-kind"

// Components holds the schemas of one document, by name. Each method adds a
// schema with all that it refers to, and returns a reference to it.
type Components map[string]*spec.Schema

// Object adds the schema of a kind.
func (c Components) Object(k *kinds.Kind) *spec.Schema {
	if t := goType(k, k.Kind); t != nil {
		return c.builtin(t, k.GroupVersionKind)
	}
	return c.custom(k, k.Kind, func() spec.Schema {
		return k.Schema().Published(wrap(c.Type(reflect.TypeFor[metav1.ObjectMeta]())))
	})
}

// List adds the schema of the list of a kind.
func (c Components) List(k *kinds.Kind) *spec.Schema {
	if t := goType(k, k.ListKind); t != nil {
		return c.builtin(t, k.GroupVersion().WithKind(k.ListKind))
	}
	return c.custom(k, k.ListKind, func() spec.Schema {
		return *new(spec.Schema).Typed("object", "").WithRequired("items").WithProperties(map[string]spec.Schema{
			"apiVersion": *spec.StringProperty(),
			"kind":       *spec.StringProperty(),
			"metadata":   wrap(c.Type(reflect.TypeFor[metav1.ListMeta]())),
			"items":      *spec.ArrayProperty(c.Object(k)),
		})
	})
}

// goType returns the type of a built-in kind or of its list, by that name. It is nil for a custom kind.
func goType(k *kinds.Kind, name string) reflect.Type {
	switch {
	case k.Typed():
		return scheme.Scheme.AllKnownTypes()[k.GroupVersion().WithKind(name)]
	case k.GroupResource() != kinds.Definitions():
		return nil
	case name == k.ListKind:
		return reflect.TypeFor[apiextensionsv1.CustomResourceDefinitionList]()
	}
	return reflect.TypeFor[apiextensionsv1.CustomResourceDefinition]()
}

func (c Components) builtin(t reflect.Type, gvk schema.GroupVersionKind) *spec.Schema {
	ref := c.Type(t)
	setKind(c[modelName(t)], gvk)
	return ref
}

func (c Components) custom(k *kinds.Kind, kind string, build func() spec.Schema) *spec.Schema {
	domain := strings.Split(k.Group, ".")
	slices.Reverse(domain)
	name := strings.Join(append(domain, k.Version, kind), ".")
	if c[name] != nil {
		return reference(name)
	}
	s := build()
	setKind(&s, k.GroupVersion().WithKind(kind))
	var selectable []map[string]string
	for _, path := range k.Selectable() {
		selectable = append(selectable, map[string]string{"fieldPath": path})
	}
	if selectable != nil {
		s.AddExtension("x-kubernetes-selectable-fields", selectable)
	}
	c[name] = &s
	return reference(name)
}

func setKind(s *spec.Schema, gvk schema.GroupVersionKind) {
	s.AddExtension(KindExtension, []metav1.GroupVersionKind{metav1.GroupVersionKind(gvk)})
}

func reference(name string) *spec.Schema { return spec.RefSchema("#/components/schemas/" + name) }

// wrap lets s carry more keywords. OpenAPI ignores those that stand beside a $ref.
func wrap(s *spec.Schema) spec.Schema {
	if s.Ref.String() == "" {
		return *s
	}
	return *spec.ComposedSchema(*s)
}
