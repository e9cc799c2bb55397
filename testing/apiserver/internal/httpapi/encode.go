package httpapi

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"mime"
	"net/http"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/kinds"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/registry"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/store"
)

// encoder writes objects in the form that a client asked for.
type encoder struct {
	kind                      *kinds.Kind
	protobuf, metadata, table bool
	include                   metav1.IncludeObjectPolicy // in the rows of a table
}

func protobufCodec() *protobuf.Serializer {
	return protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)
}

// negotiate picks the first form in the Accept header that k has.
func negotiate(req *http.Request, k *kinds.Kind) (encoder, error) {
	accept := req.Header.Get("Accept")
	if accept == "" {
		return encoder{kind: k}, nil
	}
	for _, clause := range acceptable(accept) {
		as := clause.params["as"]
		out := encoder{
			kind: k, protobuf: clause.mediaType == runtime.ContentTypeProtobuf,
			metadata: as == "PartialObjectMetadata" || as == "PartialObjectMetadataList", table: as == "Table",
		}
		switch {
		case as != "" && (!out.metadata && !out.table || clause.params["g"] != metav1.GroupName || clause.params["v"] != "v1"):
		case out.protobuf && (out.metadata || k.Typed() && !out.table):
			return out, nil
		case slices.Contains([]string{runtime.ContentTypeJSON, "application/*", "*/*"}, clause.mediaType):
			if out.table {
				out.include = metav1.IncludeObjectPolicy(req.URL.Query().Get("includeObject"))
			}
			return out, nil
		}
	}
	return encoder{}, registry.Failure(http.StatusNotAcceptable, metav1.StatusReasonNotAcceptable,
		"only the following media types are accepted: application/json, and for built-in kinds %s", runtime.ContentTypeProtobuf)
}

type clause struct {
	mediaType string
	params    map[string]string
}

// acceptable returns the clauses of an Accept header, in the order given.
func acceptable(header string) (clauses []clause) {
	for text := range strings.SplitSeq(header, ",") {
		if mediaType, params, err := mime.ParseMediaType(text); err == nil {
			clauses = append(clauses, clause{mediaType, params})
		}
	}
	return clauses
}

func (c encoder) mediaType() string {
	if c.protobuf {
		return runtime.ContentTypeProtobuf
	}
	return runtime.ContentTypeJSON
}

func (c encoder) encode(obj runtime.Object) ([]byte, error) {
	if c.protobuf {
		return runtime.Encode(protobufCodec(), obj)
	}
	return json.Marshal(obj)
}

func metaType(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: metav1.SchemeGroupVersion.String(), Kind: kind}
}

func metadataOf(e *store.Entry) *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{TypeMeta: metaType("PartialObjectMetadata"), ObjectMeta: *kinds.Meta(e.Object)}
}

func (c encoder) object(e *store.Entry) ([]byte, error) {
	switch {
	case c.table:
		return c.encode(c.tableOf(&registry.Page{ListMeta: metav1.ListMeta{ResourceVersion: e.Object.GetResourceVersion()}, Items: []*store.Entry{e}}))
	case c.metadata:
		return c.encode(metadataOf(e))
	case c.protobuf:
		return c.encode(e.As(c.kind))
	}
	return e.JSON(c.kind), nil
}

func (c encoder) list(page *registry.Page) ([]byte, error) {
	switch {
	case c.table:
		return c.encode(c.tableOf(page))
	case c.metadata:
		list := &metav1.PartialObjectMetadataList{TypeMeta: metaType("PartialObjectMetadataList"), ListMeta: page.ListMeta}
		for _, e := range page.Items {
			list.Items = append(list.Items, *metadataOf(e))
		}
		return c.encode(list)
	case c.kind.Typed():
		return c.typedList(page)
	}
	head, err := json.Marshal(page.ListMeta)
	data := fmt.Appendf(nil, `{"apiVersion":%q,"kind":%q,"metadata":%s,"items":[`, c.kind.GroupVersion(), c.kind.ListKind, head)
	for i, e := range page.Items {
		if i > 0 {
			data = append(data, ',')
		}
		data = append(data, e.JSON(c.kind)...)
	}
	return append(data, "]}"...), err
}

func (c encoder) typedList(page *registry.Page) ([]byte, error) {
	gvk := c.kind.GroupVersion().WithKind(c.kind.ListKind)
	list, err := scheme.Scheme.New(gvk)
	if err != nil {
		return nil, err
	}
	list.GetObjectKind().SetGroupVersionKind(gvk)
	*list.(metav1.ListMetaAccessor).GetListMeta().(*metav1.ListMeta) = page.ListMeta
	items := make([]runtime.Object, len(page.Items))
	for i, e := range page.Items {
		// The items of a built-in list have no apiVersion or kind.
		items[i] = kinds.Shallow(e.As(c.kind))
		items[i].GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
	}
	if err := meta.SetList(list, items); err != nil {
		return nil, err
	}
	return c.encode(list)
}

// frame appends one event of a watch to stream.
func (c encoder) frame(stream []byte, eventType watch.EventType, object []byte) ([]byte, error) {
	if !c.protobuf {
		return fmt.Appendf(stream, "{\"type\":%q,\"object\":%s}\n", eventType, object), nil
	}
	data, err := (&metav1.WatchEvent{Type: string(eventType), Object: runtime.RawExtension{Raw: object}}).Marshal()
	return append(binary.BigEndian.AppendUint32(stream, uint32(len(data))), data...), err
}

func (c encoder) respond(code int, e *store.Entry) (*http.Response, error) {
	data, err := c.object(e)
	if err != nil {
		return nil, err
	}
	return respond(code, c.mediaType(), data), nil
}

func (c encoder) respondList(page *registry.Page) (*http.Response, error) {
	data, err := c.list(page)
	if err != nil {
		return nil, err
	}
	return respond(http.StatusOK, c.mediaType(), data), nil
}
