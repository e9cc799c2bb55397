package rig

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing/synctest"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/shard"
)

// The requests in this file are those of other programs. Each returns once the watches
// have delivered its change, unless they lag, and ends the test if it fails.

// Meta returns the metadata of an object in namespace default, with labels from pairs of key and value.
func Meta(name string, pairs ...string) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{Namespace: "default", Name: name}
	for pair := range slices.Chunk(pairs, 2) {
		meta.Labels = object.With(meta.Labels, pair[0], pair[1])
	}
	return meta
}

// Widget creates a Widget with that [Meta].
func (r *Rig) Widget(name string, pairs ...string) *widget.Widget {
	r.t.Helper()
	return Create(r, "user", &widget.Widget{ObjectMeta: Meta(name, pairs...), Spec: widget.Spec{Size: 1}})
}

func request[T object.Object](r *Rig, send func(context.Context, *api.Resource) (object.Object, error)) T {
	r.t.Helper()
	resource, err := r.others.Resource(reflect.TypeFor[T](), addToScheme)
	r.OK(err)
	_, err = resource.Discover(r.t.Context())
	r.OK(err)
	obj, err := send(r.t.Context(), resource)
	r.OK(err)
	synctest.Wait()
	result, ok := obj.(T)
	if ok { // A response in protobuf lacks it, and one in JSON does not.
		result.GetObjectKind().SetGroupVersionKind(resource.GVK)
	}
	return result
}

// Create stores obj as the given field manager.
func Create[T object.Object](r *Rig, manager string, obj T) T {
	r.t.Helper()
	return request[T](r, func(ctx context.Context, resource *api.Resource) (object.Object, error) {
		return resource.Create(ctx, obj, manager)
	})
}

// Apply is Create by server-side apply.
func Apply[T object.Object](r *Rig, manager string, obj T) T {
	r.t.Helper()
	return request[T](r, func(ctx context.Context, resource *api.Resource) (object.Object, error) {
		obj.GetObjectKind().SetGroupVersionKind(resource.GVK)
		body, err := json.Marshal(obj)
		r.OK(err)
		return resource.Patch(ctx, object.KeyOf(obj), "", types.ApplyPatchType, body, manager)
	})
}

// Patch sends a merge patch as field manager "other". One that begins with the status
// goes to that subresource, if there is one.
func Patch[T object.Object](r *Rig, obj T, body string) T {
	r.t.Helper()
	return request[T](r, func(ctx context.Context, resource *api.Resource) (object.Object, error) {
		subresource := ""
		if resource.Known().HasStatus && strings.HasPrefix(body, `{"status"`) {
			subresource = "status"
		}
		return resource.Patch(ctx, object.KeyOf(obj), subresource, types.MergePatchType, []byte(body), "other")
	})
}

// Delete deletes obj, with a propagation policy unless that is empty.
func Delete[T object.Object](r *Rig, obj T, policy metav1.DeletionPropagation) {
	r.t.Helper()
	request[T](r, func(ctx context.Context, resource *api.Resource) (object.Object, error) {
		return resource.Delete(ctx, object.KeyOf(obj), metav1.DeleteOptions{PropagationPolicy: new(cmp.Or(policy, metav1.DeletePropagationBackground))})
	})
}

// Stored returns what the server has under obj's name, or nil.
func Stored[T object.Object](r *Rig, obj T) T {
	r.t.Helper()
	return request[T](r, func(ctx context.Context, resource *api.Resource) (object.Object, error) {
		stored, _, err := resource.Get(ctx, object.KeyOf(obj))
		if apierrors.IsNotFound(err) {
			return nil, nil
		}
		return stored, err
	})
}

// NameIn returns the first of prefix0, prefix1 and so on that is in the given shard, in namespace default.
func NameIn(layout *shard.Layout, number int, prefix string) string {
	for i := 0; ; i++ {
		if name := fmt.Sprint(prefix, i); layout.Of(object.Key{Namespace: "default", Name: name}) == number {
			return name
		}
	}
}
