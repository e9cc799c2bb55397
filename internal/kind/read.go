package kind

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

// Reader reads a Kind in one of several ways.
type Reader struct {
	*Kind
	// Live asks the server.
	Live bool
	// Untracked does not subscribe.
	Untracked bool
}

func (r Reader) interest(ctx context.Context) cache.Interest {
	if r.Untracked {
		return cache.Interest{}
	}
	return pass.From(ctx).Interest(cache.Read)
}

// Get returns a copy of one object, or a NotFound error.
func (r Reader) Get(ctx context.Context, key object.Key) (object.Object, error) {
	if !r.Live {
		if err := r.ready(ctx); err != nil {
			return nil, err
		}
	}
	key, err := r.resolve(ctx, key)
	if err != nil {
		return nil, err
	}
	var e *cache.Entry
	if r.Live {
		e, err = r.getLive(ctx, key)
	} else {
		e, err = r.Current(ctx, key, r.interest(ctx))
	}
	if err != nil {
		return nil, err
	}
	if e == nil {
		r.traceRead(ctx, "get", object.Name(key), "none")
		return nil, r.notFound(key)
	}
	r.traceRead(ctx, "get", object.Name(key), "found")
	return e.Copy(), nil
}

func (r Reader) getLive(ctx context.Context, key object.Key) (*cache.Entry, error) {
	e, _, err := r.fetch(ctx, key)
	// Subscribing after the fetch keeps the pass from being woken by what it has just seen.
	if cached := r.Store.Get(key, r.interest(ctx)); err == nil && r.Health.IsSynced() && cache.Ordered(cached) {
		return cached, nil
	}
	return e, err
}

// List returns copies of the objects that match.
func (r Reader) List(ctx context.Context, namespace string, selector labels.Selector) ([]object.Object, error) {
	if !r.Live {
		if err := r.ready(ctx); err != nil {
			return nil, err
		}
	}
	info, err := r.info(ctx)
	if err != nil {
		return nil, err
	}
	if !info.Namespaced {
		namespace = ""
	}
	var found []object.Object
	if r.Live {
		r.Store.Follow(namespace, selector, r.interest(ctx))
		found, err = r.listLive(ctx, namespace, selector)
	} else if err = r.settleDoubts(ctx, namespace); err == nil {
		found = copies(r.Store.List(namespace, selector, r.interest(ctx)))
	}
	if p := pass.From(ctx); err == nil && p != nil && p.Tracing {
		r.traceRead(ctx, "list", namespace, fmt.Sprint(len(found), " found"))
	}
	return found, err
}

func (k *Kind) listLive(ctx context.Context, namespace string, selector labels.Selector) ([]object.Object, error) {
	var opts metav1.ListOptions
	if selector != nil {
		if _, selectable := selector.Requirements(); !selectable {
			return nil, nil // labels.Nothing, whose text would select everything.
		}
		opts.LabelSelector = selector.String()
	}
	list, _, err := pager.New(func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
		return k.Resource.List(ctx, namespace, opts)
	}).List(ctx, opts)
	if err != nil {
		return nil, noteFailure(ctx, err)
	}
	var found []object.Object
	err = meta.EachListItem(list, func(item runtime.Object) error {
		found = append(found, cache.NewEntry(item.(object.Object), k.Resource.GVK).Object)
		return nil
	})
	return found, err
}

// Owned returns copies of the objects that the pass's object controls.
func (r Reader) Owned(ctx context.Context) ([]object.Object, error) {
	p, err := r.inPass(ctx, "Owned")
	if err != nil {
		return nil, err
	}
	owner := p.Owner.Object
	var found []object.Object
	if r.Live {
		r.Store.Owned(owner.GetUID(), r.interest(ctx))
		all, err := Reader{Kind: r.Kind, Live: true, Untracked: true}.List(ctx, owner.GetNamespace(), nil)
		if err != nil {
			return nil, err
		}
		for _, obj := range all {
			if object.ControllerUID(obj) == owner.GetUID() {
				found = append(found, obj)
			}
		}
	} else {
		entries, err := r.children(ctx, p, r.interest(ctx))
		if err != nil {
			return nil, err
		}
		found = copies(entries)
	}
	if p.Tracing {
		r.traceRead(ctx, "list", "owned", fmt.Sprint(len(found), " found"))
	}
	return found, nil
}

