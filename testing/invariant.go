package ktest

import (
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	builtin "k8s.io/client-go/kubernetes/scheme"

	"github.com/evenkeel-dev/evenkeel/internal/pass"
	"github.com/evenkeel-dev/evenkeel/reconcile"
)

// Snapshot is the cluster just after one write. [All] reads it.
type Snapshot struct {
	objects []*unstructured.Unstructured
}

// Invariant has holds called after every write from now on, whoever makes it. An
// error fails the test. It needs the in-memory server.
//
// The server is locked meanwhile, so holds must not call helpers or clients. It
// may look at a fake.
func (e *Env) Invariant(holds func(Snapshot) error) {
	e.t.Helper()
	e.backend.needMemory("an invariant")
	e.locked(func() { e.invariants = append(e.invariants, holds) })
}

// All returns the objects of type T in s, sorted by namespace and name. A custom
// kind is found by the name of its Go type.
func All[T reconcile.Object](s Snapshot) []T {
	goType := reflect.TypeFor[T]()
	matches := func(obj *unstructured.Unstructured) bool {
		return obj.GetKind() == goType.Elem().Name() && !builtin.Scheme.IsGroupRegistered(obj.GroupVersionKind().Group)
	}
	if _, untyped := newObject(goType).(runtime.Unstructured); untyped {
		matches = func(*unstructured.Unstructured) bool { return true }
	} else if kinds, _, err := builtin.Scheme.ObjectKinds(newObject(goType)); err == nil {
		matches = func(obj *unstructured.Unstructured) bool {
			return obj.GroupVersionKind().GroupKind() == kinds[0].GroupKind()
		}
	}
	var found []T
	for _, item := range s.objects {
		if !matches(item) {
			continue
		}
		obj := newObject(goType)
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(item.DeepCopy().Object, obj); err != nil {
			panic(err) // checkInvariants reports it.
		}
		found = append(found, obj.(T))
	}
	return found
}

func (e *Env) checkInvariants(c change) {
	e.mu.Lock()
	invariants := slices.Clone(e.invariants)
	e.mu.Unlock()
	if len(invariants) == 0 {
		return
	}
	now := Snapshot{e.storedObjects()}
	for _, holds := range invariants {
		if err := pass.Protect(func() error { return holds(now) }); err != nil && e.first("invariant "+err.Error()) {
			e.found("an invariant is broken: %v\nby this write: %s", err, c)
		}
	}
}
