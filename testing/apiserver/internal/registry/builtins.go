package registry

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/builtin"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/kinds"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/store"
)

// list returns the objects of a resource in a namespace.
func (r *Registry) list(resource schema.GroupResource, namespace string) []*store.Entry {
	entries, _, _ := r.Store.List(store.Scope{Resource: resource, Namespace: namespace}, 0) // only the past can fail
	return entries
}

// cluster is a builtin.Cluster.
func (r *Registry) cluster(resource schema.GroupResource) (objects []runtime.Object) {
	for _, e := range r.list(resource, "") {
		objects = append(objects, e.Object)
	}
	return objects
}

// plugins runs one phase of the built-in admission plugins, which ignore subresources. Old is nil on a create.
func (r *Registry) plugins(q *Request, phase func(c builtin.Cluster, obj, old runtime.Object) error, obj, old kinds.Object) error {
	if q.Subresource != "" {
		return nil
	}
	err := phase(r.cluster, obj, old)
	if err == nil || errors.Is(err, builtin.ErrBadName) {
		return err
	}
	return apierrors.NewForbidden(q.Kind.GroupResource(), cmp.Or(obj.GetName(), obj.GetGenerateName()), err)
}

// dropUnknown clears the fields that are newer than the modelled release, and complains as a decoder would.
func (q *Request) dropUnknown(obj kinds.Object) (complaints []error) {
	if q.KeepsNewer {
		return nil
	}
	for _, name := range builtin.DropUnknown(obj) {
		q.Dropped = append(q.Dropped, name)
		complaints = append(complaints, fmt.Errorf("unknown field %q: Kubernetes 1.34 does not have it", name))
	}
	return complaints
}

// dropDisabled clears the fields behind a closed feature gate. A cluster does so in
// silence, which would leave the author of a test guessing.
func (q *Request) dropDisabled(obj, old kinds.Object) {
	if q.KeepsNewer || q.system {
		return
	}
	for _, name := range builtin.DropDisabled(obj, old) {
		q.Dropped = append(q.Dropped, name)
		if warning := fmt.Sprintf("dropped field %q: its feature gate is off in Kubernetes 1.34", name); !slices.Contains(q.Warnings, warning) {
			q.Warnings = append(q.Warnings, warning)
		}
	}
}
