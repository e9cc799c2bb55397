package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/internal/notfound"
)

// ErrNotServed matches the error for a kind that the server does not serve in that API
// version. It is based on discovery, never on a 404 alone.
var ErrNotServed = errors.New("the API server does not serve it")

// Info is what discovery says about a resource.
type Info struct {
	Resource   schema.GroupResource
	Namespaced bool
	// HasStatus is set if status is written through the status subresource.
	HasStatus bool
	// HasScale is set if there is a scale subresource.
	HasScale bool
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

// served returns the resources of r's group and version, as they were at some time after since.
// An error is about the named resource.
func (r *Resource) served(ctx context.Context, name string, since Moment) (resourceList, error) {
	list, err := r.client.discovered.get(ctx, r.GVK.GroupVersion(), since, func() ([]metav1.APIResource, error) { return r.askServed(ctx, name) })
	if shared, ok := errors.AsType[*Error](err); ok {
		own := *shared
		own.target, err = name, &own
	}
	return list, err
}

func (r *Resource) askServed(ctx context.Context, name string) ([]metav1.APIResource, error) {
	var list metav1.APIResourceList
	err := r.document(ctx, name, r.prefix, "APIResourceList", &list)
	if !errors.Is(err, notfound.ErrStray) {
		return list.APIResources, err
	}
	// kube-apiserver's 404 for a group that it lacks looks just like a proxy's.
	if versions, err := r.versions(ctx, name); err != nil || !slices.Contains(versions, r.GVK.Version) {
		return nil, err
	}
	err = r.document(ctx, name, r.prefix, "APIResourceList", &list) // Its CRD may have just been installed.
	return list.APIResources, err
}

// versions returns the API versions in which the server serves r's group.
func (r *Resource) versions(ctx context.Context, name string) (versions []string, err error) {
	if r.GVK.Group == "" {
		var core metav1.APIVersions
		err = r.document(ctx, name, "/api", "APIVersions", &core)
		return core.Versions, err
	}
	var list metav1.APIGroupList
	err = r.document(ctx, name, "/apis", "APIGroupList", &list)
	for _, group := range list.Groups {
		if group.Name == r.GVK.Group {
			for _, v := range group.Versions {
				versions = append(versions, v.Version)
			}
		}
	}
	return versions, err
}

// document reads the discovery document of the given kind at path.
func (r *Resource) document(ctx context.Context, name, path, kind string, into runtime.Object) error {
	request := r.rest.Get().AbsPath(path).SetHeader("Accept", "application/json").MaxRetries(0)
	ctx, err := r.client.throttle.admitRead(ctx, request.URL().Path)
	if err != nil {
		return r.explain("list", name, err)
	}
	ctx, cancel := context.WithTimeout(ctx, responseTimeout)
	defer cancel()
	defer r.logIfSlow("list", name)()
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return r.explain("list", name, notfound.Check(err, "", ""))
	}
	body, _ := result.Raw()
	err = json.Unmarshal(body, into)
	// Any JSON object would decode as an empty list, so check the kind. An aggregated server may omit it.
	if got := into.GetObjectKind().GroupVersionKind().Kind; err == nil && got != kind && (got != "" || reflect.ValueOf(into).Elem().IsZero()) {
		err = fmt.Errorf("%s is not an %s", path, kind)
	}
	if err != nil {
		return &Error{verb: "list", target: name, remedy: "check the kubeconfig", cause: fmt.Errorf("%s does not answer like a Kubernetes API server (%w)", r.client.config.Host, err)}
	}
	return nil
}

// noLongerServed reports whether discovery no longer lists the resource with the name
// and scope that r knows.
func (r *Resource) noLongerServed(ctx context.Context) bool {
	known := r.Known()
	served, err := r.served(ctx, known.Resource.String(), r.client.Now())
	found, listed := served.byName[known.Resource.Resource]
	return err == nil && (!listed || found.Namespaced != known.Namespaced)
}

// Identity names a resource by its kind.
type Identity struct {
	GVK schema.GroupVersionKind
	// Alternate is the resource's name if the kind has several, and this is not the one
	// that the kind alone stands for.
	Alternate string
}

// Identify asks the server for the kind of a resource, unless an answer that came after since has it.
func (c *Client) Identify(ctx context.Context, resource schema.GroupVersionResource, since Moment) (Identity, error) {
	name, now := resource.GroupResource().String(), c.Now()
	probe, err := c.Unstructured(resource.GroupVersion().WithKind(resource.Resource))
	if err != nil {
		return Identity{}, err
	}
	for _, since := range []Moment{since, now} {
		served, err := probe.served(ctx, name, since)
		if err != nil {
			return Identity{}, err
		}
		if found, listed := served.byName[resource.Resource]; listed && !strings.Contains(found.Name, "/") {
			id := Identity{GVK: resource.GroupVersion().WithKind(found.Kind)}
			if served.resourceOf(id.GVK) != found.Name {
				id.Alternate = found.Name
			}
			return id, nil
		}
	}
	return Identity{}, &Error{verb: "list", target: name, remedy: "install its CRD, with version " + resource.Version, cause: ErrNotServed}
}

// Gone reports whether the resource is served in no API version. ErrNotServed is about
// one version only, so it does not prove that the objects are gone.
func (c *Client) Gone(ctx context.Context, resource schema.GroupResource) (bool, error) {
	probe, err := c.Unstructured(resource.WithVersion("v1").GroupVersion().WithKind(resource.Resource))
	if err != nil {
		return false, err
	}
	versions, err := probe.versions(ctx, resource.String())
	for _, version := range versions {
		if _, err := c.Identify(ctx, resource.WithVersion(version), c.Now()); !errors.Is(err, ErrNotServed) {
			return false, err
		}
	}
	return err == nil, err
}

// Retired reports whether the server has stopped serving the kind in another API version.
func (r *Resource) Retired(ctx context.Context, apiVersion string) (bool, error) {
	probe, err := r.client.Unstructured(schema.FromAPIVersionAndKind(apiVersion, r.GVK.Kind))
	if err == nil {
		_, err = probe.Discover(ctx)
	}
	if probe == nil || errors.Is(err, ErrNotServed) {
		return true, nil
	}
	return false, err
}

// Discover asks the server about the resource, which a CRD update can change.
func (r *Resource) Discover(ctx context.Context) (*Info, error) {
	return r.DiscoverSince(ctx, r.client.Now())
}

// DiscoverSince is Discover, but takes the answer to any request that began after since.
func (r *Resource) DiscoverSince(ctx context.Context, since Moment) (*Info, error) {
	served, err := r.served(ctx, r.guessedName(), since)
	if err != nil {
		return nil, err
	}
	info := served.info(r.GVK.GroupKind(), cmp.Or(r.Alternate, served.resourceOf(r.GVK)))
	if info == nil {
		return nil, r.notServed("list")
	}
	r.info.Store(info)
	return info, nil
}

func (r *Resource) notServed(verb string) error {
	remedy := fmt.Sprintf("install the CRD for kind %s in %s", r.GVK.Kind, r.GVK.GroupVersion())
	if r.protobuf {
		remedy = fmt.Sprintf("use a cluster that has %s enabled, or another version of %s", r.GVK.GroupVersion(), r.GVK.Kind)
	}
	return &Error{verb: verb, target: r.guessedName(), remedy: remedy, cause: ErrNotServed}
}
