// Package wire sits between a controller under test and the API server. It
// records requests, makes chosen ones fail, and holds back watches.
package wire

import (
	"net/http"
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

// Request is a request for a resource.
type Request struct {
	Verb  string
	Group string
	// Resource is the plural, with any subresource after a slash.
	Resource        string
	Namespace, Name string
	// Code is the HTTP status of the response, or 0 if none came.
	Code int
	// Query is that of the URL.
	Query string
}

// IsWrite reports whether r asks for a change.
func (r Request) IsWrite() bool { return r.Verb != "get" && r.Verb != "list" && r.Verb != "watch" }

// IsDryRun reports whether r's query asks that nothing be stored.
func (r Request) IsDryRun() bool { return strings.Contains("&"+r.Query, "&dryRun=") }

// Parse returns what req asks for. It reports false for discovery and the like.
func Parse(req *http.Request) (Request, bool) {
	r := Request{Query: req.URL.RawQuery}
	path := strings.Split(strings.Trim(req.URL.Path, "/"), "/")
	switch {
	case path[0] == "api" && len(path) > 2:
		path = path[2:]
	case path[0] == "apis" && len(path) > 3:
		r.Group, path = path[1], path[3:]
	default:
		return r, false
	}
	if path[0] == "namespaces" && len(path) > 2 && path[2] != "status" && path[2] != "finalize" {
		r.Namespace, path = path[1], path[2:]
	}
	r.Resource = path[0]
	if len(path) > 1 {
		r.Name = path[1]
	}
	if len(path) > 2 {
		r.Resource += "/" + path[2]
	}
	r.Verb = verb(req, r.Name != "")
	return r, true
}

func verb(req *http.Request, named bool) string {
	switch req.Method {
	case http.MethodPost:
		return "create"
	case http.MethodPut:
		return "update"
	case http.MethodPatch:
		if strings.HasPrefix(req.Header.Get("Content-Type"), string(types.ApplyPatchType)) {
			return "apply"
		}
		return "patch"
	case http.MethodDelete:
		if named {
			return "delete"
		}
		return "deletecollection"
	}
	if watch := req.URL.Query().Get("watch"); watch == "true" || watch == "1" {
		return "watch"
	} else if named {
		return "get"
	}
	return "list"
}
