package widget

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the group and version of the kinds.
var GroupVersion = schema.GroupVersion{Group: "test.example.com", Version: "v1"}

// AddToScheme registers the kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &Widget{}, &WidgetList{}, &Gizmo{}, &GizmoList{})
	return nil
}

// New returns a Widget with the given name.
func New(name string) *Widget { return &Widget{ObjectMeta: metav1.ObjectMeta{Name: name}} }

// Conditions is the accessor for controller.Config.
func Conditions(w *Widget) *[]metav1.Condition { return &w.Status.Conditions }

// Widget is namespaced, with a status subresource that keeps unknown fields.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type Widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   Spec   `json:"spec"`
	Status Status `json:"status"`
}

// Gizmo is cluster-scoped, with no status subresource.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type Gizmo struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   Spec   `json:"spec"`
	Status Status `json:"status"`
}

// Spec is the spec of both kinds.
type Spec struct {
	Size  int    `json:"size,omitempty"`
	Color string `json:"color,omitempty"`
	Parts []Part `json:"parts,omitempty"`
}

// Part is an item of a list.
type Part struct {
	Name  string `json:"name"`
	Count int    `json:"count,omitempty"`
}

// Status is the status of both kinds.
type Status struct {
	// Size is required by the schema, also when it is zero.
	Size               int                `json:"size"`
	Phase              string             `json:"phase,omitempty"`
	Note               string             `json:"note,omitempty"`
	Parts              []Part             `json:"parts,omitempty"`
	ObservedGeneration int64              `json:"observedGeneration,omitempty"`
	Conditions         []metav1.Condition `json:"conditions,omitempty"`
}

// WidgetList is a list of Widgets.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type WidgetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Widget `json:"items"`
}

// GizmoList is a list of Gizmos.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type GizmoList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Gizmo `json:"items"`
}
