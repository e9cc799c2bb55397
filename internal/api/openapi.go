package api

import "context"

// OpenAPI returns the OpenAPI v3 document of a custom resource's group and
// version. Every authenticated user may read it.
func (r *Resource) OpenAPI(ctx context.Context) ([]byte, error) {
	return r.rest.Get().AbsPath("/openapi/v3/apis", r.GVK.Group, r.GVK.Version).
		SetHeader("Accept", "application/json").Timeout(r.client.timeout).MaxRetries(0).DoRaw(ctx)
}
