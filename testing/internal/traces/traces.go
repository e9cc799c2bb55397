// Package traces removes what tests create on a real API server that they share,
// so that the same tests can run on it again.
package traces

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/testing/internal/wire"
)

// Object names something that was created.
type Object struct {
	Resource        schema.GroupVersionResource
	Namespace, Name string
	uid             types.UID
}

// server is what the tests on one API server have in common.
type server struct {
	// mu is held while shared objects are removed, so that no test begins meanwhile.
	mu      sync.Mutex
	running int
	shared  []Object
}

// servers maps a URL to its *server. Tests have nothing else in common but the process.
var servers sync.Map

// Test records what one test creates.
type Test struct {
	server  *server
	remover remover

	mu      sync.Mutex
	created []Object
}

// Begin starts a test on the server that admin leads to. Call [Test.End] when it is over.
func Begin(admin *rest.Config) (*Test, error) {
	r, err := newRemover(admin)
	if err != nil {
		return nil, err
	}
	found, _ := servers.LoadOrStore(admin.Host, &server{})
	s := found.(*server)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running++
	return &Test{server: s, remover: r}, nil
}

// End removes the test's private objects. A parallel test may be using the others, such as
// a namespace with a fixed name, so the last test to end removes those.
func (t *Test) End(ctx context.Context, private func(Object) bool) error {
	t.mu.Lock()
	created := slices.Clone(t.created)
	t.mu.Unlock()
	var own, shared []Object
	for _, o := range created {
		if private(o) {
			own = append(own, o)
		} else {
			shared = append(shared, o)
		}
	}
	err := t.remover.removeAll(ctx, own)

	s := t.server
	s.mu.Lock()
	defer s.mu.Unlock()
	s.shared = append(s.shared, shared...)
	if s.running--; s.running == 0 {
		err = errors.Join(err, t.remover.removeAll(ctx, s.shared))
		s.shared = nil
	}
	return err
}

// Wrap returns a transport that records the objects that its requests create.
func (t *Test) Wrap(next http.RoundTripper) http.RoundTripper { return recorder{t, next} }

type recorder struct {
	test *Test
	next http.RoundTripper
}

func (r recorder) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := r.next.RoundTrip(req)
	if err != nil || resp.StatusCode != http.StatusCreated || req.URL.Query().Has("dryRun") {
		return resp, err
	}
	asked, ok := wire.Parse(req)
	if !ok || strings.Contains(asked.Resource, "/") {
		return resp, nil
	}
	data, err := io.ReadAll(resp.Body)
	resp.Body.Close()
	if err != nil {
		return nil, err
	}
	resp.Body = io.NopCloser(bytes.NewReader(data))
	// A review is answered like a create, but has no UID.
	if m := metadata(data); m.UID != "" {
		resource := schema.GroupVersionResource{Group: asked.Group, Version: version(req, asked.Group), Resource: asked.Resource}
		r.test.mu.Lock()
		defer r.test.mu.Unlock()
		r.test.created = append(r.test.created, Object{resource, m.Namespace, m.Name, m.UID})
	}
	return resp, nil
}

func version(req *http.Request, group string) string {
	path := strings.Split(strings.Trim(req.URL.Path, "/"), "/")
	if group == "" {
		return path[1]
	}
	return path[2]
}

// metadata reads an object of any kind, in JSON or protobuf. It is empty if that fails.
func metadata(data []byte) metav1.ObjectMeta {
	var partial metav1.PartialObjectMetadata
	if json.Unmarshal(data, &partial) == nil {
		return partial.ObjectMeta
	}
	var envelope runtime.Unknown
	// Every kind has its metadata in the first field.
	if _, _, err := protobuf.NewSerializer(scheme.Scheme, scheme.Scheme).Decode(data, nil, &envelope); err != nil || partial.Unmarshal(envelope.Raw) != nil {
		return metav1.ObjectMeta{}
	}
	return partial.ObjectMeta
}
