package controller

import (
	"context"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/evenkeel-dev/evenkeel/internal/children"
	"github.com/evenkeel-dev/evenkeel/internal/kind"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/source"
	"github.com/evenkeel-dev/evenkeel/reconcile"
)

// Kind reads and writes the objects of one kind. It is safe for concurrent use.
//
// Reads come from a cache and return copies, without managedFields. They see
// every write that this Manager has completed. In a pass they also subscribe:
// when the answer changes, "none" included, the object gets another pass.
type Kind[T reconcile.Object] struct {
	inner kind.Kind
	// err is why the kind could not be declared.
	err         error
	declaration *declaration
	dryRun      bool
	// replace is how Apply deletes a child in order to replace it, or empty if it must not.
	replace metav1.DeletionPropagation

	_ [0]func() // not comparable, so that a field of any type can be added
}

// declaration is one call of Watch, shared by the handles made from it.
type declaration struct {
	mu      sync.Mutex
	closers []func()
}

func (d *declaration) onClose(f func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closers == nil { // It is closed already.
		f()
		return
	}
	d.closers = append(d.closers, f)
}

func newKind[T reconcile.Object](m *Manager, declared *source.Source) *Kind[T] {
	children.WatchOrphaning(declared) // From the start, so that a standby sees it too.
	k := &Kind[T]{inner: kind.Of(m.inner().Cluster(), declared), declaration: &declaration{closers: []func(){declared.Release}}}
	m.inner().Declared(k.Close)
	return k
}

// Close takes back the declaration. The cache is dropped once every declaration
// of it is closed, and no controller is for it. Only a program whose kinds come
// and go needs this.
func (k *Kind[T]) Close() {
	d := k.declaration
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, f := range d.closers {
		f()
	}
	d.closers = nil
}

// When returns a handle on the same kind for which an edit starts a pass only if
// matters says so, and every predicate that k has already. As [Config.For], it
// filters the edits of the controller's own objects. An object that appears, gets a
// deletionTimestamp, is deleted, or enters or leaves a list always counts. So do new
// contents without a newer resourceVersion, as after a CRD gained a default.
//
// matters sees as much of each object as the handle's reads return, and must not
// modify it. Where that is more than is cached, as in mode [OnDemand], an edit
// costs a get, and counts without asking if either version cannot be had. matters
// runs with no lock held, and may read any kind. The controller's later requeues
// wait for it, so it should be quick.
//
// There are no edits to filter if the kind is [Uncached], or if k comes from
// [Kind.Untracked]. Every use of the result then returns an error.
func (k *Kind[T]) When(matters func(before, after T) bool) *Kind[T] {
	filtered := *k
	if k.err == nil {
		filtered.inner.Reader, filtered.err = k.inner.Reader.When(func(before, after object.Object) bool { return matters(before.(T), after.(T)) })
	}
	return &filtered
}

// Live returns a handle on the same kind whose reads go to the server, and
// return whole objects. Its Get also reaches outside the kind's scope. It cannot
// be [Config.For].
func (k *Kind[T]) Live() *Kind[T] {
	live := *k
	live.inner.Reader = k.inner.Reader.AsLive()
	return &live
}

// Untracked returns a handle on the same kind whose reads do not subscribe. It
// cannot be [Config.For].
func (k *Kind[T]) Untracked() *Kind[T] {
	untracked := *k
	untracked.inner.Reader.Untracked = true
	return &untracked
}

// Get returns one object. If there is none, apimachinery's errors.IsNotFound
// matches the error. The namespace is ignored for a cluster-scoped kind.
func (k *Kind[T]) Get(ctx context.Context, namespace, name string) (T, error) {
	var none T
	if k.err != nil {
		return none, k.err
	}
	obj, err := k.inner.Get(ctx, object.Key{Namespace: namespace, Name: name})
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

	_ [0]func() // not comparable, so that a field of any type can be added
}

// List returns the objects that match q, sorted by namespace and name.
func (k *Kind[T]) List(ctx context.Context, q Query) ([]T, error) {
	if k.err != nil {
		return nil, k.err
	}
	return typedList[T](k.inner.List(ctx, q.Namespace, q.Labels))
}

// Owned returns the children of the pass's object, sorted by namespace and
// name. Those that are still terminating are among them.
func (k *Kind[T]) Owned(ctx context.Context) ([]T, error) {
	if k.err != nil {
		return nil, k.err
	}
	return typedList[T](children.Of(k.inner).Owned(ctx))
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
