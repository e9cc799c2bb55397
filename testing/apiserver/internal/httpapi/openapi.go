package httpapi

import (
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/kinds"
)

// openAPI serves documents with no schemas. They say only that each kind takes
// the fieldValidation option, on which kubectl leaves validation to the server
// and computes patches from the types that it was built with.
func openAPI(served []*kinds.Kind, path string) (*http.Response, error) {
	type object = map[string]any
	paths := object{}
	switch path {
	case "v2":
		// kubectl asks for protobuf, in which no bytes are an empty document.
		return respond(http.StatusOK, "application/octet-stream", nil), nil
	case "v3":
		for _, k := range served {
			at := prefix(k.GroupVersion())
			paths[at] = object{"serverRelativeURL": "/openapi/v3/" + at}
		}
		return respondJSON(http.StatusOK, object{"paths": paths})
	}
	at, ok := strings.CutPrefix(path, "v3/")
	found := under(served, at)
	if !ok || len(found) == 0 {
		return nil, noSuchPath()
	}
	for _, k := range found {
		scope := "/"
		if k.Is(kinds.Namespaced) {
			scope = "/namespaces/{namespace}/"
		}
		paths["/"+at+scope+k.Plural+"/{name}"] = object{"patch": object{
			"x-kubernetes-group-version-kind": metav1.GroupVersionKind(k.GroupVersionKind),
			"parameters":                      []object{{"name": "fieldValidation", "in": "query", "schema": object{"type": "string"}}},
			"requestBody":                     object{"content": object{"application/merge-patch+json": object{}}},
		}}
	}
	return respondJSON(http.StatusOK, object{
		"openapi": "3.0.0", "info": object{"title": "Kubernetes", "version": "unversioned"},
		"paths": paths, "components": object{"schemas": object{}},
	})
}
