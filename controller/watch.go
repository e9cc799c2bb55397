package controller

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"

	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/source"
	"github.com/evenkeel-dev/evenkeel/reconcile"
)

var (
	// ErrOutOfScope matches the error of a read by name, or of a child's write,
	// outside a kind's namespaces or selectors. It is never a "not found".
	ErrOutOfScope = source.ErrOutOfScope
	// ErrUnavailable matches the error of using a kind whose CRD or permissions are
	// missing. The pass's object is requeued when the kind becomes available.
	ErrUnavailable = source.ErrUnavailable
)

// Mode says how much of each object is cached. docs/caches.md compares the costs.
type Mode int

const (
	// Full caches whole objects.
	Full = Mode(source.Full)
	// MetadataOnly caches metadata, and reads return objects with nothing else
	// set. Writes fetch the rest when they need it.
	MetadataOnly = Mode(source.MetadataOnly)
	// OnDemand caches metadata. A read fetches the whole object, which is kept
	// until it changes or no pass is subscribed to it.
	OnDemand = Mode(source.OnDemand)
	// Uncached watches nothing: each read is a request, and a pass that made one
	// is repeated after [WatchOptions.Poll].
	Uncached = Mode(source.Uncached)
)

// WatchOptions says what is cached of a kind. The zero value caches whole
// objects, in all of [Options.Namespaces].
type WatchOptions[T reconcile.Object] struct {
	// Namespaces replaces [Options.Namespaces] for this kind. "" stands for all.
	// A cluster-scoped kind takes neither this nor NamespaceLabels.
	Namespaces []string
	// NamespaceLabels selects the namespaces instead, and follows them as they
	// change. It needs permission to list and watch Namespaces.
	NamespaceLabels labels.Selector
	// Labels and Fields narrow the cache, and so List. Get asks the server for a
	// name that is not cached, and refuses an object outside with [ErrOutOfScope].
	// Children are given the labels that Labels demands.
	Labels labels.Selector
	Fields fields.Selector

	Mode Mode
	// Transform shrinks each object, in place, before it is cached. No write erases what
	// it drops, and it cannot drop identity, finalizers or owners. List matches the
	// labels that it leaves. It may run more than once for a version, and on several
	// goroutines. In mode OnDemand it sees whole objects, which the watch then
	// carries, and also shapes what reads return.
	Transform func(T)
	// KeepManagedFields leaves managedFields in the objects that reads return.
	KeepManagedFields bool

	// Optional lets the Manager start while the kind's CRD or permissions are missing.
	// Until they are there, using it gives [ErrUnavailable].
	Optional bool
	// Poll is how often to look at what no watch covers: the reads of an uncached
	// kind, and objects outside the selectors. It defaults to a minute.
	Poll time.Duration

	// Unsharded caches the whole kind on every replica, in spite of [Options.Shards],
	// and puts no shard label on its objects. Without it, reading an object of
	// another shard costs a request, and is repeated after Poll.
	Unsharded bool

	// Informer is one that your program already has, to use instead of a new watch. Your
	// program starts and stops it. If it is filtered, give the same Namespaces,
	// Labels and Fields here.
	Informer cache.SharedIndexInformer
}

// Watch declares that m uses objects of type T, which addToScheme registers. It
// takes at most one WatchOptions. Declarations with equal options and no
// Transform share one cache. That needs permission to get, list and watch the kind.
//
// A mistake, such as the wrong addToScheme, is returned by [Manager.Run] and by
// every use of the Kind.
func Watch[T reconcile.Object](m *Manager, addToScheme func(*runtime.Scheme) error, opts ...WatchOptions[T]) *Kind[T] {
	goType := reflect.TypeFor[T]()
	return declare(m, opts, func(r *api.Resource) bool { return r.GoType() == goType },
		func(c *api.Client) (*api.Resource, error) { return c.Resource(goType, addToScheme) })
}

// WatchKind is [Watch] for a kind with no Go type.
func WatchKind(m *Manager, gvk schema.GroupVersionKind, opts ...WatchOptions[*unstructured.Unstructured]) *Kind[*unstructured.Unstructured] {
	return declareUnstructured(m, api.Identity{GVK: gvk}, opts)
}

func declareUnstructured(m *Manager, id api.Identity, opts []WatchOptions[*unstructured.Unstructured]) *Kind[*unstructured.Unstructured] {
	return declare(m, opts, func(r *api.Resource) bool {
		return r.Identity == id && r.GoType() == reflect.TypeFor[*unstructured.Unstructured]()
	}, func(c *api.Client) (*api.Resource, error) {
		r, err := c.Unstructured(id.GVK)
		if err == nil {
			r.Identity = id
		}
		return r, err
	})
}

// WatchResource is [WatchKind] for a resource, whose kind it asks the server for.
// If the server has none, the error matches [ErrUnavailable]. Where a kind has several
// resources, this chooses one; [Watch] and WatchKind take the one that can be listed and watched.
func WatchResource(ctx context.Context, m *Manager, gvr schema.GroupVersionResource, opts ...WatchOptions[*unstructured.Unstructured]) (*Kind[*unstructured.Unstructured], error) {
	id, err := m.inner().Cluster().Sources.Identify(ctx, gvr)
	if errors.Is(err, api.ErrNotServed) {
		return nil, fmt.Errorf("resource %s %w: %w", gvr.GroupResource(), ErrUnavailable, err)
	} else if err != nil {
		return nil, err
	}
	k := declareUnstructured(m, id, opts)
	if k.err != nil {
		return nil, k.err
	}
	return k, nil
}

// Singleton returns a kind with one imaginary object. Use it as [Config.For] in
// a controller that has no object of its own, such as one that builds a single
// configuration from many. It gets a pass at the start, and whenever what it read
// changes. It has no status, Events or children, so it applies with [Unowned].
func Singleton(m *Manager) *Kind[*metav1.PartialObjectMetadata] {
	return newKind[*metav1.PartialObjectMetadata](m, m.inner().Cluster().Sources.Singleton())
}

func declare[T reconcile.Object](m *Manager, opts []WatchOptions[T], is func(*api.Resource) bool, connect func(*api.Client) (*api.Resource, error)) *Kind[T] {
	var declared *source.Source
	var o WatchOptions[T]
	err := fmt.Errorf("%v was declared with %d WatchOptions; give at most one", reflect.TypeFor[T](), len(opts))
	if len(opts) <= 1 {
		if len(opts) == 1 {
			o = opts[0]
		}
		declared, err = m.inner().Cluster().Sources.Declare(o.untyped(), is, connect)
	}
	if err != nil {
		m.inner().AddSetupError(err)
		return &Kind[T]{err: err, declaration: &declaration{}}
	}
	return newKind[T](m, declared)
}

func (o WatchOptions[T]) untyped() source.Options {
	untyped := source.Options{
		Namespaces: o.Namespaces, NamespaceLabels: o.NamespaceLabels, Labels: o.Labels, Fields: o.Fields,
		Mode: source.Mode(o.Mode), KeepManagedFields: o.KeepManagedFields, Optional: o.Optional, Poll: o.Poll, Informer: o.Informer, Unsharded: o.Unsharded,
	}
	if o.Transform != nil {
		untyped.Transform = func(obj object.Object) { o.Transform(obj.(T)) }
	}
	return untyped
}
