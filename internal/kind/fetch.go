package kind

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

// Current returns the object for a pass over key, or nil if there is none in scope.
func (k *Kind) Current(ctx context.Context, key object.Key, in cache.Interest) (*cache.Entry, error) {
	if k.behind(key.Namespace) != nil {
		k.Store.MarkUnconfirmed(key)
	}
	err := k.settleDoubt(ctx, key)
	e := k.Store.Get(key, in)
	if err != nil {
		return e, err
	}
	whole, err := k.filled(ctx, e)
	if err != nil {
		return e, err
	} else if whole != nil && whole.OutOfScope {
		return nil, nil
	}
	return whole, nil
}

// Cached is Current where that needs no request. It returns nil otherwise.
func (k *Kind) Cached(key object.Key, in cache.Interest) *cache.Entry {
	if k.Options.Mode == OnDemand || k.behind(key.Namespace) != nil || k.Store.IsUnconfirmed(key) {
		return nil
	}
	return k.Store.Get(key, in)
}

// settleDoubt asks the server if a write to key has an unknown outcome.
func (k *Kind) settleDoubt(ctx context.Context, key object.Key) error {
	if !k.Store.IsUnconfirmed(key) {
		return nil
	}
	_, err := k.Fetch(ctx, key)
	return err
}

func (k *Kind) settleDoubts(ctx context.Context, namespace string) error {
	for _, key := range k.Store.Unconfirmed(namespace) {
		if _, err := k.Fetch(ctx, key); err != nil {
			return err
		}
	}
	return nil
}

// Fetch returns the whole object as the server has it, or nil, and updates the cache.
func (k *Kind) Fetch(ctx context.Context, key object.Key) (*cache.Entry, error) {
	e, _, err := k.fetch(ctx, key)
	return e, err
}

func (k *Kind) fetch(ctx context.Context, key object.Key) (e *cache.Entry, stored []byte, err error) {
	if k.imaginary {
		return k.Store.Get(key, cache.Interest{}), nil, nil
	}
	if !api.Addressable(key) {
		return nil, nil, nil
	}
	answered := k.Store.BeginGet(key)
	obj, stored, err := k.Resource.Get(ctx, key)
	if err == nil {
		e = k.answered(obj)
	} else if !apierrors.IsNotFound(err) {
		return nil, nil, k.readFailed(ctx, err)
	}
	answered(k.cached(e))
	k.keepWhole(e)
	return e, stored, nil
}

// readFailed turns the failure of a read from the server into its error. No
// watch may be there to tell when an optional kind comes, so the pass polls.
func (k *Kind) readFailed(ctx context.Context, err error) error {
	if err = noteFailure(ctx, err); k.Options.Optional && (apierrors.IsForbidden(err) || errors.Is(err, api.ErrNotServed)) {
		k.unwatched(ctx)
		return k.unavailable(err)
	}
	return err
}

func (k *Kind) keepWhole(e *cache.Entry) {
	if e != nil && k.Options.Mode == OnDemand {
		k.Store.KeepFullObject(k.reported(e))
	}
}

// listLive lists the scope's whole objects on the server.
func (r Reader) listLive(ctx context.Context, namespace string, selector labels.Selector) ([]*cache.Entry, error) {
	return r.listWhere(ctx, namespace, selector, text(r.Options.Fields))
}

// listWhere is listLive with another field selector.
func (r Reader) listWhere(ctx context.Context, namespace string, selector labels.Selector, fields string) ([]*cache.Entry, error) {
	info, err := r.info(ctx)
	if err != nil || r.imaginary {
		return nil, err
	}
	if selector != nil {
		if _, selectable := selector.Requirements(); !selectable {
			return nil, nil // labels.Nothing, whose text would select everything.
		}
	}
	if r.Options.Mode == Uncached || len(r.feedsFor(namespace)) == 0 {
		r.unwatched(ctx)
	}
	namespaces := []string{namespace}
	if !info.Namespaced {
		namespaces = []string{""}
	} else if namespace == "" {
		if r.Options.NamespaceLabels != nil { // Only the watch knows them.
			if err := r.ready(ctx, ""); err != nil {
				return nil, err
			}
		}
		namespaces = r.namespaces()
	}
	var found []*cache.Entry
	for _, namespace := range namespaces {
		c := r.collection(namespace)
		c.Labels, c.Fields, c.Metadata = strings.Trim(c.Labels+","+text(selector), ","), fields, false
		if _, err := r.Resource.Each(ctx, c, func(obj object.Object) { found = append(found, r.reported(r.entry(obj))) }); err != nil {
			return nil, r.readFailed(ctx, err)
		}
	}
	return cache.Sorted(found), nil
}

// namespaces returns the namespaces of the scope, where "" is all.
func (k *Kind) namespaces() []string {
	if !k.Resource.Known().Namespaced || len(k.Options.Namespaces) == 0 && k.Options.NamespaceLabels == nil {
		return []string{""}
	}
	if k.Options.NamespaceLabels == nil {
		return k.Options.Namespaces
	}
	var names []string
	for _, f := range k.feedsFor("") {
		names = append(names, f.namespace)
	}
	return names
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
