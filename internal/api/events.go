package api

import (
	"context"
	"net/http"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Events writes core/v1 Events that come as JSON. It needs no discovery and no Go type.
type Events struct {
	client *Client
	replay *rest.RESTClient
}

// Events returns a writer of Events.
func (c *Client) Events() (*Events, error) {
	scheme, version := runtime.NewScheme(), schema.GroupVersion{Version: "v1"}
	metav1.AddToGroupVersion(scheme, version)
	replay, err := c.replayingClient(version, serializer.NewCodecFactory(scheme).WithoutConversion())
	return &Events{c, replay}, err
}

// Create stores a new Event.
func (e *Events) Create(ctx context.Context, namespace string, event []byte) error {
	return e.send(ctx, write{method: http.MethodPost, path: "/api/v1/namespaces/" + namespace + "/events", contentType: runtime.ContentTypeJSON, body: event})
}

// Patch sends a merge patch.
func (e *Events) Patch(ctx context.Context, namespace, name string, patch []byte) error {
	return e.send(ctx, write{method: http.MethodPatch, path: "/api/v1/namespaces/" + namespace + "/events/" + name, contentType: string(types.MergePatchType), body: patch})
}

func (e *Events) send(ctx context.Context, w write) error {
	w.accept = runtime.ContentTypeJSON
	replay, err := e.client.send(ctx, w, func(string, []byte) bool { return true })
	if replay == nil {
		return err
	}
	return e.replay.Verb(w.method).Resource("events").MaxRetries(0).Do(replay).Error()
}
