package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the group and version of this API.
var GroupVersion = schema.GroupVersion{Group: "mirror.example.com", Version: "v1"}

// AddToScheme registers Mirror and MirrorList.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &Mirror{}, &MirrorList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}

// Mirror copies the keys of one ConfigMap into other namespaces. It is cluster-scoped.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type Mirror struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   MirrorSpec   `json:"spec"`
	Status MirrorStatus `json:"status,omitzero"`
}

// MirrorSpec is what a Mirror asks for.
type MirrorSpec struct {
	Source Source `json:"source"`
	// Namespaces selects those that get the keys. An empty selector selects all.
	Namespaces metav1.LabelSelector `json:"namespaces"`
}

// Source names the ConfigMap whose keys are copied. Each copy has its name.
type Source struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// MirrorStatus is what the controller found when it last copied.
type MirrorStatus struct {
	// Selected counts the namespaces that should have the keys, and Copied those that have all.
	Selected int32 `json:"selected"`
	Copied   int32 `json:"copied"`
	// Refused names the first 20 of the others. The conditions say why.
	Refused []string `json:"refused,omitempty"`

	ObservedGeneration int64              `json:"observedGeneration,omitempty"`
	Conditions         []metav1.Condition `json:"conditions,omitempty"`
}

// MirrorList is a list of Mirrors.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type MirrorList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Mirror `json:"items"`
}
