package traces

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/evenkeel-dev/evenkeel/testing/internal/wire"
)

type impliedKey struct{}

// Implied marks the creation of a namespace that the test did not ask for. Such a
// namespace is removed only if it is empty.
func Implied(ctx context.Context) context.Context { return context.WithValue(ctx, impliedKey{}, true) }

// Wrap returns a transport that records the objects that its requests write.
func (t *Test) Wrap(next http.RoundTripper) http.RoundTripper { return recorder{t, next} }

type recorder struct {
	test *Test
	next http.RoundTripper
}

func (r recorder) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := r.next.RoundTrip(req)
	if err != nil || resp.StatusCode >= http.StatusMultipleChoices || req.URL.Query().Has("dryRun") {
		return resp, err
	}
	asked, ok := wire.Parse(req)
	if !ok || !asked.IsWrite() || strings.Contains(asked.Resource, "/") {
		return resp, nil
	}
	data, err := io.ReadAll(resp.Body)
	resp.Body.Close()
	if err != nil {
		return nil, err
	}
	resp.Body = io.NopCloser(bytes.NewReader(data))

	t := r.test
	t.mu.Lock()
	defer t.mu.Unlock()
	resource := schema.GroupVersionResource{Group: asked.Group, Version: version(req, asked.Group), Resource: asked.Resource}
	for _, m := range answered(asked, data) {
		o := Object{Resource: resource, Namespace: m.Namespace, Name: m.Name, uid: m.UID}
		switch {
		case m.UID == "": // A review is answered like a create.
		case req.Method == http.MethodDelete:
			t.deleted = append(t.deleted, o)
		case resp.StatusCode == http.StatusCreated:
			t.owners[o] = givenOwners(&m)
			o.implied = req.Context().Value(impliedKey{}) != nil
			t.created = append(t.created, o)
			t.server.made.Store(o.uid, true)
		default:
			t.owners[o] = givenOwners(&m)
		}
	}
	return resp, nil
}

// givenOwners leaves out the owners that Kubernetes' controllers set. A Pod that a test has
// only labelled must still go with its StatefulSet.
func givenOwners(m *metav1.ObjectMeta) (owners []types.UID) {
	for _, ref := range m.OwnerReferences {
		if !slices.ContainsFunc(m.ManagedFields, func(e metav1.ManagedFieldsEntry) bool {
			return e.Manager == "kube-controller-manager" && e.FieldsV1 != nil && strings.Contains(e.FieldsV1.String(), string(ref.UID))
		}) {
			owners = append(owners, ref.UID)
		}
	}
	return owners
}

func version(req *http.Request, group string) string {
	path := strings.Split(strings.Trim(req.URL.Path, "/"), "/")
	if group == "" {
		return path[1]
	}
	return path[2]
}

// answered returns the metadata of the objects that the answer to a write is about.
func answered(asked wire.Request, data []byte) (found []metav1.ObjectMeta) {
	var (
		list   metav1.PartialObjectMetadataList
		status metav1.Status
		one    metav1.PartialObjectMetadata
	)
	switch {
	case asked.Verb == "deletecollection" && decode(data, &list):
		for _, item := range list.Items {
			found = append(found, item.ObjectMeta)
		}
	case asked.Verb == "delete" && decode(data, &status) && status.Status == metav1.StatusSuccess && status.Details != nil:
		found = append(found, metav1.ObjectMeta{Namespace: asked.Namespace, Name: asked.Name, UID: status.Details.UID})
	case decode(data, &one):
		found = append(found, one.ObjectMeta)
	}
	return found
}

// decode reads JSON or protobuf. In protobuf, every kind has its metadata in the first field, and every list its items in the second.
func decode(data []byte, into interface{ Unmarshal([]byte) error }) bool {
	if json.Unmarshal(data, into) == nil {
		return true
	}
	var envelope runtime.Unknown
	_, _, err := protobuf.NewSerializer(scheme.Scheme, scheme.Scheme).Decode(data, nil, &envelope)
	return err == nil && into.Unmarshal(envelope.Raw) == nil
}
