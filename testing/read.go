package ktest

import (
	"context"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/reconcile"
)

// Get settles, and returns an object, named as for [Edit]. If there is none,
// the test ends.
func Get[T reconcile.Object](e *Env, name string) T {
	e.t.Helper()
	e.settle()
	kind := kindFor[T](e)
	obj, ok := e.see(kind, e.keyFor(kind, name))
	if !ok {
		e.t.Fatalf("ktest: %s %s does not exist", kind.gvk.Kind, object.Name(e.keyFor(kind, name)))
	}
	return decode[T](e, obj)
}

// Exists settles, and reports whether an object, named as for [Edit], exists.
func Exists[T reconcile.Object](e *Env, name string) bool {
	e.t.Helper()
	e.settle()
	kind := kindFor[T](e)
	_, ok := e.see(kind, e.keyFor(kind, name))
	return ok
}

// List settles, and returns the test's objects of a kind, in all its
// namespaces, sorted by namespace and name.
func List[T reconcile.Object](e *Env) []T {
	e.t.Helper()
	e.settle()
	kind := kindFor[T](e)
	return decodeAll[T](e, e.observe("list "+kind.gvk.Kind, func() []*unstructured.Unstructured {
		e.t.Helper()
		return e.list(kind)
	}))
}

func decodeAll[T reconcile.Object](e *Env, items []*unstructured.Unstructured) []T {
	e.t.Helper()
	objs := make([]T, len(items))
	for i, item := range items {
		objs[i] = decode[T](e, item)
	}
	return objs
}

func (e *Env) list(kind servedKind) []*unstructured.Unstructured {
	e.t.Helper()
	items, err := e.listOurs(e.ctx, kind.resource, kind.namespaced)
	e.must(err)
	return items
}

func (e *Env) listOurs(ctx context.Context, resource schema.GroupVersionResource, namespaced bool) ([]*unstructured.Unstructured, error) {
	namespaces := []string{metav1.NamespaceAll}
	if namespaced {
		namespaces = e.backend.namespaces()
	}
	var found []*unstructured.Unstructured
	for _, namespace := range namespaces {
		list, err := e.dynamic.Resource(resource).Namespace(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, err
		}
		for i := range list.Items {
			if item := &list.Items[i]; e.backend.owns(object.KeyOf(item)) {
				found = append(found, item)
			}
		}
	}
	return found, nil
}

// see is get, for an object that the test gets to look at.
func (e *Env) see(kind servedKind, key object.Key) (*unstructured.Unstructured, bool) {
	e.t.Helper()
	found := e.observe("get "+kind.gvk.Kind, func() []*unstructured.Unstructured {
		e.t.Helper()
		if obj, ok := e.get(kind, key); ok {
			return []*unstructured.Unstructured{obj}
		}
		return nil
	})
	if len(found) == 0 {
		return nil, false
	}
	return found[0], true
}

func (e *Env) get(kind servedKind, key object.Key) (*unstructured.Unstructured, bool) {
	e.t.Helper()
	obj, err := e.client(kind, key.Namespace).Get(e.ctx, key.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, false
	}
	e.must(err)
	return obj, true
}

func decode[T reconcile.Object](e *Env, from *unstructured.Unstructured) T {
	e.t.Helper()
	obj := newObject(reflect.TypeFor[T]())
	e.must(runtime.DefaultUnstructuredConverter.FromUnstructured(from.Object, obj))
	return obj.(T)
}
