package api

import (
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// Resource sends the requests for one kind.
type Resource struct {
	Identity
	// Uncached is set, before any request, if the kind is never watched.
	Uncached bool

	client     *Client
	disclosure disclosure
	rest       *rest.RESTClient
	// replay decodes the responses that Client.send does not accept.
	replay *rest.RESTClient
	// prefix is the path of the group and version.
	prefix string
	goType reflect.Type
	// listType is needed only for protobuf.
	listType  reflect.Type
	protobuf  bool
	info      atomic.Pointer[Info]
	streaming streamingSupport
	keepsJSON atomic.Bool
}

// Resource returns the Resource for goType, a pointer to a struct that
// addToScheme registers.
func (c *Client) Resource(goType reflect.Type, addToScheme func(*runtime.Scheme) error) (*Resource, error) {
	switch {
	case goType.Kind() != reflect.Pointer || goType.Elem().Kind() != reflect.Struct:
		return nil, fmt.Errorf("%v is not a pointer to an API struct", goType)
	case goType == reflect.TypeFor[*unstructured.Unstructured]():
		return nil, fmt.Errorf("%v does not say which kind it is: use WatchKind", goType)
	case goType == reflect.TypeFor[*metav1.PartialObjectMetadata]():
		return nil, fmt.Errorf("%v does not say which kind it is: watch the kind's own type, in mode MetadataOnly", goType)
	case addToScheme == nil:
		return nil, fmt.Errorf("%v needs the AddToScheme function of its package", goType)
	}
	scheme := runtime.NewScheme()
	if err := addToScheme(scheme); err != nil {
		return nil, fmt.Errorf("registering %v: %w", goType, err)
	}
	// Only built-in kinds have a protobuf form on the server, whatever methods a type has.
	r := &Resource{client: c, goType: goType.Elem(), protobuf: strings.HasPrefix(goType.Elem().PkgPath(), "k8s.io/api/")}
	kinds, _, err := scheme.ObjectKinds(r.New())
	if err != nil {
		return nil, fmt.Errorf("%v is not registered by the given AddToScheme: pass the one from package %s", goType, r.goType.PkgPath())
	}
	if len(kinds) > 1 {
		return nil, fmt.Errorf("%v is registered as each of %v: pass an AddToScheme that registers just one", goType, kinds)
	}
	r.GVK = kinds[0]
	list, err := scheme.New(r.GVK.GroupVersion().WithKind(r.GVK.Kind + "List"))
	if err != nil {
		return nil, fmt.Errorf("%v has no list type: have AddToScheme register %sList too", goType, r.GVK.Kind)
	}
	r.listType = reflect.TypeOf(list).Elem()
	return r, r.connect(scheme)
}

// Unstructured returns the Resource for a kind with no Go type.
func (c *Client) Unstructured(kind schema.GroupVersionKind) (*Resource, error) {
	if kind.Version == "" || kind.Kind == "" || len(rest.IsValidPathSegmentName(kind.Group))+len(rest.IsValidPathSegmentName(kind.Version)) > 0 {
		return nil, fmt.Errorf("group %q, version %q and kind %q do not name a kind; only the core group's name is empty, and none has a slash", kind.Group, kind.Version, kind.Kind)
	}
	r := &Resource{Identity: Identity{GVK: kind}, client: c, goType: reflect.TypeFor[unstructured.Unstructured]()}
	return r, r.connect(runtime.NewScheme())
}

// Singleton returns the placeholder Resource of a controller that reconciles no real
// kind. It cannot send requests.
func Singleton(kind string) *Resource {
	r := &Resource{Identity: Identity{GVK: schema.GroupVersionKind{Kind: kind}}, goType: reflect.TypeFor[metav1.PartialObjectMetadata]()}
	r.info.Store(&Info{Resource: schema.GroupResource{Resource: strings.ToLower(kind)}})
	return r
}

func (r *Resource) connect(scheme *runtime.Scheme) (err error) {
	version := r.GVK.GroupVersion()
	r.prefix = apiPath(version.Group) + "/" + version.String()
	metav1.AddToGroupVersion(scheme, version)
	if err := metav1.AddMetaToScheme(scheme); err != nil {
		return fmt.Errorf("registering %v: %w", r.goType, err)
	}
	codecs, config := r.codecs(scheme), rest.CopyConfig(r.client.config)
	r.disclosure = r.client.disclosureFor(r.GVK.GroupKind())
	r.disclosure.configure(config)
	if r.rest, err = restClient(config, r.client.http, version, codecs, r.protobuf); err == nil {
		r.replay, err = replayingClient(config, version, codecs)
	}
	return err
}

func replayingClient(config *rest.Config, version schema.GroupVersion, codecs runtime.NegotiatedSerializer) (*rest.RESTClient, error) {
	config = rest.CopyConfig(config)
	config.RateLimiter = nil
	return restClient(config, replaying(), version, codecs, false)
}

func apiPath(group string) string {
	if group == "" {
		return "/api"
	}
	return "/apis"
}

func restClient(config *rest.Config, through *http.Client, version schema.GroupVersion, codecs runtime.NegotiatedSerializer, protobuf bool) (*rest.RESTClient, error) {
	config = rest.CopyConfig(config)
	config.APIPath = apiPath(version.Group)
	config.ContentConfig = rest.ContentConfig{
		GroupVersion:         &version,
		NegotiatedSerializer: codecs,
		ContentType:          runtime.ContentTypeJSON,
		AcceptContentTypes:   runtime.ContentTypeJSON,
	}
	if protobuf {
		config.ContentType = runtime.ContentTypeProtobuf
		config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	}
	client, err := rest.RESTClientForConfigAndClient(config, through)
	if err != nil {
		return nil, fmt.Errorf("the client configuration is not usable: %w", err)
	}
	return client, nil
}

// New returns an empty object of the resource's Go type.
func (r *Resource) New() object.Object {
	return reflect.New(r.goType).Interface().(object.Object)
}

// GoType returns the pointer type of the resource's objects.
func (r *Resource) GoType() reflect.Type { return reflect.PointerTo(r.goType) }

// Describe names an object of the resource for a message.
func (r *Resource) Describe(key object.Key) string {
	return r.GVK.Kind + " " + object.Name(key)
}

// BuiltIn reports whether the kind is one of Kubernetes' own. A CRD's group must
// have a dot, and needs approval to end in k8s.io.
func (r *Resource) BuiltIn() bool {
	return r.protobuf || !strings.Contains(r.GVK.Group, ".") || strings.HasSuffix(r.GVK.Group, ".k8s.io") && strings.Count(r.GVK.Group, ".") == 2 ||
		r.GVK.Group == "rbac.authorization.k8s.io"
}
