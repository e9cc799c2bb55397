package api

import (
	"context"
	"net/http"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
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
	return r.list(ctx, c, pageSize, visit)
}

// ListPatiently is List for a caller with no deadline, whose list can take so long that the server
// compacts the resourceVersion of its pages. The next try would take as long, so it then calls
// restart, and lists everything in one response.
func (r *Resource) ListPatiently(ctx context.Context, c Collection, restart func(), visit func(object.Object)) (resourceVersion string, err error) {
	if resourceVersion, err = r.List(ctx, c, visit); !apierrors.IsResourceExpired(err) {
		return resourceVersion, err
	}
	restart()
	return r.list(ctx, c, 0, visit)
}

func (r *Resource) list(ctx context.Context, c Collection, limit int64, visit func(object.Object)) (resourceVersion string, err error) {
	ctx = r.disclosure.context(ctx)
	for opts := (metav1.ListOptions{Limit: limit}); ; {
		var list runtime.Object = &page{}
		if c.Metadata {
			list = &metav1.PartialObjectMetadataList{}
		} else if r.protobuf {
			list = reflect.New(r.listType).Interface().(runtime.Object)
		}
		err := r.getPage(ctx, c, opts).Into(list)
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

// getPage asks again for a later page that a struggling server fails, since a failed list
// wastes all pages so far. A failure of the first is for the caller to report and retry.
func (r *Resource) getPage(ctx context.Context, c Collection, opts metav1.ListOptions) rest.Result {
	for failures := 1; ; failures++ {
		result := r.collection(c, opts).Timeout(r.client.timeout).Do(ctx)
		err := result.Error()
		// A 401 makes client-go renew a bearer token that has expired.
		passing := IsServerDown(err) || apierrors.IsUnauthorized(err) && failures == 1
		if opts.Continue == "" || !passing || !awaitRetry(ctx, failures, err) {
			return result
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
