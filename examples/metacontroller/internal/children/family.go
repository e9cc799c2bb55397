// Package children finds a parent's children, and makes them what a hook wants.
package children

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/form"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/protocol"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/resource"
)

// These are upstream's names, and are stored in clusters.
const (
	// UIDLabel holds the parent's UID, under generateSelector.
	UIDLabel            = "controller-uid"
	decoratorAnnotation = "metacontroller.k8s.io/decorator-controller"
	upstreamManager     = "metacontroller"
)

// Rules are how one controller treats its children.
type Rules struct {
	Kinds []*Kind
	// Decorator is the controller's name, if it is one.
	Decorator        string
	GenerateSelector bool
	// ServerSide writes with server-side apply.
	ServerSide   bool
	FieldManager string
}

// ID identifies a child of one parent, as a ControllerRevision does.
type ID struct{ Group, Kind, Name string }

func (id ID) String() string { return id.Kind + " " + id.Name }

// Family is a parent and its children, for one pass.
type Family struct {
	*Rules
	Parent *unstructured.Unstructured
	// Selector is nil where only the owner reference counts.
	Selector labels.Selector
	// Groups and Observed both hold the children, once they are claimed.
	Groups   []resource.Group
	Observed map[ID]*unstructured.Unstructured

	parents resource.Kind
	// confirmed is set once the server has said that the parent may adopt.
	confirmed bool
}

// Family returns the Family of a parent, with no children yet.
func (r *Rules) Family(parents resource.Kind, parent *unstructured.Unstructured) (*Family, error) {
	f := &Family{Rules: r, Parent: parent, parents: parents, Observed: map[ID]*unstructured.Unstructured{}}
	if r.GenerateSelector {
		f.Selector = labels.SelectorFromValidatedSet(labels.Set{UIDLabel: string(parent.GetUID())})
	} else if r.Decorator == "" {
		var err error
		if f.Selector, err = selectorOf(parent); err != nil {
			return nil, fmt.Errorf("spec.selector is not a label selector: %w", err)
		}
	}
	return f, nil
}

func selectorOf(parent *unstructured.Unstructured) (labels.Selector, error) {
	value, _, _ := unstructured.NestedFieldNoCopy(parent.Object, "spec", "selector")
	fields, ok := value.(map[string]any)
	if !ok && value != nil {
		return nil, errors.New("it is not an object")
	}
	var given metav1.LabelSelector
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &given); err != nil || len(given.MatchLabels)+len(given.MatchExpressions) == 0 {
		return nil, err
	}
	return metav1.LabelSelectorAsSelector(&given)
}

func (f *Family) id(k *Kind, obj metav1.Object) ID {
	return ID{k.GVK.Group, k.GVK.Kind, protocol.RelativeName(f.Parent.GetNamespace(), obj.GetNamespace(), obj.GetName())}
}

// Child is a child that a hook wants.
type Child struct {
	ID   ID
	Kind *Kind
	Form *form.Form
}

// Check completes the children of an answer, and keeps their order. If one of them
// cannot be this parent's child, it refuses them all.
func (f *Family) Check(forms []*form.Form) ([]Child, error) {
	wanted, seen := make([]Child, len(forms)), map[ID]bool{}
	for i, want := range forms {
		k, err := f.complete(want)
		if err != nil {
			return nil, fmt.Errorf("%s %s %w", want.GetKind(), want.GetName(), err)
		}
		if wanted[i] = (Child{f.id(k, want), k, want}); seen[wanted[i].ID] {
			return nil, fmt.Errorf("%s is in the answer twice", wanted[i].ID)
		}
		seen[wanted[i].ID] = true
	}
	return wanted, nil
}

func (f *Family) complete(want *form.Form) (*Kind, error) {
	k, err := f.kindOf(want)
	if err != nil {
		return nil, err
	}
	home := f.Parent.GetNamespace()
	namespace := cmp.Or(want.GetNamespace(), home)
	want.Disown(&metav1.OwnerReference{UID: f.Parent.GetUID()})
	switch {
	case len(rest.IsValidPathSegmentName(want.GetName())) > 0:
		return nil, errors.New("has a name that no object can have")
	case metav1.GetControllerOfNoCopy(want) != nil:
		return nil, errors.New("names another object as its controller")
	case !k.Namespaced && home != "":
		return nil, errors.New("is cluster-scoped, so a namespaced parent cannot own it")
	case !k.Namespaced:
		namespace = ""
	case namespace == "":
		return nil, errors.New("needs metadata.namespace, since its parent has none")
	case home != "" && namespace != home:
		return nil, fmt.Errorf("is in namespace %s, and a child must be in its parent's, %s", namespace, home)
	}
	want.SetNamespace(namespace)
	if f.Decorator != "" {
		want.SetAnnotations(labels.Merge(want.GetAnnotations(), labels.Set{decoratorAnnotation: f.Decorator}))
	} else if f.GenerateSelector {
		want.SetLabels(labels.Merge(labels.Set{UIDLabel: string(f.Parent.GetUID())}, want.GetLabels()))
	}
	if f.Selector != nil && !f.Selector.Matches(labels.Set(want.GetLabels())) {
		return nil, fmt.Errorf("has labels that do not match the parent's selector, %s", f.Selector)
	}
	return k, nil
}

func (f *Family) kindOf(want *form.Form) (*Kind, error) {
	var declared []string
	for _, k := range f.Kinds {
		if k.GVK == want.GroupVersionKind() {
			return k, nil
		}
		declared = append(declared, k.GVK.Kind+" in "+k.APIVersion)
	}
	list := "childResources"
	if f.Decorator != "" {
		list = "attachments"
	}
	return nil, fmt.Errorf("of %s is of an undeclared kind; add it to the controller's %s, which has %s", want.GetAPIVersion(), list, cmp.Or(strings.Join(declared, ", "), "none"))
}
