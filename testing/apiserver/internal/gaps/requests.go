package gaps

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/kinds"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/registry"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/store"
)

// Before is called for each request for a served resource. An error refuses it.
func (d *Detector) Before(q *registry.Request, req *http.Request) error {
	q.KeepsNewer = slices.Contains(d.Accepted, NewerFields)
	const useRBAC = "check permissions with ktest.RBAC, or " + useRealServer
	header := req.Header
	if user := header.Get(authenticationv1.ImpersonateUserHeader); user != "" && !slices.Contains(header.Values(authenticationv1.ImpersonateGroupHeader), "system:masters") {
		d.tell(cause{Authorization, "impersonation"}, true, "a request impersonates %s, whose permissions a cluster would check, but here everything is allowed; %s", user, useRBAC)
	}
	switch {
	case q.Kind.Group == authorizationv1.GroupName:
		d.advise(cause{Authorization, "access"}, "there is no authorization, so every access review says yes; %s", useRBAC)
	case q.Kind.Group == authenticationv1.GroupName && q.Kind.Kind == "TokenReview":
		d.advise(cause{Authorization, "token"}, "there is no authentication, so a TokenReview finds no token valid; %s", useRealServer)
	}
	return d.conversion(q, req.Method)
}

// conversion refuses what needs a conversion webhook, as a cluster does when that is down. To
// go on would drop the fields in which the versions differ. A list or a watch of an empty
// resource is refused too, since the watch would have to convert later.
func (d *Detector) conversion(q *registry.Request, method string) error {
	if q.Kind.Typed() || slices.Contains(d.Accepted, Conversion) {
		return nil
	}
	resource := q.Kind.GroupResource()
	crd := get[*kinds.Custom](d, kinds.Definitions().Group, kinds.Definitions().Resource, "", resource.String())
	if crd == nil {
		return nil
	}
	if strategy, _, _ := unstructured.NestedString(crd.Content, "spec", "conversion", "strategy"); strategy != "Webhook" {
		return nil
	}
	stored := q.Kind.Storage.Version
	// Objects keep the version that they were written in, after the CRD has moved on.
	entries, _, _ := d.Store.List(store.Scope{Resource: resource, Namespace: q.Namespace, Name: q.Name}, 0)
	for _, e := range entries {
		if method != http.MethodPost && e.Kind.Version != q.Kind.Version {
			stored = e.Kind.Version
		}
	}
	if stored == q.Kind.Version {
		return nil
	}
	text := fmt.Sprintf("%s needs its conversion webhook to go between %s and %s, and the in-memory API server calls none, so it refuses the request; use the stored version, or %s",
		resource, q.Kind.Version, stored, useRealServer)
	d.advise(cause{Conversion, resource.String()}, "%s", text)
	return registry.Failure(http.StatusInternalServerError, metav1.StatusReasonInternalError, "%s", text)
}

// After is called with the result of each request that Before let through.
func (d *Detector) After(q *registry.Request, err error) {
	for _, name := range q.Dropped {
		d.advise(cause{NewerFields, name}, "Kubernetes 1.34 drops the field %s of a %s, and so does this server; for a newer cluster, accept this gap to keep it", name, q.Kind.Kind)
	}
	switch {
	case q.Verb == "get" && apierrors.IsNotFound(err):
		d.absent(q)
		d.notRun(q)
	case q.Verb == "list" && err == nil:
		d.notRun(q)
	case q.Verb == "delete" && err == nil && q.Kind.GroupResource() == schema.GroupResource{Resource: "pods"}:
		d.lingers(q)
	}
}

// Unserved is called for a path that names no resource. If a cluster could have one
// there, it returns a 404 that says so. Path is what follows the group and version.
func (d *Detector) Unserved(gv schema.GroupVersion, path []string) error {
	what := unserved(gv, path)
	if what == "" {
		return nil
	}
	text := fmt.Sprintf("the in-memory API server does not serve %s", what)
	d.advise(cause{APIs, what}, "%s, and answers 404; answer the request in the WrapTransport of the client's config, or test on a cluster", text)
	return registry.Failure(http.StatusNotFound, metav1.StatusReasonNotFound, "the server could not find the requested resource: %s", text)
}

func unserved(gv schema.GroupVersion, path []string) string {
	switch {
	case gv.Group == "apiregistration.k8s.io":
		return "APIServices"
	case gv.Group == "metrics.k8s.io" || strings.HasSuffix(gv.Group, ".metrics.k8s.io"):
		return "the metrics API " + gv.String()
	case gv.Group != "" && scheme.Scheme.IsVersionRegistered(gv) && (strings.Contains(gv.Version, "alpha") || strings.Contains(gv.Version, "beta")):
		return gv.String() + ", or any other alpha or beta API"
	case path[0] == "watch" && len(path) > 1:
		return "the /watch/ paths"
	}
	if len(path) > 2 && path[0] == "namespaces" {
		path = path[2:]
	}
	if gv.Group == "" && len(path) > 2 {
		subresource := path[0] + "/" + path[2]
		if slices.Contains([]string{"pods/log", "pods/exec", "pods/attach", "pods/portforward", "pods/proxy", "services/proxy", "nodes/proxy"}, subresource) {
			return subresource
		}
	}
	return ""
}
