package api

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// Scale is the part of autoscaling/v1's Scale that is needed here. Its UID and resourceVersion are the object's.
type Scale struct {
	Metadata struct {
		UID             types.UID `json:"uid,omitempty"`
		ResourceVersion string    `json:"resourceVersion,omitempty"`
	} `json:"metadata"`
	Spec struct {
		Replicas int32 `json:"replicas"`
	} `json:"spec"`
}

func (r *Resource) subresource(method string, key object.Key, name string) *rest.Request {
	return r.named(method, key).SubResource(name).SetHeader("Accept", runtime.ContentTypeJSON)
}

// GetScale reads an object's scale subresource.
func (r *Resource) GetScale(ctx context.Context, key object.Key) (scale Scale, _ error) {
	result := r.subresource(http.MethodGet, key, "scale").Do(ctx)
	data, _ := result.Raw()
	err := result.Error()
	if err == nil {
		err = json.Unmarshal(data, &scale)
	}
	return scale, r.failed(ctx, "get the scale of", r.Describe(key), key, err)
}

// SetScale stores the replica count, with scale's resourceVersion as the precondition.
func (r *Resource) SetScale(ctx context.Context, key object.Key, scale Scale, manager string) error {
	body, _ := json.Marshal(scale) // It has only strings and a number.
	request := r.subresource(http.MethodPatch, key, "scale").Param("fieldManager", manager).SetHeader("Content-Type", string(types.MergePatchType))
	return r.failed(ctx, "scale", r.Describe(key), key, doWrite(ctx, request.Body(body)).Error())
}

// Evict asks for a Pod to be deleted if its disruption budget allows that.
func (r *Resource) Evict(ctx context.Context, key object.Key, opts metav1.DeleteOptions) error {
	opts.DryRun = dryRun(ctx)
	body, err := json.Marshal(map[string]any{
		"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}, "deleteOptions": opts,
	})
	if err != nil {
		return fmt.Errorf("encoding an eviction: %w", err)
	}
	request := r.subresource(http.MethodPost, key, "eviction").SetHeader("Content-Type", runtime.ContentTypeJSON)
	return r.failed(ctx, "evict", r.Describe(key), key, doWrite(ctx, request.Body(body)).Error())
}
