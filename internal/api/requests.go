package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// The requests below need a successful Info or Discover first.

func (r *Resource) request(method, namespace string) *rest.Request {
	return r.requestBy(r.rest, method, namespace)
}

// requestBy starts a request that client-go does not repeat: a silent retry
// hides an outage from a list, and can store a write twice.
func (r *Resource) requestBy(client *rest.RESTClient, method, namespace string) *rest.Request {
	info := r.Known()
	return client.Verb(method).NamespaceIfScoped(namespace, info.Namespaced && namespace != "").Resource(info.Resource.Resource).MaxRetries(0)
}

func (r *Resource) named(method string, key object.Key) *rest.Request {
	return r.request(method, key.Namespace).Name(key.Name).Timeout(r.client.timeout)
}

// decode returns an object of the Go type, or an *Undecodable.
func (r *Resource) decode(result rest.Result, verb string, key object.Key) (object.Object, error) {
	decoded, err := result.Get()
	obj, ok := decoded.(object.Object)
	if err == nil && (!ok || obj.GetName() == "") {
		err = errors.New("the answer is not an object")
	}
	if err != nil {
		return nil, r.explain(verb, r.Describe(key), err)
	}
	return obj, nil
}

// Get reads the newest version of an object. It also returns the JSON, which
// has the fields that the Go type does not know.
func (r *Resource) Get(ctx context.Context, key object.Key) (object.Object, []byte, error) {
	result := r.named(http.MethodGet, key).SetHeader("Accept", runtime.ContentTypeJSON).MaxRetries(2).Do(ctx)
	obj, err := r.decode(result, "get", key)
	stored, _ := result.Raw()
	return obj, stored, err
}

// Create stores a new object.
func (r *Resource) Create(ctx context.Context, obj object.Object, manager string) (object.Object, error) {
	request := r.request(http.MethodPost, obj.GetNamespace()).Timeout(r.client.timeout).Param("fieldManager", manager)
	return r.decode(request.Body(obj).Do(ctx), "create", object.KeyOf(obj))
}

// Patch patches an object, or its subresource if that is not empty. An apply
// patch is forced.
func (r *Resource) Patch(ctx context.Context, key object.Key, subresource string, patchType types.PatchType, body []byte, manager string) (object.Object, error) {
	request := r.named(http.MethodPatch, key).SetHeader("Content-Type", string(patchType)).Param("fieldManager", manager).Body(body)
	verb := "patch"
	if patchType == types.ApplyPatchType {
		verb = "apply"
		request.Param("force", "true")
	}
	if subresource != "" {
		verb = "patch the " + subresource + " of"
		request.SubResource(subresource)
	}
	return r.decode(request.Do(ctx), verb, key)
}

// Delete deletes an object. It returns the object if the server did, which it
// always does for one that is still terminating.
func (r *Resource) Delete(ctx context.Context, key object.Key, opts metav1.DeleteOptions) (object.Object, error) {
	opts.APIVersion, opts.Kind = "v1", "DeleteOptions"
	body, err := json.Marshal(opts)
	if err != nil {
		return nil, fmt.Errorf("encoding delete options: %w", err)
	}
	result := r.named(http.MethodDelete, key).SetHeader("Content-Type", runtime.ContentTypeJSON).SetHeader("Accept", runtime.ContentTypeJSON).Body(body).Do(ctx)
	var answer metav1.TypeMeta
	if raw, err := result.Raw(); err == nil && utiljson.Unmarshal(raw, &answer) == nil && answer.Kind == "Status" {
		return nil, nil
	}
	return r.decode(result, "delete", key)
}
