package object

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// These mark a child that cannot have an owner reference to its owner, as in another
// namespace. They are stored in clusters, so they never change.
const (
	// OwnerLabel holds the owner's UID.
	OwnerLabel = "evenkeel.dev/owner-uid"
	// OwnerAnnotation names the owner, for people and for adoption after a restore.
	OwnerAnnotation = "evenkeel.dev/owner"
)

// ControllerUID returns the UID of the object that controls obj, or "".
func ControllerUID(obj metav1.Object) types.UID {
	if ref := metav1.GetControllerOfNoCopy(obj); ref != nil {
		return ref.UID
	}
	return types.UID(obj.GetLabels()[OwnerLabel])
}

// Referable reports whether an object in namespace can hold an owner reference
// to owner.
func Referable(owner metav1.Object, namespace string) bool {
	return owner.GetNamespace() == "" || owner.GetNamespace() == namespace
}

// Controls reports whether child names owner as its controller: by an owner reference
// where one is possible, and otherwise by OwnerLabel.
func Controls(owner, child metav1.Object) bool {
	byReference := metav1.GetControllerOfNoCopy(child) != nil
	return ControllerUID(child) == owner.GetUID() && byReference == Referable(owner, child.GetNamespace())
}

// OwnerName returns the OwnerAnnotation of owner's children.
func OwnerName(owner Object) string {
	return owner.GetObjectKind().GroupVersionKind().GroupKind().String() + " " + Name(KeyOf(owner))
}

// RemoteOwner returns the kind and key in a child's OwnerAnnotation.
func RemoteOwner(child metav1.Object) (schema.GroupKind, Key) {
	kind, name, _ := strings.Cut(child.GetAnnotations()[OwnerAnnotation], " ")
	namespace, name, _ := strings.Cut(name, "/")
	return schema.ParseGroupKind(kind), Key{Namespace: namespace, Name: name}
}
