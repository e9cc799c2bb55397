package httpapi

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/kinds"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/registry"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/store"
)

// verbs returns what can be done with a resource or one of its subresources.
func verbs(k *kinds.Kind, subresource string) []string {
	switch {
	case k.Body(subresource).Is(kinds.Review):
		return []string{"create"}
	case subresource == "finalize":
		return []string{"update"}
	case subresource != "":
		return []string{"get", "patch", "update"}
	case k.Group == "" && k.Kind == "ComponentStatus":
		return []string{"get", "list"}
	case k.Group == "" && k.Kind == "Namespace":
		return []string{"create", "delete", "get", "list", "patch", "update", "watch"}
	}
	return []string{"create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"}
}

// verbOf returns what req asks for, or "" if that is nothing that could be done.
func verbOf(req *http.Request, q *registry.Request) string {
	everywhere := q.Kind.Is(kinds.Namespaced) && q.Namespace == ""
	switch method, one := req.Method, q.Name != ""; {
	case method == http.MethodGet && one:
		return "get"
	case method == http.MethodGet:
		return "list"
	case everywhere:
	case method == http.MethodPost && one == (q.Subresource != ""):
		return "create"
	case method == http.MethodPut && one:
		return "update"
	case method == http.MethodPatch && one:
		return "patch"
	case method == http.MethodDelete && one:
		return "delete"
	case method == http.MethodDelete:
		return "deletecollection"
	}
	return ""
}

func (a *API) serve(req *http.Request, q *registry.Request) (*http.Response, error) {
	q.Verb = verbOf(req, q)
	if !slices.Contains(verbs(q.Kind, q.Subresource), q.Verb) {
		return nil, apierrors.NewMethodNotSupported(q.Kind.GroupResource(), cmp.Or(q.Verb, strings.ToLower(req.Method)))
	}
	out, err := negotiate(req, q.Kind.Body(q.Subresource))
	if err != nil {
		return nil, err
	}
	switch q.Verb {
	case "get":
		e, err := a.Registry.Get(q)
		if err != nil {
			return nil, err
		}
		return out.respond(http.StatusOK, e)
	case "list":
		return a.list(req, q, out)
	}
	body, err := readBody(req)
	if err != nil {
		return nil, err
	}
	q.Manager, _, _ = strings.Cut(q.UserAgent, "/")
	if req.Method == http.MethodDelete {
		return a.delete(req, q, body, out)
	}
	return a.write(req, q, body, out)
}

func (a *API) list(req *http.Request, q *registry.Request, out encoder) (*http.Response, error) {
	options, err := listOptions(req)
	if err != nil {
		return nil, err
	}
	if options.Watch {
		return a.watch(req.Context(), q, options, out)
	}
	page, err := a.Registry.List(q, options)
	if err != nil {
		return nil, err
	}
	return out.respondList(page)
}

func (a *API) write(req *http.Request, q *registry.Request, body registry.Body, out encoder) (*http.Response, error) {
	err := readWriteOptions(req, q, types.PatchType(body.MediaType))
	if err != nil {
		return nil, err
	}
	if body, err = definitionAsJSON(q.Kind, body); err != nil {
		return nil, err
	}
	var e *store.Entry
	created := true
	switch q.Verb {
	case "create":
		e, err = a.Registry.Create(req.Context(), q, body)
	case "update":
		e, created, err = a.Registry.Update(req.Context(), q, body)
	default:
		if types.PatchType(body.MediaType) == types.ApplyYAMLPatchType {
			q.Verb = "apply"
		}
		e, created, err = a.Registry.Patch(req.Context(), q, body)
	}
	switch {
	case err != nil:
		return nil, err
	case e == nil:
		return respondJSON(http.StatusCreated, metav1.Status{TypeMeta: statusType(), Status: metav1.StatusSuccess, Code: http.StatusCreated})
	case created:
		return out.respond(http.StatusCreated, e)
	}
	return out.respond(http.StatusOK, e)
}

func (a *API) delete(req *http.Request, q *registry.Request, body registry.Body, out encoder) (*http.Response, error) {
	options, err := deleteOptions(req, body)
	if err != nil {
		return nil, err
	}
	q.Verb, q.DryRun = "delete", len(options.DryRun) > 0
	if q.Name == "" {
		list, err := listOptions(req)
		if err != nil {
			return nil, err
		}
		page, err := a.Registry.DeleteCollection(req.Context(), q, list, options)
		if err != nil {
			return nil, err
		}
		return out.respondList(page)
	}
	e, gone, err := a.Registry.Delete(req.Context(), q, options)
	if err != nil {
		return nil, err
	}
	if !gone || q.Kind.Is(kinds.ReturnsDeleted) {
		return out.respond(http.StatusOK, e)
	}
	return respondJSON(http.StatusOK, metav1.Status{TypeMeta: statusType(), Status: metav1.StatusSuccess, Details: &metav1.StatusDetails{
		Name: q.Name, Group: q.Kind.Group, Kind: q.Kind.Plural, UID: e.Object.GetUID(),
	}})
}
