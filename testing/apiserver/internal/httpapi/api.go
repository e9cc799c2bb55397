// Package httpapi speaks the Kubernetes API's HTTP: paths, options, encodings,
// discovery and watch streams. It needs no socket and starts no goroutine.
package httpapi

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/gaps"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/kinds"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/registry"
)

// API answers requests from a registry.
type API struct {
	Registry         *registry.Registry
	Gaps             *gaps.Detector
	NoStreamingLists bool
}

// Do answers a request. The body of a watch blocks until there is an event.
func (a *API) Do(req *http.Request) *http.Response {
	resp, err := a.route(req)
	if err != nil {
		resp = Refusal(err)
	}
	resp.Request = req
	return resp
}

func noSuchPath() error {
	return registry.Failure(http.StatusNotFound, metav1.StatusReasonNotFound, "the server could not find the requested resource")
}

func (a *API) route(req *http.Request) (*http.Response, error) {
	path := strings.Split(strings.Trim(req.URL.Path, "/"), "/")
	var gv schema.GroupVersion
	switch {
	case path[0] == "api" && len(path) > 2:
		gv, path = schema.GroupVersion{Version: path[1]}, path[2:]
	case path[0] == "apis" && len(path) > 3 && path[1] != "":
		gv, path = schema.GroupVersion{Group: path[1], Version: path[2]}, path[3:]
	case req.Method == http.MethodGet:
		return a.describe(req, path)
	default:
		return nil, noSuchPath()
	}
	q := a.locate(gv, path)
	if q == nil {
		return nil, cmp.Or(a.Gaps.Unserved(gv, path), noSuchPath())
	}
	q.UserAgent = req.UserAgent()
	if err := a.Gaps.Before(q, req); err != nil {
		return nil, err
	}
	resp, err := a.serve(req, q)
	a.Gaps.After(q, err)
	if err != nil {
		resp = Refusal(err)
	}
	for _, text := range q.Warnings {
		if header, err := utilnet.NewWarningHeader(299, "-", text); err == nil {
			resp.Header.Add("Warning", header)
		}
	}
	return resp, nil
}

// locate reads [namespaces/NS/]RESOURCE[/NAME[/SUBRESOURCE]], or returns nil.
func (a *API) locate(gv schema.GroupVersion, path []string) *registry.Request {
	if slices.Contains(path, "") {
		return nil
	}
	q := &registry.Request{}
	if len(path) > 2 && path[0] == "namespaces" && path[2] != "status" && path[2] != "finalize" {
		q.Namespace, path = path[1], path[2:]
	}
	if q.Kind = a.Registry.Kinds.ByResource(gv.WithResource(path[0])); q.Kind == nil || len(path) > 3 {
		return nil
	}
	path = append(path, "", "")
	q.Name, q.Subresource = path[1], path[2]
	namespaced := q.Kind.Is(kinds.Namespaced)
	if !namespaced && q.Namespace != "" || namespaced && q.Namespace == "" && q.Name != "" ||
		q.Subresource != "" && !slices.Contains(q.Kind.Subresources(), q.Subresource) {
		return nil
	}
	return q
}

func respond(code int, contentType string, body []byte) *http.Response {
	return &http.Response{
		Status: strconv.Itoa(code) + " " + http.StatusText(code), StatusCode: code,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: http.Header{"Content-Type": {contentType}},
		Body:   io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body)),
	}
}

func respondJSON(code int, value any) (*http.Response, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return respond(code, runtime.ContentTypeJSON, data), nil
}

func statusType() metav1.TypeMeta { return metav1.TypeMeta{APIVersion: "v1", Kind: "Status"} }

func statusOf(err error) *metav1.Status {
	status := metav1.Status{Status: metav1.StatusFailure, Message: err.Error()}
	if known, ok := errors.AsType[*apierrors.StatusError](err); ok {
		status = known.ErrStatus
	}
	if status.Code == 0 {
		status.Code = http.StatusInternalServerError
	}
	status.TypeMeta = statusType()
	return &status
}

// Refusal returns the response that reports err.
func Refusal(err error) *http.Response {
	status := statusOf(err)
	data, _ := json.Marshal(status) // a Status always encodes
	resp := respond(int(status.Code), runtime.ContentTypeJSON, data)
	if status.Details != nil && status.Details.RetryAfterSeconds > 0 {
		resp.Header.Set("Retry-After", strconv.Itoa(int(status.Details.RetryAfterSeconds)))
	}
	return resp
}
