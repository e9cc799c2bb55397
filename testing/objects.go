package ktest

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/patch"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	"github.com/evenkeel-dev/evenkeel/testing/internal/traces"
)

// Create creates obj, settles, and returns the object as it is then. Its
// namespace defaults to [Env.Namespace], and is made if it is missing. A status
// in obj is stored too, so that a test can seed any state.
func Create[T reconcile.Object](e *Env, obj T) T {
	e.t.Helper()
	fields, err := object.Fields(obj)
	e.must(err)
	if status := reflect.Indirect(reflect.ValueOf(object.Status(obj))); status.IsValid() && status.IsZero() {
		delete(fields, "status")
	}
	var kind servedKind
	if gvk := obj.GetObjectKind().GroupVersionKind(); gvk.Kind != "" && gvk.Version != "" {
		if _, ok := any(obj).(runtime.Unstructured); !ok {
			e.serve(reflect.TypeOf(obj), gvk)
		}
		kind = e.discover(gvk)
	} else {
		kind = e.kindOf(reflect.TypeOf(obj))
	}
	created, err := e.create(kind, &unstructured.Unstructured{Object: fields})
	e.must(err)
	return settled(e, kind, created, obj)
}

func (e *Env) create(kind servedKind, obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	e.t.Helper()
	obj.SetGroupVersionKind(kind.gvk)
	obj.SetResourceVersion("")
	obj.SetManagedFields(nil)
	if kind.namespaced {
		obj.SetNamespace(cmp.Or(obj.GetNamespace(), e.namespace))
		e.ensureNamespace(obj.GetNamespace())
	} else {
		obj.SetNamespace("")
		e.backend.creating(kind, obj.GetName())
		if kind.gvk.GroupKind() == (schema.GroupKind{Kind: "Namespace"}) && obj.GetName() != "" {
			e.locked(func() { e.namespaces[obj.GetName()] = true })
		}
	}
	e.writeStep(fmt.Sprintf("create %s %s", kind.gvk.Kind, cmp.Or(obj.GetName(), obj.GetGenerateName())))
	status, _ := obj.Object["status"].(map[string]any)
	twoWrites := len(status) > 0 && kind.hasStatus
	if twoWrites && e.unsettled == 0 {
		defer e.asOneStep()()
	}
	created, err := e.client(kind, obj.GetNamespace()).Create(e.ctx, obj, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
	if err != nil || !twoWrites {
		return created, err
	}
	return e.edit(kind, object.KeyOf(created), true, func(current *unstructured.Unstructured) (from, to map[string]any) {
		to = maps.Clone(current.Object)
		to["status"] = status
		return current.Object, to
	})
}

func (e *Env) ensureNamespace(name string) {
	e.t.Helper()
	e.mu.Lock()
	known := e.namespaces[name]
	e.namespaces[name] = true
	e.mu.Unlock()
	if known {
		return
	}
	namespace := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Namespace", "metadata": map[string]any{"name": name}}}
	_, err := e.dynamic.Resource(schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}).Create(traces.Implied(e.ctx), namespace, metav1.CreateOptions{})
	if !apierrors.IsAlreadyExists(err) {
		e.must(err)
	}
}

// Edit saves what mutate changes in an object, except for its status, settles,
// and returns the object as it is then. A name is looked for in
// [Env.Namespace], unless it has the form "namespace/name".
func Edit[T reconcile.Object](e *Env, name string, mutate func(T)) T {
	e.t.Helper()
	return edit(e, name, false, mutate)
}

// EditStatus is [Edit] for the status.
func EditStatus[T reconcile.Object](e *Env, name string, mutate func(T)) T {
	e.t.Helper()
	return edit(e, name, true, mutate)
}

