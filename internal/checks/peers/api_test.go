package peers_test

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/scheme"
)

// This file has the shape of a kubebuilder project's API package, globals and
// init included, and knows nothing of evenkeel.

var (
	GroupVersion  = schema.GroupVersion{Group: "webapp.example.com", Version: "v1"}
	SchemeBuilder = &scheme.Builder{GroupVersion: GroupVersion} //nolint:staticcheck // Existing projects have it.
	AddToScheme   = SchemeBuilder.AddToScheme
)

func init() { SchemeBuilder.Register(&Guestbook{}, &GuestbookList{}) }

type GuestbookSpec struct {
	Title string `json:"title,omitempty"`
}

type GuestbookStatus struct {
	PublishedBy string `json:"publishedBy,omitempty"`
	CountedBy   string `json:"countedBy,omitempty"`
}

type Guestbook struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   GuestbookSpec   `json:"spec"`
	Status GuestbookStatus `json:"status,omitzero"`
}

type GuestbookList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []Guestbook `json:"items"`
}

func (in *Guestbook) DeepCopyObject() runtime.Object {
	out := *in
	in.DeepCopyInto(&out.ObjectMeta)
	return &out
}

func (in *GuestbookList) DeepCopyObject() runtime.Object {
	out := *in
	in.DeepCopyInto(&out.ListMeta)
	out.Items = slices.Clone(in.Items)
	for i := range out.Items {
		in.Items[i].DeepCopyInto(&out.Items[i].ObjectMeta)
	}
	return &out
}
