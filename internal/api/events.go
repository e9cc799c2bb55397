package api

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/internal/notfound"
)

// Events writes core/v1 Events that are already encoded as JSON. It needs no discovery and no Go type.
type Events struct {
	client *Client
	replay *rest.RESTClient
}

// Events returns a writer of Events.
func (c *Client) Events() (*Events, error) {
	scheme, version := runtime.NewScheme(), schema.GroupVersion{Version: "v1"}
	metav1.AddToGroupVersion(scheme, version)
	replay, err := replayingClient(c.config, version, serializer.NewCodecFactory(scheme).WithoutConversion())
	return &Events{c, replay}, err
}

// Create stores a new Event.
func (e *Events) Create(ctx context.Context, namespace, name string, event []byte) error {
	err := e.send(ctx, write{method: http.MethodPost, path: "/api/v1/namespaces/" + namespace + "/events", contentType: runtime.ContentTypeJSON, body: event})
	return notfound.Check(err, namespace, name)
}

// Patch sends a merge patch.
func (e *Events) Patch(ctx context.Context, namespace, name string, patch []byte) error {
	err := e.send(ctx, eventPatch(namespace, name, patch))
	return notfound.Check(err, namespace, name)
}

// send repeats a request that gets a Retry-After. An Event has a fixed name and an absolute
// count, so sending it twice does no harm.
func (e *Events) send(ctx context.Context, w write) error {
	for failures := 1; ; failures++ {
		if err := e.sendOnce(ctx, w); RetryDelay(err, 0) == 0 || !awaitRetry(ctx, failures, err) {
			return err
		}
	}
}

func (e *Events) sendOnce(ctx context.Context, w write) error {
	return e.exchange(ctx, w, func(string, []byte) bool { return true })
}

// Read decodes a stored Event into result. It sends an empty patch, since controllers have no permission to get Events.
func (e *Events) Read(ctx context.Context, namespace, name string, result any) error {
	var malformed error
	err := e.exchange(ctx, eventPatch(namespace, name, []byte("{}")), func(_ string, body []byte) bool {
		malformed = json.Unmarshal(body, result)
		return true
	})
	return cmp.Or(notfound.Check(err, namespace, name), malformed)
}

func eventPatch(namespace, name string, patch []byte) write {
	return write{method: http.MethodPatch, path: "/api/v1/namespaces/" + namespace + "/events/" + name, contentType: string(types.MergePatchType), body: patch}
}

func (e *Events) exchange(ctx context.Context, w write, decode func(contentType string, body []byte) bool) error {
	w.accept = runtime.ContentTypeJSON
	replay, err := e.client.send(ctx, w, decode)
	if replay == nil {
		return err
	}
	result := e.replay.Verb(w.method).Resource("events").MaxRetries(0).Do(replay)
	if body, err := result.Raw(); err == nil { // A success that came with a warning.
		decode(runtime.ContentTypeJSON, body)
	}
	return result.Error()
}
