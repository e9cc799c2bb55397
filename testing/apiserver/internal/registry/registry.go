// Package registry decides what each request does to the store, and plays the
// controllers that belong to the control plane itself.
//
// A write reads the object, works out the next state with no lock held, and
// swaps it in; if another write came first, it starts again. So a hook may
// block, and requests run in parallel.
package registry

import (
	"context"
	"errors"
	"reflect"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/builtin"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/kinds"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/store"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/structural"
)

// Change is what hooks are told. The public type of that name documents it.
type Change struct {
	Resource      schema.GroupVersionResource
	Subresource   string
	Verb          string
	FieldManager  string
	UserAgent     string
	DryRun        bool
	Before, After *unstructured.Unstructured
}

// Hooks are optional.
type Hooks struct {
	Admit   func(context.Context, Change) error
	Observe func(Change)
	// Inspect sees each write before Admit does, and the server's own too. Old is nil
	// for a create, and obj for a delete. It changes nothing.
	Inspect func(q *Request, old *store.Entry, obj kinds.Object)
}

// Registry is the state of one server.
type Registry struct {
	Kinds kinds.Catalog
	Store *store.Store
	// CollectorLag is how long the garbage collector takes to notice that an owner is being
	// deleted. The request waits meanwhile. Set it before the first request.
	CollectorLag time.Duration

	hooks     Hooks
	addresses builtin.Addresses
	evictions evictions

	definitionsMu sync.Mutex
	definitions   map[string]served // by the name of the CRD
}

// Request says what is asked for, and by whom.
type Request struct {
	Kind                         *kinds.Kind
	Namespace, Name, Subresource string
	Verb, Manager, UserAgent     string
	FieldValidation              string
	DryRun, Force                bool
	// Warnings collects what the response should warn of.
	Warnings []string
	// KeepsNewer stores the fields that the modelled release would drop. Otherwise Dropped collects their names.
	KeepsNewer bool
	Dropped    []string

	system  bool           // made by the server itself, and not admitted
	changes *[]store.Event // what the server's controllers have yet to see
	defined []*kinds.Kind  // what the CRD in the request defines
}

// errStale says that another write came first.
var errStale = errors.New("the object changed during the write")

// New returns a registry that holds the namespaces of a new cluster.
func New(hooks Hooks) *Registry {
	r := &Registry{Store: store.New(), definitions: map[string]served{}}
	for _, name := range []string{metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic, corev1.NamespaceNodeLease} {
		k := r.Kinds.ByResource(namespaces().WithVersion("v1"))
		ns := k.New()
		ns.SetName(name)
		k.Default(ns)
		stamp(ns)
		builtin.PrepareCreate(ns)
		r.Store.Swap(nil, &store.Entry{Kind: k, Object: k.Stored(ns)}, func(store.Event) {})
	}
	r.hooks = hooks
	return r
}

// OwnRequest returns a request that the server makes of itself, and that is not admitted.
func OwnRequest(k *kinds.Kind, namespace, verb string) *Request {
	return &Request{Kind: k, Namespace: namespace, Verb: verb, Manager: "kube-apiserver", UserAgent: "kube-apiserver", system: true}
}

// FromClient reports whether a client sent the request, and not one of the server's controllers.
func (q *Request) FromClient() bool { return !q.system }

func (q *Request) key() store.Key {
	return store.Key{Resource: q.Kind.Storage.GroupResource(), Namespace: q.Namespace, Name: q.Name}
}

func (q *Request) change(before, after *unstructured.Unstructured) Change {
	return Change{
		Resource: q.Kind.Resource(), Subresource: q.Subresource, Verb: q.Verb, FieldManager: q.Manager,
		UserAgent: q.UserAgent, DryRun: q.DryRun, Before: before, After: after,
	}
}

func (q *Request) notFound() error { return apierrors.NewNotFound(q.Kind.GroupResource(), q.Name) }

func (q *Request) conflict(err error) error {
	return apierrors.NewConflict(q.Kind.GroupResource(), q.Name, err)
}

// entry returns obj as it would be stored.
func (q *Request) entry(obj kinds.Object) *store.Entry {
	if !q.DryRun { // It is the real server's storage that clears it.
		obj.SetSelfLink("")
	}
	storage := q.Kind.Storage
	if storage != q.Kind {
		obj = storage.Convert(obj)
	}
	return &store.Entry{Kind: storage, Object: storage.Stored(obj)}
}

// Get returns an object, or its scale.
func (r *Registry) Get(q *Request) (*store.Entry, error) {
	e := r.Store.Get(q.key())
	if e == nil {
		return nil, q.notFound()
	}
	return q.view(e)
}

// write repeats attempt until no other write gets in its way. The outermost
// write then lets the server's controllers react, until none has more to do.
func (r *Registry) write(ctx context.Context, q *Request, attempt func() (*store.Entry, error)) (*store.Entry, error) {
	if q.changes == nil {
		q.changes = new([]store.Event)
		defer r.settle(context.WithoutCancel(ctx), q)
	}
	for {
		e, err := attempt()
		if !errors.Is(err, errStale) {
			return e, err
		}
		if err := ctx.Err(); err != nil {
			return nil, apierrors.NewTimeoutError(err.Error(), 0)
		}
	}
}

func (r *Registry) commit(q *Request, before, after *store.Entry) error {
	if q.DryRun {
		return nil
	}
	event, ok := r.Store.Swap(before, after, func(e store.Event) {
		if e.After != nil {
			r.addresses.Hold(e.After.Object)
		}
		if e.Before != nil {
			r.addresses.Release(e.Before.Object)
		}
		if r.hooks.Observe != nil {
			r.hooks.Observe(q.change(e.Before.Unstructured(q.Kind), e.After.Unstructured(q.Kind)))
		}
	})
	if !ok {
		return errStale
	}
	*q.changes = append(*q.changes, event)
	return nil
}

// admit runs the test's hook, and returns obj as the hook left it. Obj is nil
// for a delete.
func (r *Registry) admit(ctx context.Context, q *Request, old *store.Entry, obj kinds.Object) (kinds.Object, error) {
	if r.hooks.Inspect != nil {
		r.hooks.Inspect(q, old, obj)
	}
	if r.hooks.Admit == nil || q.system {
		return obj, nil
	}
	var sent map[string]any
	var after *unstructured.Unstructured
	if obj != nil {
		sent = kinds.Map(obj)
		after = &unstructured.Unstructured{Object: structural.Copy(sent)}
	}
	if err := r.hooks.Admit(ctx, q.change(old.Unstructured(q.Kind), after)); err != nil {
		if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
			return nil, status
		}
		return nil, apierrors.NewForbidden(q.Kind.GroupResource(), q.Name, err)
	}
	if obj == nil || reflect.DeepEqual(after.Object, sent) {
		return obj, nil
	}
	// Through JSON, since a hook may have stored any Go value.
	data, err := after.MarshalJSON()
	if err == nil {
		obj, _, err = q.Kind.Decode(data)
	}
	if err == nil {
		err = q.checkIdentity(q.Kind, obj)
	}
	if err != nil {
		return nil, apierrors.NewInternalError(errors.New("the Admit hook left a broken object: " + err.Error()))
	}
	return obj, nil
}
