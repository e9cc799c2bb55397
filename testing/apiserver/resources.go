package apiserver

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "sigs.k8s.io/json"

	"github.com/evenkeel-dev/evenkeel/internal/manifest"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/kinds"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/registry"
)

// InstallCRDs creates or replaces the CustomResourceDefinitions in YAML or JSON
// files, or in folders of them, and ignores all other documents. Their kinds
// are served when it returns. It fails if it finds no CRD, an empty file, or a
// field that a CRD does not have. An error names the file and the line.
func (s *Server) InstallCRDs(paths ...string) error {
	documents, err := manifest.ReadCRDs(paths...)
	if err != nil {
		return err
	}
	k := s.registry.Kinds.ByResource(kinds.Definitions().WithVersion("v1"))
	for _, d := range documents {
		if err := s.install(k, d.Object); err != nil {
			return fmt.Errorf("%s: %w", d.Source, err)
		}
	}
	return nil
}

func (s *Server) install(k *kinds.Kind, crd *unstructured.Unstructured) error {
	ctx := context.Background()
	q := &registry.Request{Kind: k, Name: crd.GetName(), Verb: "create", Manager: "InstallCRDs"}
	// A file that was saved from a cluster has these.
	crd.SetUID("")
	crd.SetResourceVersion("")
	if old, err := s.registry.Get(q); err == nil {
		q.Verb = "update"
		crd.SetResourceVersion(old.Object.GetResourceVersion())
	}
	data, err := crd.MarshalJSON()
	if err != nil {
		return err
	}
	// The server keeps a CRD untyped, so a misspelled keyword would silently do nothing.
	unknown, err := kjson.UnmarshalStrict(data, &apiextensionsv1.CustomResourceDefinition{}, kjson.DisallowUnknownFields)
	if err := errors.Join(append(unknown, err)...); err != nil {
		return err
	}
	if q.Verb == "create" {
		_, err = s.registry.Create(ctx, q, registry.Body{Data: data})
	} else {
		_, _, err = s.registry.Update(ctx, q, registry.Body{Data: data})
	}
	if err != nil {
		return err
	}
	return s.registry.NamesRefused(crd.GetName())
}

// Resource describes a custom kind that has no CRD file. Its objects are not
// pruned, defaulted or validated, except for their metadata.
type Resource struct {
	Kind schema.GroupVersionKind
	// Object is optional. With it, the kind has a status subresource only if
	// the type has a Status field, and server-side apply merges its lists of
	// metav1.Condition by type. Other lists outside metadata are replaced whole.
	Object runtime.Object
	// Plural is the name in URLs. By default it is guessed from the kind.
	Plural string
	// ClusterScoped says that objects have no namespace.
	ClusterScoped bool
	// NoStatus turns the status subresource off.
	NoStatus bool

	_ [0]func() // not comparable, so that a field of any type can be added
}

// Register serves a kind that has no CRD file, in one version. It fails if the
// kind or its plural is served already. A CRD that is installed later for the
// same plural takes its place.
func (s *Server) Register(r Resource) error {
	var traits kinds.Trait
	if !r.ClusterScoped {
		traits |= kinds.Namespaced
	}
	var goType reflect.Type
	if _, untyped := r.Object.(runtime.Unstructured); !untyped {
		goType = reflect.TypeOf(r.Object)
	}
	if !r.NoStatus && (goType == nil || hasStatus(goType)) {
		traits |= kinds.Status
	}
	k, err := kinds.FromType(r.Kind, goType, r.Plural, traits)
	if err == nil {
		err = s.registry.Kinds.Add(k)
	}
	if err != nil {
		return fmt.Errorf("register %q: %w", r.Kind, err)
	}
	return nil
}

func hasStatus(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t.Kind() == reflect.Struct && slices.ContainsFunc(reflect.VisibleFields(t), func(f reflect.StructField) bool {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		return name == "status" || f.Name == "Status"
	})
}

// Serves reports whether a kind is served: built in, from a CRD, or registered.
func (s *Server) Serves(kind schema.GroupVersionKind) bool {
	return s.registry.Kinds.ByKind(kind) != nil
}
