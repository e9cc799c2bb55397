package ktest

import (
	"fmt"
	"reflect"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	"github.com/evenkeel-dev/evenkeel/testing/internal/standin"
)

// runStandIns reports whether it changed anything.
func (e *Env) runStandIns() bool {
	e.t.Helper()
	return e.settings.standIns && standIn(e, standin.Deployment)+standIn(e, standin.StatefulSet)+standIn(e, standin.Job)+standIn(e, standin.Pod) > 0
}

func standIn[T reconcile.Object](e *Env, finish func(T) bool) (changed int) {
	e.t.Helper()
	for _, item := range e.backend.workloads(reflect.TypeFor[T]()) {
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
