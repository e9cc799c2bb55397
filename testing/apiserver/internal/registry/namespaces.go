package registry

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/kinds"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/store"
)

func namespaces() schema.GroupResource { return schema.GroupResource{Resource: "namespaces"} }

func (r *Registry) namespace(name string) *store.Entry {
	return r.Store.Get(store.Key{Resource: namespaces(), Name: name})
}

// checkNamespace refuses a create in a namespace that is absent or going.
func (r *Registry) checkNamespace(q *Request, obj kinds.Object) error {
	if !q.Kind.Is(kinds.Namespaced) {
		return nil
	}
	ns := r.namespace(q.Namespace)
	if ns == nil {
		return apierrors.NewNotFound(namespaces(), q.Namespace)
	}
	if !deleting(ns) {
		return nil
	}
	err := apierrors.NewForbidden(q.Kind.GroupResource(), cmp.Or(obj.GetName(), obj.GetGenerateName()),
		fmt.Errorf("unable to create new content in namespace %s because it is being terminated", q.Namespace))
	err.ErrStatus.Details.Causes = []metav1.StatusCause{{
		Type: corev1.NamespaceTerminatingCause, Field: "metadata.namespace", Message: fmt.Sprintf("namespace %s is being terminated", q.Namespace),
	}}
	return err
}

// sweepNamespace is the namespace controller's reaction to one change.
func (a actor) sweepNamespace(event store.Event) {
	key := event.Latest().Key()
	switch {
	case key.Resource == namespaces() && deleting(event.After) && !deleting(event.Before):
		for _, e := range a.Store.InNamespace(key.Name) {
			a.delete(e, metav1.DeletePropagationBackground)
		}
		a.finishNamespace(key.Name)
	case key.Namespace != "" && event.After == nil:
		a.finishNamespace(key.Namespace)
	case key.Namespace != "" && event.Before == nil:
		// The create may have been admitted just before the namespace was deleted.
		if ns := a.namespace(key.Namespace); ns == nil || deleting(ns) {
			a.delete(event.After, metav1.DeletePropagationBackground)
		}
	}
}

func (a actor) finishNamespace(name string) {
	if e := a.namespace(name); deleting(e) && a.Store.NamespaceIsEmpty(name) {
		a.edit(e, "finalize", func(obj kinds.Object) {
			spec := &obj.(*corev1.Namespace).Spec
			spec.Finalizers = slices.DeleteFunc(spec.Finalizers, func(f corev1.FinalizerName) bool { return f == corev1.FinalizerKubernetes })
		})
	}
}
