package kinds

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
)

type fieldManager = managedfields.FieldManager

// FieldManager returns the keeper of managedFields for writes to a subresource.
func (k *Kind) FieldManager(subresource string) (*managedfields.FieldManager, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if m := k.managers[subresource]; m != nil {
		return m, nil
	}
	a := adapter{kind: k, custom: map[schema.GroupVersion]typed.ParseableType{}}
	ignored := map[fieldpath.APIVersion]*fieldpath.Set{}
	for _, v := range k.versions {
		ignored[fieldpath.APIVersion(v.GroupVersion().String())] = v.ignoredBy(subresource)
		if v.schema != nil {
			t, err := v.schema.MergeType()
			if err != nil {
				return nil, fmt.Errorf("schema of %s: %w", v.GroupVersionKind, err)
			}
			a.custom[v.GroupVersion()] = t
		} else if v == Scale() {
			a.custom[v.GroupVersion()] = typed.DeducedParseableType
		}
	}
	m, err := managedfields.NewDefaultCRDFieldManager(a, a, a, a, k.GroupVersionKind, k.GroupVersion(), subresource, fieldpath.NewExcludeFilterSetMap(ignored))
	if err != nil {
		return nil, err
	}
	if k.managers == nil {
		k.managers = map[string]*fieldManager{}
	}
	k.managers[subresource] = m
	return m, nil
}

// ignoredBy returns the fields that a write cannot change, and so cannot own.
func (k *Kind) ignoredBy(subresource string) *fieldpath.Set {
	path := fieldpath.MakePathOrDie
	switch {
	case !k.Is(Status):
		return fieldpath.NewSet()
	case subresource != "status":
		return fieldpath.NewSet(path("status"))
	case !k.Typed():
	case k.Kind == "Deployment":
		return fieldpath.NewSet(path("spec"), path("metadata", "labels"))
	case k.Kind == "Pod":
		return fieldpath.NewSet(path("spec"), path("metadata", "ownerReferences"), path("metadata", "deletionTimestamp"))
	}
	return fieldpath.NewSet(path("spec"))
}

// adapter implements every interface that the field manager expects of a scheme.
type adapter struct {
	kind   *Kind
	custom map[schema.GroupVersion]typed.ParseableType
}

func (a adapter) ObjectToTyped(in runtime.Object, opts ...typed.ValidationOptions) (*typed.TypedValue, error) {
	// Nobody owns managedFields, and walking them costs more than all the rest.
	if obj, ok := in.(Object); ok {
		in = Unmanaged(obj)
	}
	t, ok := a.custom[in.GetObjectKind().GroupVersionKind().GroupVersion()]
	if !ok {
		return builtinTypes(in.GetObjectKind().GroupVersionKind()).ObjectToTyped(in, opts...)
	}
	if u, ok := in.(*unstructured.Unstructured); ok {
		return t.FromUnstructured(u.Object, opts...)
	}
	return t.FromUnstructured(Map(in.(Object)), opts...)
}

func (a adapter) TypedToObject(v *typed.TypedValue) (runtime.Object, error) {
	data, ok := v.AsValue().Unstructured().(map[string]any)
	if !ok {
		return nil, errors.New("the merged value is not an object")
	}
	return &unstructured.Unstructured{Object: data}, nil
}

func (a adapter) version(gv schema.GroupVersion) (*Kind, error) {
	for _, k := range a.kind.versions {
		if k.GroupVersion() == gv {
			return k, nil
		}
	}
	return nil, runtime.NewNotRegisteredErrForKind("apiserver", gv.WithKind(a.kind.Kind))
}

func (a adapter) ConvertToVersion(in runtime.Object, target runtime.GroupVersioner) (runtime.Object, error) {
	gv, _ := target.(schema.GroupVersion)
	to, err := a.version(gv)
	if err != nil {
		return nil, err
	}
	from, err := a.version(in.GetObjectKind().GroupVersionKind().GroupVersion())
	if err != nil {
		return nil, err
	}
	if u, ok := in.(*unstructured.Unstructured); ok {
		if in, err = from.FromMap(u.Object); err != nil {
			return nil, err
		}
	}
	if from == to {
		return in, nil
	}
	return to.Convert(in.(Object)), nil
}

// Default runs on the result of an apply. That is not pruned, so a null which
// any other write would drop is left for validation to refuse.
func (a adapter) Default(in runtime.Object) { a.kind.Default(in.(Object)) }

func (a adapter) New(schema.GroupVersionKind) (runtime.Object, error) { return a.kind.New(), nil }

func (adapter) Convert(_, _, _ any) error { return errors.ErrUnsupported }

func (adapter) ConvertFieldLabel(schema.GroupVersionKind, string, string) (string, string, error) {
	return "", "", errors.ErrUnsupported
}
