// Package api has the types of metacontroller.k8s.io/v1alpha1.
package api

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is that of all three kinds.
var GroupVersion = schema.GroupVersion{Group: "metacontroller.k8s.io", Version: "v1alpha1"}

// The kinds.
const (
	CompositeKind = "CompositeController"
	DecoratorKind = "DecoratorController"
	RevisionKind  = "ControllerRevision"
)

// AddToScheme registers the two controller kinds.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion, &CompositeController{}, &DecoratorController{})
	s.AddKnownTypeWithName(GroupVersion.WithKind(CompositeKind+"List"), &list[CompositeController]{})
	s.AddKnownTypeWithName(GroupVersion.WithKind(DecoratorKind+"List"), &list[DecoratorController]{})
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}

// Controller is what the two controller kinds share.
type Controller struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	// Spec stays raw, because hooks are sent all of it, known to us or not.
	Spec   runtime.RawExtension `json:"spec"`
	Status Status               `json:"status,omitzero"`
}

// Status says whether a controller runs, and whether its hooks answer.
type Status struct {
	ObservedGeneration int64              `json:"observedGeneration,omitempty"`
	Conditions         []metav1.Condition `json:"conditions,omitempty"`
}

// Shared returns c, also through the kinds that embed it.
func (c *Controller) Shared() *Controller { return c }

func (c *Controller) deepCopy() Controller {
	copied := Controller{TypeMeta: c.TypeMeta, ObjectMeta: *c.DeepCopy(), Spec: *c.Spec.DeepCopy(), Status: c.Status}
	copied.Status.Conditions = slices.Clone(c.Status.Conditions)
	return copied
}

// CompositeController makes children for the objects of one kind.
type CompositeController struct {
	Controller `json:",inline"`
}

// DeepCopyObject implements runtime.Object.
func (c *CompositeController) DeepCopyObject() runtime.Object {
	return &CompositeController{c.deepCopy()}
}

// DecoratorController attaches objects to those that another controller serves.
type DecoratorController struct {
	Controller `json:",inline"`
}

// DeepCopyObject implements runtime.Object.
func (c *DecoratorController) DeepCopyObject() runtime.Object {
	return &DecoratorController{c.deepCopy()}
}

type list[T CompositeController | DecoratorController] struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []T `json:"items"`
}

func (l *list[T]) DeepCopyObject() runtime.Object {
	copied := &list[T]{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for _, item := range l.Items {
		shared := CompositeController(item)
		copied.Items = append(copied.Items, T(CompositeController{shared.deepCopy()}))
	}
	return copied
}
