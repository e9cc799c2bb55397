package ktest

import (
	"maps"
	"reflect"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	builtin "k8s.io/client-go/kubernetes/scheme"

	"github.com/evenkeel-dev/evenkeel/internal/pass"
	"github.com/evenkeel-dev/evenkeel/reconcile"
)

// Snapshot is the cluster just after one write. [All] reads it.
type Snapshot struct {
	objects []*revision // sorted by key
}

// revision is one state of an object. Snapshots share it, so that it is converted once.
type revision struct {
	key    storedKey
	kind   schema.GroupKind
	fields *unstructured.Unstructured
	typed  sync.Map // from a Go type to the object in that type
}

// as returns a copy of the object, in a Go type.
func (r *revision) as(goType reflect.Type) runtime.Object {
	obj, ok := r.typed.Load(goType)
	if !ok {
		obj = newObject(goType)
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(r.fields.DeepCopy().Object, obj); err != nil {
			panic(err) // checkInvariants reports it.
		}
		r.typed.Store(goType, obj)
	}
	return obj.(runtime.Object).DeepCopyObject()
}

// invariants has a test's invariants and, once there is one, the present snapshot.
type invariants struct {
	all []func(Snapshot) error
	now Snapshot
}

func (v *invariants) add(holds func(Snapshot) error, objects map[storedKey]storedObject) {
	if len(v.all) == 0 {
		for _, key := range slices.SortedFunc(maps.Keys(objects), storedKey.compare) {
			v.now.objects = append(v.now.objects, newRevision(key, objects[key].Unstructured))
		}
	}
	v.all = append(v.all, holds)
}

func newRevision(key storedKey, obj *unstructured.Unstructured) *revision {
	return &revision{key: key, kind: obj.GroupVersionKind().GroupKind(), fields: obj}
}

// follow makes the next snapshot, since an invariant may have kept the last. Obj is nil if it is gone.
func (v *invariants) follow(key storedKey, obj *unstructured.Unstructured) {
	if len(v.all) == 0 {
		return
	}
	i, found := slices.BinarySearchFunc(v.now.objects, key, func(r *revision, key storedKey) int { return r.key.compare(key) })
	before, after := v.now.objects[:i], v.now.objects[i:]
	if found {
		after = after[1:]
	}
	var changed []*revision
	if obj != nil {
		changed = append(changed, newRevision(key, obj))
	}
	v.now.objects = slices.Concat(before, changed, after)
}

// Invariant has holds called after every write from now on, whoever makes it. An
// error fails the test. It needs the in-memory server.
//
// The server is locked meanwhile, so holds must not call helpers or clients. It
// may look at a fake.
func (e *Env) Invariant(holds func(Snapshot) error) {
	e.t.Helper()
	e.backend.needMemory("an invariant")
	e.locked(func() { e.invariants.add(holds, e.stored.objects) })
}

// All returns copies of the objects of type T in s, sorted by namespace and name. A
// custom kind is found by the name of its Go type.
func All[T reconcile.Object](s Snapshot) []T {
	goType := reflect.TypeFor[T]()
	matches := func(kind schema.GroupKind) bool {
		return kind.Kind == goType.Elem().Name() && !builtin.Scheme.IsGroupRegistered(kind.Group)
	}
	if _, untyped := newObject(goType).(runtime.Unstructured); untyped {
		matches = func(schema.GroupKind) bool { return true }
	} else if kinds, _, err := builtin.Scheme.ObjectKinds(newObject(goType)); err == nil {
		matches = func(kind schema.GroupKind) bool { return kind == kinds[0].GroupKind() }
	}
	var found []T
	for _, r := range s.objects {
		if matches(r.kind) {
			found = append(found, r.as(goType).(T))
		}
	}
	return found
}

func (e *Env) checkInvariants(c change) {
	e.mu.Lock()
	v := e.invariants
	e.mu.Unlock()
	for _, holds := range v.all {
		if err := pass.Protect(func() error { return holds(v.now) }); err != nil && e.first("invariant "+err.Error()) {
			e.found("an invariant is broken: %v\nby this write: %s", err, c)
		}
	}
}
