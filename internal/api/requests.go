package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"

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

// requestBy starts a request that client-go does not retry: a silent retry hides an
// outage from a list, can store a write twice, and multiplies the caller's own retries.
func (r *Resource) requestBy(client *rest.RESTClient, method, namespace string) *rest.Request {
	info := r.Known()
	return client.Verb(method).NamespaceIfScoped(namespace, info.Namespaced && namespace != "").Resource(info.Resource.Resource).MaxRetries(0)
}

func (r *Resource) named(method string, key object.Key) *rest.Request {
	return r.request(method, key.Namespace).Name(key.Name).Timeout(r.client.timeout)
}

// decode returns an object of the Go type, or an *Undecodable.
func (r *Resource) decode(ctx context.Context, result rest.Result, verb string, key object.Key) (object.Object, error) {
	decoded, err := result.Get()
	obj, ok := decoded.(object.Object)
	if err == nil && (!ok || obj.GetName() == "") {
		err = errors.New("the response is not an object")
	}
	if err != nil {
		return nil, r.failed(ctx, verb, r.Describe(key), key, err)
	}
	body, _ := result.Raw()
	return r.response(obj, body), nil
}

// Get reads the newest version of an object. It also returns the JSON, which
// has the fields that the Go type does not know.
func (r *Resource) Get(ctx context.Context, key object.Key) (object.Object, []byte, error) {
	ctx = r.disclosure.context(ctx)
	result := r.named(http.MethodGet, key).SetHeader("Accept", runtime.ContentTypeJSON).Do(ctx)
	obj, err := r.decode(ctx, result, "get", key)
	stored, _ := result.Raw()
	return obj, stored, err
}

// Create stores a new object.
func (r *Resource) Create(ctx context.Context, obj object.Object, manager string) (object.Object, error) {
	ctx = r.disclosure.context(ctx)
	request := r.request(http.MethodPost, obj.GetNamespace()).Timeout(r.client.timeout).Param("fieldManager", manager)
	return r.decode(ctx, doWrite(ctx, request.Body(obj)), "create", object.KeyOf(obj))
}

// Patch patches an object, or its subresource if that is not empty. An apply
// patch is forced.
func (r *Resource) Patch(ctx context.Context, key object.Key, subresource string, patchType types.PatchType, body []byte, manager string) (object.Object, error) {
	ctx = r.disclosure.context(ctx)
	w := write{method: http.MethodPatch, query: "fieldManager=" + url.QueryEscape(manager), contentType: string(patchType), accept: r.accept(), body: body}
	verb := "patch"
	if patchType == types.ApplyPatchType {
		verb, w.query = "apply", w.query+"&force=true"
	}
	if IsDryRun(ctx) {
		w.query += "&dryRun=" + metav1.DryRunAll
	}
	if subresource != "" {
		verb, subresource = "patch the "+subresource+" of", "/"+subresource
	}
	if !Addressable(key) {
		return nil, r.explain(verb, r.Describe(key), &Refused{errors.New("that is not a valid name")})
	}
	info, namespace := r.Known(), ""
	if info.Namespaced && key.Namespace != "" {
		namespace = "/namespaces/" + key.Namespace
	}
	w.path = r.prefix + namespace + "/" + info.Resource.Resource + "/" + key.Name + subresource
	var obj object.Object
	replay, err := r.client.send(ctx, w, func(contentType string, body []byte) bool {
		obj = r.decodePlain(contentType, body)
		return obj != nil
	})
	switch {
	case err != nil:
		return nil, r.explain(verb, r.Describe(key), err)
	case replay != nil:
		return r.decode(ctx, r.requestBy(r.replay, w.method, key.Namespace).Name(key.Name).Do(replay), verb, key)
	}
	return obj, nil
}

