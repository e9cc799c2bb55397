package store

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/kinds"
)

// Entry is one state of an object. Nobody changes it once it is stored, so
// readers share it and its encodings.
type Entry struct {
	Kind   *kinds.Kind
	Object kinds.Object

	jsonOnce, mapOnce sync.Once
	json              []byte
	unstructured      *unstructured.Unstructured
}

// Key returns the name of the object.
func (e *Entry) Key() Key {
	return Key{Resource: e.Kind.GroupResource(), Namespace: e.Object.GetNamespace(), Name: e.Object.GetName()}
}

// Position returns the text by which lists are ordered.
func (e *Entry) Position() string { return e.Object.GetNamespace() + "/" + e.Object.GetName() }

// As returns the object in the version k. It is read-only.
func (e *Entry) As(k *kinds.Kind) kinds.Object {
	if k == e.Kind {
		return e.Object
	}
	return k.Read(e.Object)
}

// JSON returns the object in the version k, encoded. It is read-only.
func (e *Entry) JSON(k *kinds.Kind) []byte {
	if k != e.Kind {
		return kinds.JSON(e.As(k))
	}
	e.jsonOnce.Do(func() { e.json = kinds.JSON(e.Object) })
	return e.json
}

// Unstructured returns the object in the version k, or nil for a nil entry. It
// is read-only.
func (e *Entry) Unstructured(k *kinds.Kind) *unstructured.Unstructured {
	if e == nil {
		return nil
	}
	if k != e.Kind {
		return &unstructured.Unstructured{Object: kinds.Map(e.As(k))}
	}
	e.mapOnce.Do(func() { e.unstructured = &unstructured.Unstructured{Object: kinds.Map(e.Object)} })
	return e.unstructured
}

func sorted(entries []*Entry) []*Entry {
	slices.SortFunc(entries, func(a, b *Entry) int {
		order := strings.Compare(a.Object.GetName(), b.Object.GetName())
		if x, y := a.Object.GetNamespace(), b.Object.GetNamespace(); x != y {
			order = strings.Compare(x+"/", y+"/")
		}
		return cmp.Or(order, strings.Compare(a.Kind.Plural, b.Kind.Plural), strings.Compare(a.Kind.Group, b.Kind.Group))
	})
	return entries
}
