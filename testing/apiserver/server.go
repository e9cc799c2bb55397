package apiserver

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/httpapi"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/registry"
)

// Options configures a [Server]. The zero value works.
type Options struct {
	// Admit is called before each write that a client asks for, where a
	// mutating webhook would be: after defaults, before validation. It may edit
	// Change.After. An error refuses the write: an API status error as it is,
	// and any other as Forbidden.
	//
	// Admit may block, and may use the server. It is called concurrently, and
	// again for the same request if another write to the object came first. The
	// server's own writes, such as the garbage collector's, skip it.
	Admit func(context.Context, Change) error

	// Observe is called for each stored change, one at a time, in the order of
	// their resourceVersions, and before any client can see the change. A write
	// that changes nothing is not reported. The server is locked meanwhile, so
	// Observe must not block or use it.
	Observe func(Change)

	// NoStreamingLists refuses watches that ask for initial events, as a server
	// on an old etcd does. Informers then list and watch.
	NoStreamingLists bool

	// Notify is called when a request meets something that is not modelled, once for
	// each cause, and perhaps concurrently. By default notices go to standard error.
	Notify func(Notice)

	// Accept lists the gaps that the test knows of. They cause no notice.
	Accept []Gap
}

// Change is a write that is about to be made, or has been.
type Change struct {
	Resource schema.GroupVersionResource
	// Subresource is empty, or a name such as "status" or "scale".
	Subresource string
	// Verb is the request: "create", "update", "patch", "apply" or "delete". It
	// need not be the effect: an apply can create, a patch can remove the last
	// finalizer and with it the object, and a delete can leave it terminating.
	Verb string
	// FieldManager is the one that the request named, or else its user agent up
	// to the first slash. The server's own writes are by
	// "kube-controller-manager" and "kube-apiserver".
	FieldManager string
	UserAgent    string
	// DryRun is set for a write that will not be stored.
	DryRun bool
	// Before is nil if the object is new. After is nil if it is gone, and in
	// Admit for every delete. Both are whole objects, also for a subresource.
	// They are read-only, but for After in Admit.
	Before, After *unstructured.Unstructured

	_ [0]func() // not comparable, so that a field of any type can be added
}

// Server is an in-memory Kubernetes API server. It is safe for concurrent use.
type Server struct {
	registry *registry.Registry
	api      httpapi.API
	closed   atomic.Bool

	_ [0]func() // not comparable, so that a field of any type can be added
}

var errClosed = errors.New("the in-memory API server is closed")

// New returns a server with the built-in kinds, and the namespaces default,
// kube-system, kube-public and kube-node-lease.
func New(options Options) *Server {
	detector := newDetector(options)
	hooks := registry.Hooks{Inspect: detector.Inspect}
	if options.Admit != nil {
		hooks.Admit = func(ctx context.Context, c registry.Change) error { return options.Admit(ctx, changeOf(c)) }
	}
	if options.Observe != nil {
		hooks.Observe = func(c registry.Change) { options.Observe(changeOf(c)) }
	}
	r := registry.New(hooks)
	detector.Store = r.Store
	return &Server{registry: r, api: httpapi.API{Registry: r, Gaps: detector, NoStreamingLists: options.NoStreamingLists}}
}

// Config returns a new client configuration that reaches s with no socket and
// no rate limit. Its WrapTransport is free for the caller.
func (s *Server) Config() *rest.Config {
	return &rest.Config{Host: "http://apiserver.invalid", Transport: s, QPS: -1}
}

// RoundTrip answers req in the caller's goroutine, whatever its host.
func (s *Server) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		defer req.Body.Close()
	}
	if err := req.Context().Err(); err != nil {
		return nil, err
	}
	if s.closed.Load() {
		return nil, errClosed
	}
	resp := s.api.Do(req)
	// As on a network, a caller that gave up does not learn what happened.
	if err := req.Context().Err(); err != nil {
		resp.Body.Close()
		return nil, err
	}
	return resp, nil
}

// ServeHTTP answers a request from a socket. It asks for no credentials, so
// listen on loopback only, or use [Serve].
func (s *Server) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	resp, err := s.RoundTrip(req)
	if err != nil {
		resp = httpapi.Refusal(apierrors.NewServiceUnavailable(err.Error()))
	}
	defer resp.Body.Close()
	httpapi.Send(w, resp)
}

// Compact forgets the history. A watch or a list that continues from any earlier resourceVersion
// gets 410 Gone. Open watches go on, so call [Server.CloseWatches] next to make informers relist.
func (s *Server) Compact() { s.registry.Store.Compact() }

// CloseWatches ends the open watches, as a restart of the server would.
func (s *Server) CloseWatches() {
	s.registry.Store.EndWatches(func(schema.GroupResource) bool { return true })
}

// Close ends all watches, and makes further requests fail.
func (s *Server) Close() {
	s.closed.Store(true)
	s.registry.Store.Close()
}

func changeOf(c registry.Change) Change {
	return Change{
		Resource: c.Resource, Subresource: c.Subresource, Verb: c.Verb, FieldManager: c.FieldManager,
		UserAgent: c.UserAgent, DryRun: c.DryRun, Before: c.Before, After: c.After,
	}
}