// Replace stores the JSON of a whole object, whose resourceVersion is the precondition. It stands in for an
// apply: it needs only the permission to patch, and an unknown field is an error.
func (r *Resource) Replace(ctx context.Context, key object.Key, whole []byte, manager string) (object.Object, error) {
	ctx = r.disclosure.context(ctx)
	return r.decode(ctx, doWrite(ctx, r.replacement(key, whole, manager)), "apply", key)
}

// TryReplace returns the JSON that Replace would store, by a dry run.
func (r *Resource) TryReplace(ctx context.Context, key object.Key, whole []byte, manager string) ([]byte, error) {
	ctx = r.disclosure.context(ctx)
	result := r.replacement(key, whole, manager).Param("dryRun", metav1.DryRunAll).Do(ctx)
	if err := result.Error(); err != nil {
		return nil, r.failed(ctx, "apply", r.Describe(key), key, err)
	}
	return result.Raw()
}

// TryCreate returns the JSON that creating the whole object would store, by a dry run. The
// server finds that the name is taken only after validation and admission have passed.
func (r *Resource) TryCreate(ctx context.Context, key object.Key, whole []byte, manager string) ([]byte, error) {
	ctx = r.disclosure.context(ctx)
	result := r.request(http.MethodPost, key.Namespace).Timeout(r.client.timeout).
		Param("fieldManager", manager).Param("fieldValidation", metav1.FieldValidationStrict).Param("dryRun", metav1.DryRunAll).
		SetHeader("Content-Type", runtime.ContentTypeJSON).SetHeader("Accept", runtime.ContentTypeJSON).Body(whole).Do(ctx)
	if err := result.Error(); err != nil {
		return nil, r.failed(ctx, "create", r.Describe(key), key, err)
	}
	return result.Raw()
}

func (r *Resource) replacement(key object.Key, whole []byte, manager string) *rest.Request {
	return r.named(http.MethodPatch, key).Param("fieldManager", manager).Param("fieldValidation", metav1.FieldValidationStrict).
		SetHeader("Content-Type", string(types.JSONPatchType)).SetHeader("Accept", runtime.ContentTypeJSON).
		Body(fmt.Appendf(nil, `[{"op":"replace","path":"","value":%s}]`, whole))
}

// decodePlain returns nil unless body is a named object of the Go type.
func (r *Resource) decodePlain(contentType string, body []byte) (obj object.Object) {
	var err error
	switch contentType {
	case runtime.ContentTypeJSON:
		obj, err = r.decodeJSON(body)
	case runtime.ContentTypeProtobuf:
		obj = r.New()
		err = decodeProtobuf(body, obj)
	}
	if err != nil || obj == nil || obj.GetName() == "" {
		return nil
	}
	return r.response(obj, body)
}

// Addressable reports whether key is valid in a URL, so that an object could have it.
func Addressable(key object.Key) bool {
	return key.Name != "" && len(rest.IsValidPathSegmentName(key.Name))+len(rest.IsValidPathSegmentName(key.Namespace)) == 0
}

// Delete deletes an object. It returns the object if the response has it, which it
// always does for one that is still terminating.
func (r *Resource) Delete(ctx context.Context, key object.Key, opts metav1.DeleteOptions) (object.Object, error) {
	ctx = r.disclosure.context(ctx)
	opts.APIVersion, opts.Kind, opts.DryRun = "v1", "DeleteOptions", dryRun(ctx)
	body, err := json.Marshal(opts)
	if err != nil {
		return nil, fmt.Errorf("encoding delete options: %w", err)
	}
	result := doWrite(ctx, r.named(http.MethodDelete, key).SetHeader("Content-Type", runtime.ContentTypeJSON).SetHeader("Accept", runtime.ContentTypeJSON).Body(body))
	var response metav1.TypeMeta
	if raw, err := result.Raw(); err == nil && utiljson.Unmarshal(raw, &response) == nil && response.Kind == "Status" {
		return nil, nil
	}
	return r.decode(ctx, result, "delete", key)
}
