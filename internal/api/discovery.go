package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// discoveryTimeout is short so that a server that never answers is reported
// within seconds. The document is small, and served from memory.
const discoveryTimeout = 8 * time.Second

// ErrNotServed matches the error for a kind that the server does not have.
var ErrNotServed = errors.New("the API server does not serve it")

// Info is what the server says of a resource.
type Info struct {
	Resource   schema.GroupResource
	Namespaced bool
	// HasStatus is set if status is written through the status subresource.
	HasStatus bool
}

// Info returns what is known of the resource, asking the server the first time.
func (r *Resource) Info(ctx context.Context) (*Info, error) {
	if info := r.info.Load(); info != nil {
		return info, nil
	}
	return r.Discover(ctx)
}

// Known returns what the last successful discovery found, or nil.
func (r *Resource) Known() *Info { return r.info.Load() }

// Discover asks the server about the resource, which a CRD update can change.
func (r *Resource) Discover(ctx context.Context) (*Info, error) {
	ctx, cancel := context.WithTimeout(ctx, discoveryTimeout)
	defer cancel()
	result := r.rest.Get().SetHeader("Accept", "application/json").MaxRetries(0).Do(ctx)
	var served metav1.APIResourceList
	if err := result.Error(); err != nil && !apierrors.IsNotFound(err) {
		return nil, r.explain("list", r.guessedName(), err)
	} else if err == nil {
		body, _ := result.Raw()
		if err := json.Unmarshal(body, &served); err != nil {
			return nil, fmt.Errorf("cannot list %s: %s does not answer like a Kubernetes API server (%w); check the kubeconfig", r.guessedName(), r.client.config.Host, err)
		}
	}
	for _, found := range served.APIResources {
		if found.Kind != r.GVK.Kind || strings.Contains(found.Name, "/") {
			continue
		}
		info := &Info{
			Resource:   schema.GroupResource{Group: r.GVK.Group, Resource: found.Name},
			Namespaced: found.Namespaced,
			HasStatus:  slices.ContainsFunc(served.APIResources, func(sub metav1.APIResource) bool { return sub.Name == found.Name+"/status" }),
		}
		r.info.Store(info)
		return info, nil
	}
	return nil, r.notServed("list")
}

func (r *Resource) notServed(verb string) error {
	remedy := fmt.Sprintf("install the CRD for kind %s in %s", r.GVK.Kind, r.GVK.GroupVersion())
	if r.protobuf {
		remedy = fmt.Sprintf("use a cluster that has %s enabled, or another version of %s", r.GVK.GroupVersion(), r.GVK.Kind)
	}
	return &Error{verb: verb, target: r.guessedName(), remedy: remedy, cause: ErrNotServed}
}
