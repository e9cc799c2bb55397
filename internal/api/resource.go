package api

import (
	"fmt"
	"reflect"
	"strings"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// Resource sends the requests for one kind.
type Resource struct {
	GVK schema.GroupVersionKind

	client   *Client
	rest     *rest.RESTClient
	goType   reflect.Type
	listType reflect.Type
	protobuf bool
	info     atomic.Pointer[Info]
}

// Resource returns the Resource for goType, a pointer to a struct that
// addToScheme registers.
func (c *Client) Resource(goType reflect.Type, addToScheme func(*runtime.Scheme) error) (*Resource, error) {
	if goType.Kind() != reflect.Pointer || goType.Elem().Kind() != reflect.Struct {
		return nil, fmt.Errorf("%v is not a pointer to an API struct", goType)
	}
	if addToScheme == nil {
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
	version := r.GVK.GroupVersion()
	list, err := scheme.New(version.WithKind(r.GVK.Kind + "List"))
	if err != nil {
		return nil, fmt.Errorf("%v has no list type: have AddToScheme register %sList too", goType, r.GVK.Kind)
	}
	r.listType = reflect.TypeOf(list).Elem()
	metav1.AddToGroupVersion(scheme, version)
	if err := metav1.AddMetaToScheme(scheme); err != nil {
		return nil, fmt.Errorf("registering %v: %w", goType, err)
	}
	r.rest, err = c.restClient(version, scheme, r.protobuf)
	return r, err
}

func (c *Client) restClient(version schema.GroupVersion, scheme *runtime.Scheme, protobuf bool) (*rest.RESTClient, error) {
	config := rest.CopyConfig(c.config)
	config.APIPath = "/apis"
	if version.Group == "" {
		config.APIPath = "/api"
	}
	config.ContentConfig = rest.ContentConfig{
		GroupVersion:         &version,
		NegotiatedSerializer: serializer.NewCodecFactory(scheme).WithoutConversion(),
		ContentType:          runtime.ContentTypeJSON,
		AcceptContentTypes:   runtime.ContentTypeJSON,
	}
	if protobuf {
		config.ContentType = runtime.ContentTypeProtobuf
		config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	}
	client, err := rest.RESTClientForConfigAndClient(config, c.http)
	if err != nil {
		return nil, fmt.Errorf("the client configuration is not usable: %w", err)
	}
	return client, nil
}

// Core returns a JSON client for the core group, for the few requests that
// the library makes on its own account.
func (c *Client) Core() (*rest.RESTClient, error) {
	scheme, version := runtime.NewScheme(), schema.GroupVersion{Version: "v1"}
	metav1.AddToGroupVersion(scheme, version)
	return c.restClient(version, scheme, false)
}

// New returns an empty object of the resource's Go type.
func (r *Resource) New() object.Object {
	return reflect.New(r.goType).Interface().(object.Object)
}

// Describe names an object of the resource for a message.
func (r *Resource) Describe(key object.Key) string {
	return r.GVK.Kind + " " + object.Name(key)
}

// BuiltIn reports whether the kind is one of Kubernetes' own.
func (r *Resource) BuiltIn() bool { return r.protobuf }
