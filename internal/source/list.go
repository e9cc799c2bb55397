package source

import (
	"context"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

// List returns the objects that match selector, which may be nil, in a namespace
// or, if that is empty, in the whole scope. Pass the result through Loaded.
func (r Reader) List(ctx context.Context, namespace string, selector labels.Selector) ([]*cache.Entry, error) {
	s := r.Source
	namespace = s.NamespaceOr(namespace)
	inOwnShard := s.Shards.inOwn(ctx, object.Key{Namespace: namespace})
	if !r.Live {
		err := s.Ready(ctx, namespace)
		if err == nil && !inOwnShard {
			err = s.Shards.awaitAll(ctx, namespace, "it is listed")
		}
		if err != nil {
			return nil, err
		}
	}
	if r.bypassesCache() {
		if s.Shards.Split() && !inOwnShard {
			r.Poll(ctx)
		}
		s.Store.SubscribeToList(namespace, selector, r.interest(ctx, cache.Read))
		return r.listOnServer(ctx, namespace, selector, text(s.Options.Fields))
	}
	if err := s.confirm(ctx, s.Store.Unconfirmed(namespace)...); err != nil {
		return nil, err
	}
	return s.Store.List(namespace, selector, r.interest(ctx, cache.Read)), nil
}

// Loaded returns listed entries as reads return them, without those that have
// gone or left the scope meanwhile. It may modify entries.
func (r Reader) Loaded(ctx context.Context, entries []*cache.Entry) (_ []*cache.Entry, err error) {
	loaded := entries[:0]
	for _, e := range entries {
		if e.Partial && e.Err == nil {
			if e, err = r.Source.Load(ctx, e); err != nil {
				return nil, err
			}
		}
		if r.keepForPredicate(e); e != nil && !e.OutOfScope {
			loaded = append(loaded, e)
		}
	}
	return loaded, nil
}

// listOnServer lists full objects within the scope's namespaces and labels.
func (r Reader) listOnServer(ctx context.Context, namespace string, selector labels.Selector, fields string) ([]*cache.Entry, error) {
	if selector != nil {
		if _, selectable := selector.Requirements(); !selectable {
			_, err := r.Source.discover(ctx)
			return nil, err // labels.Nothing, whose text would select everything.
		}
	}
	var found []*cache.Entry
	entries, c := r.Source.entries, api.Collection{Namespace: namespace, Labels: text(selector), Fields: fields}
	if err := r.eachOnServer(ctx, c, func(obj object.Object) { found = append(found, entries.logged(entries.wrap(obj))) }); err != nil {
		return nil, err
	}
	r.interest(ctx, cache.Read).Subscriber.CountRead(len(found))
	return cache.Sorted(found), nil
}

// eachOnServer visits the objects of c that are within the scope's namespaces and labels.
func (r Reader) eachOnServer(ctx context.Context, c api.Collection, visit func(object.Object)) error {
	s := r.Source
	info, err := s.discover(ctx)
	if err != nil || s.singleton {
		return err
	}
	if s.Options.Mode == Uncached || !s.Watches(c.Namespace) {
		r.Poll(ctx)
	}
	namespaces := []string{s.NamespaceOr(c.Namespace)}
	if info.Namespaced && c.Namespace == "" {
		if s.Options.NamespaceLabels != nil { // Only the watch of Namespaces knows them.
			if err := s.Ready(ctx, ""); err != nil {
				return err
			}
		}
		namespaces = s.namespaces()
	}
	c.Labels = and(text(s.Options.Labels), c.Labels)
	for _, c.Namespace = range namespaces {
		if _, err := s.Resource.List(ctx, c, visit); err != nil {
			return s.ReadFailed(ctx, err)
		}
	}
	return nil
}

// EachLabelled visits the objects that have a label, whether or not the selectors of s match them, with
// their metadata at least. It asks the server unless the cache has them all, with labels and managers.
// The pass is woken when one comes or goes, or gets other managers in an edit that one of the predicates accepts.
func (s *Source) EachLabelled(ctx context.Context, label string, predicates []*cache.Predicate, visit func(*cache.Entry)) error {
	selector, err := labels.Parse(label)
	if err != nil {
		return err
	}
	in := pass.From(ctx).Interest(cache.Pruned)
	for _, in.Predicate = range predicates {
		s.Store.SubscribeToList("", selector, in)
	}
	if o := s.Options; !s.Complete() || o.Transform != nil || o.NamespaceLabels != nil || o.Informer != nil {
		return s.ReadFailed(ctx, s.EachMetadata(ctx, label, visit))
	}
	found, err := Reader{Source: s, Untracked: true}.List(ctx, "", selector)
	for _, e := range found {
		visit(e)
	}
	return err
}
