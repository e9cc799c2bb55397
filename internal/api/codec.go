package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/typed"
)

// Undecodable replaces an object that cannot be decoded into its Go type, so that it
// does not fail a whole list or watch.
type Undecodable struct {
	metav1.PartialObjectMetadata
	Err error
}

// page is one page of a list in JSON.
type page struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []json.RawMessage `json:"items"`
}

// DeepCopyObject implements runtime.Object. A page is never copied.
func (p *page) DeepCopyObject() runtime.Object { return p }

// codecs decodes JSON straight into the resource's Go type. That skips the stock
// decoder's search for the kind, and tolerates undecodable objects.
type codecs struct {
	runtime.NegotiatedSerializer
	media []runtime.SerializerInfo
}

func (r *Resource) codecs(scheme *runtime.Scheme) codecs {
	c := codecs{NegotiatedSerializer: serializer.NewCodecFactory(scheme).WithoutConversion()}
	c.media = slices.Clone(c.NegotiatedSerializer.SupportedMediaTypes())
	for i, info := range c.media {
		if info.MediaType == runtime.ContentTypeJSON {
			c.media[i].Serializer = jsonDecoder{info.Serializer, r}
		}
	}
	return c
}

func (c codecs) SupportedMediaTypes() []runtime.SerializerInfo { return c.media }

func (codecs) DecoderToVersion(d runtime.Decoder, _ runtime.GroupVersioner) runtime.Decoder { return d }

type jsonDecoder struct {
	runtime.Serializer
	resource *Resource
}

func (d jsonDecoder) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	if into != nil {
		return into, nil, decodeInto(data, into)
	}
	obj, err := d.resource.decodeJSON(data)
	if err != nil || obj.GetName() == "" && obj.GetObjectKind().GroupVersionKind().Kind == "Status" {
		return d.Serializer.Decode(data, defaults, &metav1.Status{})
	}
	return obj, nil, nil
}

func decodeInto(data []byte, into runtime.Object) error {
	if list, ok := into.(*page); !ok || !typed.Decode(data, list) {
		if ok {
			*list = page{}
		}
		if err := utiljson.Unmarshal(data, into); err != nil {
			return err
		}
	}
	// Any JSON object decodes as an empty list, which would empty a cache. An aggregated server may omit the kind.
	if _, status := into.(*metav1.Status); !status && !strings.HasSuffix(into.GetObjectKind().GroupVersionKind().Kind, "List") {
		var members map[string]json.RawMessage
		if json.Unmarshal(data, &members) != nil || members["items"] == nil {
			return errors.New("the response is not a list")
		}
	}
	return nil
}

func (r *Resource) decodeJSON(data []byte) (object.Object, error) {
	obj := r.New()
	if u, ok := obj.(*unstructured.Unstructured); ok {
		// Its own decoder demands a kind, which the items of a built-in list lack.
		return u, utiljson.Unmarshal(data, &u.Object)
	}
	if typed.Decode(data, obj) {
		return obj, nil
	}
	obj = r.New()
	err := utiljson.Unmarshal(data, obj)
	if err == nil {
		return obj, nil
	}
	broken := &Undecodable{}
	if err := utiljson.Unmarshal(data, &broken.PartialObjectMetadata); err != nil {
		return nil, err
	}
	broken.Err = fmt.Errorf("%s does not fit the Go type %v: %w; fix the object, and tighten the CRD's schema", r.Describe(object.KeyOf(broken)), r.goType, r.disclosure.error(err))
	return broken, nil
}
