package registry

import (
	"reflect"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/kinds"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/store"
)

func owners(e *store.Entry) []metav1.OwnerReference {
	if e == nil {
		return nil
	}
	return e.Object.GetOwnerReferences()
}

func inForeground(e *store.Entry) bool { return waitsFor(e, metav1.FinalizerDeleteDependents) }

func startsToWait(event store.Event, finalizer string) bool {
	return waitsFor(event.After, finalizer) && !waitsFor(event.Before, finalizer)
}

// lagBehind waits if the collector is about to change an owner's dependents, and reports whether it did.
//
// A cluster's collector needs a watch and some requests, so a controller nearly always hears of the
// owner's deletion first. One that heard of a dependent first would adopt it again, or recreate it.
func (a actor) lagBehind(event store.Event) bool {
	going := event.After == nil || startsToWait(event, metav1.FinalizerOrphanDependents) || startsToWait(event, metav1.FinalizerDeleteDependents)
	if a.CollectorLag == 0 || !going || !a.Store.HasDependent(event.Latest().Object.GetUID(), func(*store.Entry) bool { return true }) {
		return false
	}
	time.Sleep(a.CollectorLag)
	return true
}

// collectGarbage is the garbage collector's reaction to one change.
func (a actor) collectGarbage(event store.Event) {
	before, after, uid := event.Before, event.After, event.Latest().Object.GetUID()
	switch {
	case startsToWait(event, metav1.FinalizerOrphanDependents):
		for _, dependent := range a.Store.Dependents(uid) {
			a.disown(dependent, []types.UID{uid})
		}
		a.dropFinalizer(after, metav1.FinalizerOrphanDependents)
	case after == nil, startsToWait(event, metav1.FinalizerDeleteDependents):
		for _, dependent := range a.Store.Dependents(uid) {
			a.collect(dependent)
		}
		a.release(after)
	}
	if reflect.DeepEqual(owners(before), owners(after)) {
		return
	}
	if after != nil {
		a.collect(after)
	}
	for _, ref := range owners(before) {
		owner, _ := a.owner(before, ref)
		a.release(owner)
	}
}

// owner returns the object that ref names, or nil. Known is false if that cannot be
// determined, which keeps the dependent alive.
func (a actor) owner(dependent *store.Entry, ref metav1.OwnerReference) (owner *store.Entry, known bool) {
	k := a.Kinds.ByKind(schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind))
	if k == nil || k.Is(kinds.Namespaced) && !dependent.Kind.Is(kinds.Namespaced) {
		return nil, false
	}
	key := store.Key{Resource: k.Storage.GroupResource(), Name: ref.Name}
	if k.Is(kinds.Namespaced) {
		key.Namespace = dependent.Object.GetNamespace()
	}
	if owner = a.Store.Get(key); owner == nil || owner.Object.GetUID() != ref.UID {
		return nil, true
	}
	return owner, true
}

// collect deletes e if no owner is left to keep it, and else drops its
// references to those that have gone.
func (a actor) collect(e *store.Entry) {
	if e = a.current(e); e == nil || deleting(e) || isEvent(e) {
		return
	}
	var lost []types.UID
	awaited := false
	for _, ref := range owners(e) {
		owner, known := a.owner(e, ref)
		if !known {
			return
		}
		if owner == nil || inForeground(owner) {
			lost = append(lost, ref.UID)
			awaited = awaited || owner != nil
		}
	}
	uid, finalizers := e.Object.GetUID(), e.Object.GetFinalizers()
	switch {
	case len(lost) == 0:
	case len(lost) < len(owners(e)):
		a.disown(e, lost)
	case awaited && a.Store.HasDependent(uid, func(*store.Entry) bool { return true }):
		// In a cycle of owners, each would wait for the next for ever.
		if a.Store.HasDependent(uid, inForeground) {
			a.edit(e, "", func(obj kinds.Object) {
				for i := range obj.GetOwnerReferences() {
					obj.GetOwnerReferences()[i].BlockOwnerDeletion = new(false)
				}
			})
		}
		a.delete(e, metav1.DeletePropagationForeground)
	case slices.Contains(finalizers, metav1.FinalizerOrphanDependents):
		a.delete(e, metav1.DeletePropagationOrphan)
	case slices.Contains(finalizers, metav1.FinalizerDeleteDependents):
		a.delete(e, metav1.DeletePropagationForeground)
	default:
		a.delete(e, metav1.DeletePropagationBackground)
	}
}

func (a actor) disown(e *store.Entry, uids []types.UID) {
	a.edit(e, "", func(obj kinds.Object) {
		obj.SetOwnerReferences(slices.DeleteFunc(obj.GetOwnerReferences(), func(ref metav1.OwnerReference) bool {
			return slices.Contains(uids, ref.UID)
		}))
	})
}

// release ends a foreground deletion that no dependent blocks any more.
func (a actor) release(owner *store.Entry) {
	if !inForeground(owner) {
		return
	}
	uid := owner.Object.GetUID()
	blocked := a.Store.HasDependent(uid, func(e *store.Entry) bool {
		return !isEvent(e) && slices.ContainsFunc(owners(e), func(ref metav1.OwnerReference) bool {
			return ref.UID == uid && ref.BlockOwnerDeletion != nil && *ref.BlockOwnerDeletion
		})
	})
	if !blocked {
		a.dropFinalizer(owner, metav1.FinalizerDeleteDependents)
	}
}