func (k *Kind) children(ctx context.Context, p *pass.Pass, in cache.Interest) ([]*cache.Entry, error) {
	if err := k.ready(ctx); err != nil {
		return nil, err
	}
	owner := p.Owner.Object
	if err := k.settleDoubts(ctx, owner.GetNamespace()); err != nil {
		return nil, err
	}
	var found []*cache.Entry
	for _, e := range k.Store.Owned(owner.GetUID(), in) {
		// Anyone can write an owner reference, but it counts only within the owner's namespace.
		if owner.GetNamespace() == "" || e.Object.GetNamespace() == owner.GetNamespace() {
			found = append(found, e)
		}
	}
	if len(found) > 0 {
		p.Note(func(a *pass.Asked) { a.HasChildren = true })
	}
	return found, nil
}

// Current returns the cached object or nil, having asked the server if a write
// to it has an unknown outcome.
func (k *Kind) Current(ctx context.Context, key object.Key, in cache.Interest) (*cache.Entry, error) {
	var err error
	if k.Store.Doubted(key) {
		_, _, err = k.fetch(ctx, key)
	}
	return k.Store.Get(key, in), err
}

func (k *Kind) settleDoubts(ctx context.Context, namespace string) error {
	for _, key := range k.Store.Doubts(namespace) {
		if _, _, err := k.fetch(ctx, key); err != nil {
			return err
		}
	}
	return nil
}

// Fetch returns the object as the server has it, or nil, and updates the cache.
func (k *Kind) Fetch(ctx context.Context, key object.Key) (*cache.Entry, error) {
	e, _, err := k.fetch(ctx, key)
	return e, err
}

func (k *Kind) fetch(ctx context.Context, key object.Key) (e *cache.Entry, stored []byte, err error) {
	if !addressable(key) {
		return nil, nil, nil
	}
	answered := k.Store.Asking(key)
	obj, stored, err := k.Resource.Get(ctx, key)
	if err == nil {
		e = cache.NewEntry(obj, k.Resource.GVK)
	} else if !apierrors.IsNotFound(err) {
		return nil, nil, noteFailure(ctx, err)
	}
	answered(e)
	return e, stored, nil
}

// addressable reports whether an object could have this key at all.
func addressable(key object.Key) bool {
	return key.Name != "" && len(rest.IsValidPathSegmentName(key.Name))+len(rest.IsValidPathSegmentName(key.Namespace)) == 0
}

// ready returns nil if the cache can answer reads.
func (k *Kind) ready(ctx context.Context) error {
	err := k.state()
	if err == nil {
		err = k.Fresh().Wait(ctx)
	}
	if err == nil {
		return nil
	}
	// The first list, whenever it comes, wakes every subscriber.
	k.Store.Get(object.Key{}, pass.From(ctx).Interest(cache.Managed))
	if k.Fresh().IsSynced() && k.state() == nil {
		return nil
	}
	return fmt.Errorf("the %s cache is not ready: %w", k.Resource.GVK.Kind, err)
}

// resolve fits key to the resource's scope.
func (k *Kind) resolve(ctx context.Context, key object.Key) (object.Key, error) {
	info, err := k.info(ctx)
	switch {
	case err != nil:
		return key, err
	case !info.Namespaced:
		key.Namespace = ""
	case key.Namespace == "":
		return key, fmt.Errorf("%s has no namespace, but the kind is namespaced", k.Resource.Describe(key))
	}
	return key, nil
}

func (k *Kind) inPass(ctx context.Context, method string) (*pass.Pass, error) {
	if p := pass.From(ctx); p != nil {
		return p, nil
	}
	return nil, errors.New(method + " of " + k.Resource.GVK.Kind + " needs an owner: call it with the context that Reconcile was given")
}

func (k *Kind) notFound(key object.Key) error {
	return apierrors.NewNotFound(k.Resource.Known().Resource, key.Name)
}

func (k *Kind) traceRead(ctx context.Context, verb, name, note string) {
	pass.From(ctx).Trace(pass.Step{Verb: verb, Kind: k.Resource.GVK.Kind, Name: name, Note: note})
}

func copies(entries []*cache.Entry) []object.Object {
	objs := make([]object.Object, len(entries))
	for i, e := range entries {
		objs[i] = e.Copy()
	}
	return objs
}
