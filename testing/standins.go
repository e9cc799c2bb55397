package ktest

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	builtin "k8s.io/client-go/kubernetes/scheme"

	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
	"github.com/evenkeel-dev/evenkeel/testing/internal/standin"
)

// runStandIns reports whether it changed anything.
func (e *Env) runStandIns() bool {
	e.t.Helper()
	return e.settings.standIns && standIn(e, standin.Deployment)+standIn(e, standin.StatefulSet)+standIn(e, standin.Job)+standIn(e, standin.Pod) > 0
}

func standIn[T reconcile.Object](e *Env, finish func(T) bool) (changed int) {
	e.t.Helper()
	for _, item := range workloads[T](e) {
		obj := decode[T](e, item)
		if obj.GetDeletionTimestamp() != nil || !finish(obj) {
			continue
		}
		kind := kindFor[T](e)
		obj.SetManagedFields(nil) // The server keeps them.
		fields, err := object.Fields(obj)
		e.must(err)
		changed++
		e.mu.Lock()
		e.note(moment{at: time.Now(), step: fmt.Sprintf("a stand-in makes %s %s ready", kind.gvk.Kind, obj.GetName())})
		e.mu.Unlock()
		_, err = e.client(kind, obj.GetNamespace()).UpdateStatus(e.ctx, &unstructured.Unstructured{Object: fields}, metav1.UpdateOptions{})
		if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) { // The next round sees what came between.
			e.must(err)
		}
	}
	return changed
}

// workloads returns the objects of type T that may need a stand-in. In memory
// those are the ones that changed since the last call, since listing all in
// every round would be the largest cost of a big test.
func workloads[T reconcile.Object](e *Env) []*unstructured.Unstructured {
	e.t.Helper()
	if e.cluster != nil {
		items, err := e.listOurs(e.ctx, kindFor[T](e).resource, true)
		e.must(err)
		return items
	}
	kinds, _, err := builtin.Scheme.ObjectKinds(newObject(reflect.TypeFor[T]()))
	e.must(err)
	e.mu.Lock()
	changed := e.unseen[kinds[0]]
	delete(e.unseen, kinds[0])
	e.mu.Unlock()
	var items []*unstructured.Unstructured
	for _, name := range slices.Sorted(maps.Keys(changed)) {
		items = append(items, changed[name])
	}
	return items
}

// showStandIns keeps a stored change for the stand-ins' next round.
func (e *Env) showStandIns(c apiserver.Change) {
	if !e.settings.standIns {
		return
	}
	subject := change{c.Before, c.After}.subject()
	kind, name := subject.GroupVersionKind(), object.Name(object.KeyOf(subject))
	e.mu.Lock()
	defer e.mu.Unlock()
	if c.After == nil {
		delete(e.unseen[kind], name)
		return
	}
	if e.unseen[kind] == nil {
		e.unseen[kind] = map[string]*unstructured.Unstructured{}
	}
	e.unseen[kind][name] = c.After
}
