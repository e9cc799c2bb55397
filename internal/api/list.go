package api

import (
	"context"
	"net/http"
	"reflect"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// pageSize bounds how many objects are in memory before a transform has shrunk them.
const pageSize = 500

// Collection is what a list or a watch asks for.
type Collection struct {
	// Namespace is empty for all.
	Namespace      string
	Labels, Fields string
	// Metadata asks for *metav1.PartialObjectMetadata, which has a protobuf form
	// for custom kinds too.
	Metadata bool
}

func (r *Resource) collection(c Collection, opts metav1.ListOptions) *rest.Request {
	opts.LabelSelector, opts.FieldSelector = c.Labels, c.Fields
	request := r.request(http.MethodGet, c.Namespace).SpecificallyVersionedParams(&opts, metav1.ParameterCodec, metav1.SchemeGroupVersion)
	if c.Metadata {
		as := ";as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
		if opts.Watch {
			as = ";as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
		}
		// An aggregated server may have only whole objects, of which we decode the metadata.
		request.SetHeader("Accept", runtime.ContentTypeProtobuf+as+","+runtime.ContentTypeJSON+as+","+runtime.ContentTypeJSON)
	}
	return request
}

// List does a consistent, paginated list, and returns its resourceVersion. visit may keep its argument.
func (r *Resource) List(ctx context.Context, c Collection, visit func(object.Object)) (resourceVersion string, err error) {
	ctx = r.disclosure.context(ctx)
	for opts := (metav1.ListOptions{Limit: pageSize}); ; {
		var list runtime.Object = &page{}
		if c.Metadata {
			list = &metav1.PartialObjectMetadataList{}
		} else if r.protobuf {
			list = reflect.New(r.listType).Interface().(runtime.Object)
		}
		err := r.collection(c, opts).Timeout(r.client.timeout).Do(ctx).Into(list)
		if err == nil {
			err = r.visitItems(list, visit)
		}
		if err != nil {
			return "", r.collectionFailed(ctx, "list", c, err)
		}
		position := list.(metav1.ListInterface)
		if opts.Continue = position.GetContinue(); opts.Continue == "" {
			return position.GetResourceVersion(), nil
		}
	}
}

func (r *Resource) visitItems(list runtime.Object, visit func(object.Object)) error {
	raw, ok := list.(*page)
	if !ok {
		// Each item is allocated separately, or one live item would keep its whole page in memory.
		return meta.EachListItemWithAlloc(list, func(item runtime.Object) error {
			visit(item.(object.Object))
			return nil
		})
	}
	for _, item := range raw.Items {
		obj, err := r.decodeJSON(item)
		if err != nil {
			return err
		}
		visit(obj)
	}
	return nil
}

func (r *Resource) collectionFailed(ctx context.Context, verb string, c Collection, err error) error {
	target := r.guessedName()
	if c.Namespace != "" {
		target += " in namespace " + c.Namespace
	}
	return r.failed(ctx, verb, target, object.Key{}, err)
}
