package finalizer

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Has reports whether obj carries the named finalizer.
func Has(obj metav1.Object, name string) bool {
	return slices.Contains(obj.GetFinalizers(), name)
}

// Add adds the named finalizer to obj, in memory, and reports whether it was
// missing.
func Add(obj metav1.Object, name string) bool {
	if Has(obj, name) {
		return false
	}
	obj.SetFinalizers(append(slices.Clip(obj.GetFinalizers()), name))
	return true
}

// Remove removes the named finalizer from obj, in memory, and reports whether
// it was there.
func Remove(obj metav1.Object, name string) bool {
	if !Has(obj, name) {
		return false
	}
	// A copy, since obj may share its list with a cache.
	obj.SetFinalizers(slices.DeleteFunc(slices.Clone(obj.GetFinalizers()), func(f string) bool { return f == name }))
	return true
}
