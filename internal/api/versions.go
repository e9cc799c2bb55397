package api

import (
	"context"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

const metadataGroup = ";g=meta.k8s.io;v=v1"

// acceptMetadata asks for metadata alone, which has a protobuf form for custom
// kinds too. as is PartialObjectMetadata or its list.
func acceptMetadata(as string) string {
	return runtime.ContentTypeProtobuf + ";as=" + as + metadataGroup + "," + runtime.ContentTypeJSON + ";as=" + as + metadataGroup
}

// EachMetadata reads the metadata of all matching objects as they are now, page
// by page, and returns the version of that list.
func (r *Resource) EachMetadata(ctx context.Context, namespace string, opts metav1.ListOptions, visit func(*metav1.PartialObjectMetadata)) (string, error) {
	const pageSize = 2000
	for opts.Limit = pageSize; ; {
		var page metav1.PartialObjectMetadataList
		request := withOptions(r.request(http.MethodGet, namespace), &opts).SetHeader("Accept", acceptMetadata("PartialObjectMetadataList"))
		if err := request.Timeout(r.client.timeout).Do(ctx).Into(&page); err != nil {
			return "", r.explainCollection("list", err)
		}
		for i := range page.Items {
			visit(&page.Items[i])
		}
		if opts.Continue = page.Continue; opts.Continue == "" {
			return page.ResourceVersion, nil
		}
	}
}
