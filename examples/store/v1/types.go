package v1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the group and version of this API.
var GroupVersion = schema.GroupVersion{Group: "store.example.com", Version: "v1"}

// AddToScheme registers Store and StoreList.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &Store{}, &StoreList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}

// Store asks for a replicated database.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type Store struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   StoreSpec   `json:"spec"`
	Status StoreStatus `json:"status,omitzero"`
}

// StoreSpec is what a Store asks for.
type StoreSpec struct {
	Replicas int32  `json:"replicas"`
	Image    string `json:"image"`
	// Storage is the size of each replica's volume. It can only grow.
	Storage resource.Quantity `json:"storage"`
	// StorageClassName is nil for the cluster's default class. It cannot change.
	StorageClassName *string `json:"storageClassName,omitempty"`
	Backup           Backup  `json:"backup,omitzero"`
}

// Backup says when to take backups.
type Backup struct {
	// Schedule is a CronJob's schedule, or empty for no backups.
	Schedule string `json:"schedule,omitempty"`
}

// StoreStatus is what the controller found.
type StoreStatus struct {
	ReadyReplicas int32 `json:"readyReplicas"`
	// CurrentRevision is the StatefulSet's last revision on which all Pods were ready.
	CurrentRevision string `json:"currentRevision,omitempty"`
	// PasswordSecret names the Secret with the key "password", once that has been made.
	PasswordSecret     string             `json:"passwordSecret,omitempty"`
	ObservedGeneration int64              `json:"observedGeneration,omitempty"`
	Conditions         []metav1.Condition `json:"conditions,omitempty"`
}

// StoreList is a list of Stores.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type StoreList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Store `json:"items"`
}
