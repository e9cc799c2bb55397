// Package rbac authorizes requests as the API server's RBAC authorizer would, and
// records the permissions that they needed.
package rbac

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/evenkeel-dev/evenkeel/testing/internal/wire"
)

// Permission is a permission: one verb on one resource, which may have a subresource after a slash.
type Permission struct{ Verb, Group, Resource string }

// String names the resource as kubectl does: "patch deployments.apps/scale".
func (r Permission) String() string {
	resource, sub, hasSub := strings.Cut(r.Resource, "/")
	if r.Group != "" {
		resource += "." + r.Group
	}
	if hasSub {
		resource += "/" + sub
	}
	return r.Verb + " " + resource
}

// Rule returns the rule that grants r, as YAML on one line.
func (r Permission) Rule() string {
	return fmt.Sprintf("{apiGroups: %s, resources: %s, verbs: %s}", flow(r.Group), flow(r.Resource), flow(r.Verb))
}

// Need is the attributes of a request that the authorizer checks.
type Need struct {
	Permission
	// Namespace is empty for a request that is not confined to one, and Name for
	// a request in which the authorizer sees none.
	Namespace, Name string
}

// Before returns the permission that the server checks before it handles r.
func Before(r wire.Request) Need {
	n := Need{Permission{r.Verb, r.Group, r.Resource}, r.Namespace, r.Name}
	resource, _, hasSub := strings.Cut(r.Resource, "/")
	switch {
	case r.Verb == "apply":
		n.Verb = "patch"
	case r.Verb == "create" && !hasSub:
		n.Name = "" // It is in the body, which the authorizer does not read.
	case r.Verb == "watch" && r.Name != "":
		n.Verb = "get" // Only a collection can be watched.
	}
	if resource == "namespaces" && n.Namespace == "" {
		n.Namespace = n.Name // A Namespace counts as inside itself.
	}
	if n.Verb == "list" || n.Verb == "watch" {
		n.Name = selectedName(r)
	}
	return n
}

// Fallback returns the list that replaces r, if r is a streaming list and the server
// does not support those.
func Fallback(r wire.Request) (Need, bool) {
	if r.Verb != "watch" || query(r).Get("sendInitialEvents") != "true" {
		return Need{}, false
	}
	r.Verb = "list"
	return Before(r), true
}

// After returns the permission to create, if the response says that an apply or update created the object.
func After(r wire.Request) (Need, bool) {
	if r.Code != http.StatusCreated || r.Verb != "apply" && r.Verb != "update" {
		return Need{}, false
	}
	n := Before(r)
	n.Verb = "create"
	return n, true
}

func query(r wire.Request) url.Values {
	values, _ := url.ParseQuery(r.Query) // The server, too, takes what can be parsed.
	return values
}

func selectedName(r wire.Request) string {
	selector, err := fields.ParseSelector(query(r).Get("fieldSelector"))
	if err != nil {
		return ""
	}
	name, _ := selector.RequiresExactMatch(metav1.ObjectNameField)
	return name
}