func edit[T reconcile.Object](e *Env, name string, status bool, mutate func(T)) T {
	e.t.Helper()
	kind := kindFor[T](e)
	if status {
		e.writeStep(fmt.Sprintf("edit the status of %s %s", kind.gvk.Kind, name))
	} else {
		e.writeStep(fmt.Sprintf("edit %s %s", kind.gvk.Kind, name))
	}
	var obj T
	checked := false
	edited, err := e.edit(kind, e.keyFor(kind, name), status, func(current *unstructured.Unstructured) (from, to map[string]any) {
		e.t.Helper()
		if !checked {
			e.checkEdit(current)
			checked = true
		}
		obj = decode[T](e, current)
		before := object.Copy(obj)
		mutate(obj)
		if kind.hasStatus && status && !object.SameButForStatus(before, obj) {
			e.t.Fatalf("ktest: EditStatus changed more than the status of %s %s, which the server would ignore; use Edit", kind.gvk.Kind, name)
		} else if kind.hasStatus && !status && !reflect.DeepEqual(object.Status(before), object.Status(obj)) {
			e.t.Fatalf("ktest: Edit changed the status of %s %s, which the server would ignore; use EditStatus", kind.gvk.Kind, name)
		}
		from, err := object.Fields(before)
		e.must(err)
		to, err = object.Fields(obj)
		e.must(err)
		return from, to
	})
	e.must(err)
	return settled(e, kind, edited, obj)
}

func (e *Env) edit(kind servedKind, key object.Key, status bool, change func(*unstructured.Unstructured) (from, to map[string]any)) (*unstructured.Unstructured, error) {
	e.t.Helper()
	const maxConflicts = 100
	var subresource []string
	if status && kind.hasStatus {
		subresource = []string{"status"}
	}
	client := e.client(kind, key.Namespace)
	for conflicts := 0; ; conflicts++ {
		current, err := client.Get(e.ctx, key.Name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		from, to := change(current)
		// An edit stands for a user, who may replace any list item.
		p, _ := patch.Against(patch.Stored{Fields: current.Object}, from, to, current.GetResourceVersion())
		edited, err := client.Patch(e.ctx, key.Name, p.Type, p.Body, metav1.PatchOptions{}, subresource...)
		if !apierrors.IsConflict(err) || conflicts == maxConflicts {
			return edited, err
		}
	}
}

// settled settles, and returns written as it is then, in like's type.
func settled[T reconcile.Object](e *Env, kind servedKind, written *unstructured.Unstructured, like T) T {
	e.t.Helper()
	if e.unsettled == 0 && (e.process != nil || e.standIns.set != nil) {
		e.settle()
		if now, ok := e.see(kind, object.KeyOf(written)); ok {
			written = now
		}
	}
	obj := newObject(reflect.TypeOf(like))
	e.must(runtime.DefaultUnstructuredConverter.FromUnstructured(written.Object, obj))
	return obj.(T)
}

// Delete deletes an object, named as for [Edit], and settles. Its dependents
// are deleted in the background, unless the one DeleteOptions says otherwise.
func Delete[T reconcile.Object](e *Env, name string, options ...controller.DeleteOptions) {
	e.t.Helper()
	if len(options) > 1 {
		e.t.Fatal("ktest: Delete takes at most one DeleteOptions")
	}
	kind := kindFor[T](e)
	step := earlyStep(fmt.Sprintf("delete %s %s", kind.gvk.Kind, name))
	step.Deletes = true
	e.beginStep(step)
	key := e.keyFor(kind, name)
	var o controller.DeleteOptions
	if len(options) == 1 {
		o = options[0]
	}
	propagation := cmp.Or(o.PropagationPolicy, metav1.DeletePropagationBackground)
	done := e.backend.deleting(kind, key)
	e.must(e.client(kind, key.Namespace).Delete(e.ctx, key.Name, metav1.DeleteOptions{PropagationPolicy: &propagation, GracePeriodSeconds: o.GracePeriodSeconds}))
	done()
	e.settle()
}

func (e *Env) keyFor(kind servedKind, name string) object.Key {
	if !kind.namespaced {
		return object.Key{Name: name}
	}
	if namespace, name, ok := strings.Cut(name, "/"); ok {
		return object.Key{Namespace: namespace, Name: name}
	}
	return object.Key{Namespace: e.namespace, Name: name}
}

func (e *Env) client(kind servedKind, namespace string) dynamic.ResourceInterface {
	return e.dynamic.Resource(kind.resource).Namespace(namespace)
}
