package controller

import (
	"context"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/reconcile"
)

// Index finds the objects of a kind by keys of type K.
type Index[T reconcile.Object, K comparable] struct {
	kind  *Kind[T]
	index *cache.Index

	_ [0]func() // not comparable, so that a field of any type can be added
}

// NewIndex files each object of k under the keys that keys returns, until k is
// closed. Call it once, in Setup.
//
// keys sees as much of each object as a read from the cache returns. It runs as
// objects arrive, maybe on several goroutines, and not again until the object
// changes. So it must be quick, depend on nothing else, and modify nothing. Keys
// span namespaces, so put the namespace in K where it matters.
//
// In mode [OnDemand] the watch then carries whole objects, of which only the
// metadata and the keys are kept.
func NewIndex[T reconcile.Object, K comparable](k *Kind[T], keys func(T) []K) *Index[T, K] {
	if k.err != nil {
		return &Index[T, K]{kind: k}
	}
	index := k.inner.Source.AddIndex(func(obj object.Object) (untyped []any) {
		for _, key := range keys(obj.(T)) {
			// What no map can hold shows here: a NaN, or a panic for a slice in an interface.
			if same := key; same == key {
				untyped = append(untyped, key)
			}
		}
		return untyped
	})
	k.declaration.onClose(index.Remove)
	return &Index[T, K]{kind: k, index: index}
}

// Lookup returns the objects filed under key, sorted by namespace and name. It
// subscribes like any other read.
//
// An object that does not decode, or for which the index function panicked, is
// logged and left out. While there is one, a pass that calls Lookup prunes nothing.
func (i *Index[T, K]) Lookup(ctx context.Context, key K) ([]T, error) {
	if i.kind.err != nil {
		return nil, i.kind.err
	}
	return typedList[T](i.kind.inner.Lookup(ctx, i.index, key))
}
