package httpapi

import (
	"net/http"
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kube-openapi/pkg/spec3"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/kinds"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/openapi"
)

// document describes the kinds of one group version. From its operations kubectl
// learns a resource's kind, its patch types, and that the server validates fields.
func document(found []*kinds.Kind) *spec3.OpenAPI {
	d := routes{paths: map[string]*spec3.Path{}, schemas: openapi.Components{}}
	for _, k := range found {
		for _, subresource := range append([]string{""}, k.Subresources()...) {
			for _, verb := range verbs(k, subresource) {
				d.add(k, subresource, verb)
			}
		}
	}
	return &spec3.OpenAPI{
		Version: "3.0.0", Info: &spec.Info{InfoProps: spec.InfoProps{Title: "Kubernetes", Version: "1.34"}},
		Paths: &spec3.Paths{Paths: d.paths}, Components: &spec3.Components{Schemas: d.schemas},
	}
}

// routes collects the operations of a document, and the schemas that they name.
type routes struct {
	paths   map[string]*spec3.Path
	schemas openapi.Components
}

func (d routes) add(k *kinds.Kind, subresource, verb string) {
	root, body := "/"+prefix(k.GroupVersion()), k.Body(subresource)
	collection := root + "/" + k.Plural
	if k.Is(kinds.Namespaced) {
		collection = root + "/namespaces/{namespace}/" + k.Plural
	}
	item := strings.TrimSuffix(collection+"/{name}/"+subresource, "/")
	object, status := d.schemas.Object(body), d.schemas.Type(reflect.TypeFor[metav1.Status]())
	write := []string{"dryRun", "fieldManager", "fieldValidation"}
	switch verb {
	case "get":
		d.path(item).Get = operation("get", body, object)
	case "list":
		list := operation("list", body, d.schemas.List(k), "continue", "fieldSelector", "labelSelector", "resourceVersion")
		d.path(collection).Get, d.path(root+"/"+k.Plural).Get = list, list
	case "create":
		if subresource != "" {
			collection = item
		}
		d.path(collection).Post = reading(operation("post", body, object, write...), object, "*/*")
	case "update":
		d.path(item).Put = reading(operation("put", body, object, write...), object, "*/*")
	case "patch":
		accepted := []string{string(types.ApplyYAMLPatchType), string(types.JSONPatchType), string(types.MergePatchType)}
		if k.Typed() {
			accepted = append(accepted, string(types.StrategicMergePatchType))
		}
		d.path(item).Patch = reading(operation("patch", body, object, write...), d.schemas.Type(reflect.TypeFor[metav1.Patch]()), accepted...)
	case "delete":
		if !k.Is(kinds.ReturnsDeleted) {
			object = status
		}
		d.path(item).Delete = operation("delete", body, object, "dryRun", "propagationPolicy")
	case "deletecollection":
		d.path(collection).Delete = operation(verb, body, status, "dryRun", "fieldSelector", "labelSelector", "propagationPolicy")
	}
}

func (d routes) path(template string) *spec3.Path {
	if d.paths[template] == nil {
		path := &spec3.Path{}
		for _, name := range []string{"name", "namespace"} {
			if strings.Contains(template, "{"+name+"}") {
				path.Parameters = append(path.Parameters, parameter(name, "path"))
			}
		}
		d.paths[template] = path
	}
	return d.paths[template]
}

func parameter(name, in string) *spec3.Parameter {
	return &spec3.Parameter{ParameterProps: spec3.ParameterProps{Name: name, In: in, Required: in == "path", Schema: spec.StringProperty()}}
}

func operation(action string, k *kinds.Kind, result *spec.Schema, options ...string) *spec3.Operation {
	op := &spec3.Operation{}
	op.AddExtension("x-kubernetes-action", action)
	op.AddExtension(openapi.KindExtension, metav1.GroupVersionKind(k.GroupVersionKind))
	for _, name := range options {
		op.Parameters = append(op.Parameters, parameter(name, "query"))
	}
	op.Responses = &spec3.Responses{}
	op.Responses.StatusCodeResponses = map[int]*spec3.Response{
		http.StatusOK: {ResponseProps: spec3.ResponseProps{Description: "OK", Content: content(result, runtime.ContentTypeJSON)}},
	}
	return op
}

// reading gives op a request body.
func reading(op *spec3.Operation, body *spec.Schema, mediaTypes ...string) *spec3.Operation {
	op.RequestBody = &spec3.RequestBody{RequestBodyProps: spec3.RequestBodyProps{Required: true, Content: content(body, mediaTypes...)}}
	return op
}

func content(s *spec.Schema, mediaTypes ...string) map[string]*spec3.MediaType {
	byType := map[string]*spec3.MediaType{}
	for _, name := range mediaTypes {
		byType[name] = &spec3.MediaType{MediaTypeProps: spec3.MediaTypeProps{Schema: s}}
	}
	return byType
}
