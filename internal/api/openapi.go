package api

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
)

// OpenAPI returns the OpenAPI v3 document of the resource's group and version.
// Every authenticated user may read it.
func (r *Resource) OpenAPI(ctx context.Context) ([]byte, error) {
	return r.getJSON(ctx, "/openapi/v3"+r.prefix)
}

// ReplicasPath returns the field behind a custom resource's scale subresource. Only its CRD says which that is.
func (r *Resource) ReplicasPath(ctx context.Context) ([]string, error) {
	name := r.Known().Resource.String()
	data, err := r.getJSON(ctx, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/"+name)
	if err != nil {
		return nil, r.explain("get", "CustomResourceDefinition "+name, err)
	}
	var crd struct {
		Spec struct {
			Versions []struct {
				Name         string
				Subresources struct {
					Scale struct{ SpecReplicasPath string }
				}
			}
		}
	}
	if err := json.Unmarshal(data, &crd); err != nil {
		return nil, fmt.Errorf("decoding CustomResourceDefinition %s: %w", name, err)
	}
	for _, version := range crd.Spec.Versions {
		if version.Name == r.GVK.Version {
			return strings.Split(version.Subresources.Scale.SpecReplicasPath, ".")[1:], nil
		}
	}
	return nil, nil
}

func (r *Resource) getJSON(ctx context.Context, path string) ([]byte, error) {
	result := r.rest.Get().AbsPath(path).SetHeader("Accept", "application/json").Timeout(r.client.timeout).MaxRetries(0).Do(ctx)
	data, _ := result.Raw()
	return data, result.Error()
}
