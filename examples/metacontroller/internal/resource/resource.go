// Package resource turns the rules in a spec into watched kinds.
package resource

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/api"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/secret"
)

const discoveryTimeout = 10 * time.Second

// ErrMissing matches the error for a rule that names nothing.
var ErrMissing = errors.New("the API server does not serve")

// Info is what the server says of a resource.
type Info struct {
	api.Rule
	GVK                   schema.GroupVersionKind
	Namespaced, HasStatus bool
}

// Overtaken returns a conflict over obj, which the loop takes as routine and retries.
func (i Info) Overtaken(obj metav1.Object) error {
	return apierrors.NewConflict(schema.GroupResource{Group: i.GVK.Group, Resource: i.Resource}, obj.GetName(), errors.New("it changed during the pass"))
}

// Kind is a watched resource. Close it when it is no longer needed.
type Kind struct {
	Info
	*controller.Kind[*unstructured.Unstructured]
	client dynamic.NamespaceableResourceInterface
}

// Rehearse returns what a forced apply would store, and stores nothing.
func (k Kind) Rehearse(ctx context.Context, obj *unstructured.Unstructured, manager string) (*unstructured.Unstructured, error) {
	stored, err := k.client.Namespace(obj.GetNamespace()).Apply(ctx, obj.GetName(), obj, metav1.ApplyOptions{FieldManager: manager, Force: true, DryRun: []string{metav1.DryRunAll}})
	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok && secret.Is(k.GVK) { // Its message and details may quote the object.
		code, reason := refusal.Status().Code, refusal.Status().Reason
		err = &apierrors.StatusError{ErrStatus: metav1.Status{
			Status: metav1.StatusFailure, Code: code, Reason: reason, Message: fmt.Sprintf("the server answered a dry run with %d %s", code, reason),
		}}
	}
	return stored, err
}

// Available returns why the kind cannot be read, or nil. It sends no request.
func (k Kind) Available(ctx context.Context) error {
	if _, err := k.Get(ctx, metav1.NamespaceDefault, "-"); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

// Group is some objects of one kind.
type Group struct {
	Info
	Objects []*unstructured.Unstructured
}

// Catalog finds and watches resources.
type Catalog struct {
	manager *controller.Manager
	client  rest.Interface
	objects dynamic.Interface
}

// NewCatalog returns the Catalog of m's cluster.
func NewCatalog(m *controller.Manager) (*Catalog, error) {
	client, err := discovery.NewDiscoveryClientForConfig(m.RESTConfig())
	if err != nil {
		return nil, err
	}
	quiet := rest.CopyConfig(m.RESTConfig())
	quiet.WarningHandlerWithContext = rest.NoWarnings{} // A warning about a dry run may quote a Secret.
	objects, err := dynamic.NewForConfig(quiet)
	return &Catalog{m, client.RESTClient(), objects}, err
}

// Find asks the server about a rule.
func (c *Catalog) Find(ctx context.Context, rule api.Rule) (Info, error) {
	missing := fmt.Errorf("%w %s; install its CRD, or correct the rule: apiVersion has the group, as in apps/v1, and resource is the lower-case plural", ErrMissing, rule)
	gv, err := schema.ParseGroupVersion(rule.APIVersion)
	if err != nil || gv.Version == "" || strings.Contains(rule.Resource, "/") ||
		len(rest.IsValidPathSegmentName(gv.Group))+len(rest.IsValidPathSegmentName(gv.Version)) > 0 {
		return Info{}, missing
	}
	root := "/apis"
	if gv.Group == "" {
		root = "/api"
	}
	var list metav1.APIResourceList
	ctx, cancel := context.WithTimeout(ctx, discoveryTimeout)
	defer cancel()
	if err := c.client.Get().AbsPath(root, gv.String()).Do(ctx).Into(&list); err != nil && !apierrors.IsNotFound(err) {
		return Info{}, fmt.Errorf("cannot look up %s: %w", rule, err)
	}
	index := func(name string) int {
		return slices.IndexFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Name == name })
	}
	i := index(rule.Resource)
	if i < 0 {
		return Info{}, missing
	}
	found := list.APIResources[i]
	return Info{Rule: rule, GVK: gv.WithKind(found.Kind), Namespaced: found.Namespaced, HasStatus: index(rule.Resource+"/status") >= 0}, nil
}

// Watch finds a rule's kind and watches it. All controllers share one cache of it.
func (c *Catalog) Watch(ctx context.Context, rule api.Rule) (Kind, error) {
	info, err := c.Find(ctx, rule)
	if err != nil {
		return Kind{}, err
	}
	// Optional, so that one controller's missing right does not make the whole process unready.
	options := controller.WatchOptions[*unstructured.Unstructured]{Optional: true, KeepManagedFields: true}
	return Kind{info, controller.WatchKind(c.manager, info.GVK, options), c.objects.Resource(info.GVK.GroupVersion().WithResource(rule.Resource))}, nil
}
