package controller

import (
	"context"
	"reflect"
	"sync"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/evenkeel-dev/evenkeel/internal/kind"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/reconcile"
)

// Kind reads and writes the objects of one kind. It is safe for concurrent use.
//
// Reads come from a cache and return copies, without managedFields. They see
// every write that this Manager has completed. In a pass they also subscribe:
// when the answer changes, "none" included, the object gets another pass.
type Kind[T reconcile.Object] struct {
	reader kind.Reader
	// err is why the kind could not be declared.
	err     error
	release func()
}

// Watch declares that m uses objects of type T, which addToScheme registers.
// All controllers of m share one cache for it. It needs the rights to get, list
// and watch the kind.
//
// A mistake, such as the wrong addToScheme, is returned by [Manager.Run] and by
// every use of the Kind.
func Watch[T reconcile.Object](m *Manager, addToScheme func(*runtime.Scheme) error) *Kind[T] {
	declared, err := m.inner().Kinds().Declare(reflect.TypeFor[T](), addToScheme)
	if err != nil {
		m.inner().Refuse(err)
		return &Kind[T]{err: err, release: func() {}}
	}
	k := &Kind[T]{reader: kind.Reader{Kind: declared}, release: sync.OnceFunc(declared.Release)}
	m.inner().Declared(k.release)
	return k
}

// Close takes back the declaration. The cache is dropped once every declaration
// of it is closed, and no controller is for it. Only a program whose kinds come
// and go needs this.
func (k *Kind[T]) Close() { k.release() }

// Live returns a handle on the same kind whose reads go to the server.
func (k *Kind[T]) Live() *Kind[T] {
	live := *k
	live.reader.Live = true
	return &live
}

// Untracked returns a handle on the same kind whose reads do not subscribe.
func (k *Kind[T]) Untracked() *Kind[T] {
	untracked := *k
	untracked.reader.Untracked = true
	return &untracked
}

// Get returns one object. If there is none, apimachinery's errors.IsNotFound
// matches the error. The namespace is ignored for a cluster-scoped kind.
func (k *Kind[T]) Get(ctx context.Context, namespace, name string) (T, error) {
	var none T
	if k.err != nil {
		return none, k.err
	}
	obj, err := k.reader.Get(ctx, object.Key{Namespace: namespace, Name: name})
	if err != nil {
		return none, err
	}
	return obj.(T), nil
}

// Query says which objects to list. The zero Query matches all.
type Query struct {
	// Namespace is empty for all namespaces.
	Namespace string
	// Labels is nil for any labels.
	Labels labels.Selector
}

// List returns the objects that match q, sorted by namespace and name.
func (k *Kind[T]) List(ctx context.Context, q Query) ([]T, error) {
	if k.err != nil {
		return nil, k.err
	}
	return typedList[T](k.reader.List(ctx, q.Namespace, q.Labels))
}

// Owned returns the children of the pass's object, sorted by namespace and
// name. Those that are still terminating are among them.
func (k *Kind[T]) Owned(ctx context.Context) ([]T, error) {
	if k.err != nil {
		return nil, k.err
	}
	return typedList[T](k.reader.Owned(ctx))
}

func typedList[T reconcile.Object](objs []object.Object, err error) ([]T, error) {
	if err != nil {
		return nil, err
	}
	typed := make([]T, len(objs))
	for i, obj := range objs {
		typed[i] = obj.(T)
	}
	return typed, nil
}
