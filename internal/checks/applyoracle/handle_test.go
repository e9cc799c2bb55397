package applyoracle

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/json"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/reconcile"
)

// way is how objects are handed to the library.
type way string

const (
	asTyped        way = "typed"
	asUnstructured way = "unstructured"
	// asConfiguration is ApplyConfig, on a typed Kind.
	asConfiguration way = "configured"
)

// form is a kind, the way in which it is applied, and how much of it is cached.
type form struct {
	gvk  schema.GroupVersionKind
	way  way
	mode controller.Mode
}

func (f form) String() string {
	if f.mode == controller.MetadataOnly {
		return fmt.Sprint(f.way, " ", f.gvk.Kind, " (MetadataOnly)")
	}
	return fmt.Sprint(f.way, " ", f.gvk.Kind)
}

// handle is a controller.Kind of any type.
type handle interface {
	// cachedVersion returns the resourceVersion of the object, or "".
	cachedVersion(ctx context.Context, at address) string
	apply(ctx context.Context, obj object, ownership []controller.Ownership) error
}

type handleOf[T reconcile.Object] struct{ kind *controller.Kind[T] }

func (h handleOf[T]) cachedVersion(ctx context.Context, at address) string {
	cached, err := h.kind.Get(ctx, at.namespace, at.name)
	if err != nil {
		return ""
	}
	return cached.GetResourceVersion()
}

func (h handleOf[T]) apply(ctx context.Context, obj object, ownership []controller.Ownership) error {
	var value T // Decoding makes [] a list that is empty and not nil.
	unknown, err := json.UnmarshalStrict([]byte(compact(obj)), &value)
	if err := errors.Join(append(unknown, err)...); err != nil {
		return fmt.Errorf("the template does not fit %T: %w", value, err)
	}
	_, _, err = h.kind.Apply(ctx, value, ownership...)
	return err
}

// configuring is a handle that calls ApplyConfig.
type configuring[T reconcile.Object] struct{ handleOf[T] }

type configuration map[string]any

func (configuration) IsApplyConfiguration() {}

func (h configuring[T]) apply(ctx context.Context, obj object, ownership []controller.Ownership) error {
	_, _, err := h.kind.ApplyConfig(ctx, configuration(obj), ownership...)
	return err
}

type goType struct {
	reflect.Type
	declare func(*controller.Manager, form) handle
}

func goTypeOf[T reconcile.Object]() goType {
	return goType{reflect.TypeFor[T]().Elem(), func(m *controller.Manager, f form) handle {
		h := handleOf[T]{controller.Watch[T](m, addToScheme, controller.WatchOptions[T]{Mode: f.mode})}
		if f.way == asConfiguration {
			return configuring[T]{h}
		}
		return h
	}}
}

func addToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(customGroup, &Gadget{}, &Pipeline{})
	s.AddKnownTypeWithName(customGroup.WithKind("GadgetList"), &list[Gadget]{})
	s.AddKnownTypeWithName(customGroup.WithKind("PipelineList"), &list[Pipeline]{})
	return scheme.AddToScheme(s)
}

var knownTypes = sync.OnceValue(func() map[schema.GroupVersionKind]reflect.Type {
	s := runtime.NewScheme()
	if err := addToScheme(s); err != nil {
		panic(err)
	}
	return s.AllKnownTypes()
})

func declare(m *controller.Manager, f form) handle {
	if f.way == asUnstructured {
		return handleOf[*unstructured.Unstructured]{controller.WatchKind(m, f.gvk, controller.WatchOptions[*unstructured.Unstructured]{Mode: f.mode})}
	}
	for _, t := range goTypes {
		if t.Type == knownTypes()[f.gvk] {
			return t.declare(m, f)
		}
	}
	panic(fmt.Sprint("goTypes lacks ", f.gvk))
}
