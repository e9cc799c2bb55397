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
	obj.SetFinalizers(with(obj, name))
	return true
}

// Remove removes the named finalizer from obj, in memory, and reports whether
// it was there.
func Remove(obj metav1.Object, name string) bool {
	if !Has(obj, name) {
		return false
	}
	obj.SetFinalizers(without(obj, name))
	return true
}

// with and without copy the list, which obj may share with a cache.
func with(obj metav1.Object, name string) []string {
	return append(slices.Clip(obj.GetFinalizers()), name)
}

func without(obj metav1.Object, name string) []string {
	return slices.DeleteFunc(slices.Clone(obj.GetFinalizers()), func(f string) bool { return f == name })
}
