package source

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

// A selector or a shard can hide a child from the cache, and then its owner would
// make it again. These methods keep children in sight, and find those that are not.

// ChildLabels returns a copy of the labels that a child of p's object was given, with
// those that keep it in the cache. It returns once the cache holds such children.
func (s *Source) ChildLabels(ctx context.Context, p *pass.Pass, key object.Key, given map[string]string) (map[string]string, error) {
	if err := s.Shards.awaitChildren(ctx, p, key.Namespace); err != nil {
		return nil, err
	}
	all := s.Options.withRequiredLabels(given)
	if value := s.Shards.ownerLabel(p, key); value != "" {
		all = object.With(all, p.Shard.OwnerLabel, value)
	}
	if !s.Options.matchesLabels(all) {
		return nil, s.hiddenChild(key)
	}
	return all, nil
}

// CheckChild fails if admission has changed the labels of a child so that the cache misses it.
func (s *Source) CheckChild(e *cache.Entry) error {
	if e.OutOfScope && !s.Options.matchesLabels(e.Object.GetLabels()) {
		return s.hiddenChild(e.Key())
	}
	return nil
}

func (s *Source) hiddenChild(key object.Key) error {
	return errors.Permanent(fmt.Errorf("%s %w (%s), so Owned and Prune would miss it; make it match, or widen the selector", s.Resource.Describe(key), ErrOutOfScope, s.Options.Labels))
}

// AddHiddenLabels puts the label that ChildLabels added, and that reads do not
// return, back into the JSON form of e's object.
func (s *Source) AddHiddenLabels(e *cache.Entry, fields map[string]any) {
	if e.OwnerShard != "" && fields != nil {
		object.Section(object.Section(fields, "metadata"), "labels")[s.set.Layout.OwnerLabel] = e.OwnerShard
	}
}

// AwaitChildren returns once the cache holds the children of p's object in a
// namespace or, if that is empty, in all.
func (s *Source) AwaitChildren(ctx context.Context, p *pass.Pass, namespace string) error {
	if err := s.Ready(ctx, namespace); err != nil {
		return err
	}
	return s.Shards.awaitChildren(ctx, p, namespace)
}

// SubscribeToChildren has the pass woken when an object names owner as its controller.
func (r Reader) SubscribeToChildren(ctx context.Context, owner types.UID, why cache.Mode) {
	r.Source.Store.SubscribeToOwned(owner, r.interest(ctx, why))
}

// Children follows AwaitChildren. It returns the objects that name owner as their
// controller and that counts accepts. Pass them through Loaded.
func (r Reader) Children(ctx context.Context, owner types.UID, namespace string, why cache.Mode, counts func(*cache.Entry) bool) (found []*cache.Entry, err error) {
	s := r.Source
	if r.bypassesCache() {
		r.SubscribeToChildren(ctx, owner, why)
		found, err = r.listOnServer(ctx, namespace, nil, "")
	} else if s.unselected != nil {
		found, err = s.unselected.children(ctx, r, owner, namespace, why)
	} else if err = s.confirm(ctx, s.Store.Unconfirmed(namespace)...); err == nil {
		found = s.Store.Owned(owner, r.interest(ctx, why))
	}
	found = slices.DeleteFunc(found, func(e *cache.Entry) bool { return !counts(e) })
	if s.Options.Fields != nil && slices.ContainsFunc(found, func(e *cache.Entry) bool { return !s.Peek(e.Key()).Is(e.Object) }) {
		r.Poll(ctx)
	}
	return found, err
}

// MayHideChildren reports whether a child may lack the labels that the selector requires.
func (s *Source) MayHideChildren() bool {
	// If the kind is also declared with other labels, such a child may be that declaration's.
	return s.Options.Labels != nil && !slices.ContainsFunc(s.set.All(), func(other *Source) bool {
		return other != s && other.GroupKind() == s.GroupKind() && text(other.Options.Labels) != text(s.Options.Labels)
	})
}

// NamespacesAdded rises whenever WatchedNamespaces gains one.
func (s *Source) NamespacesAdded() int64 { return s.watches.added.Load() }

// WatchedNamespaces returns the watched namespaces that cover the given one, where "" stands for all.
func (s *Source) WatchedNamespaces(namespace string) (names []string) {
	for _, w := range s.watches.covering(namespace) {
		names = append(names, w.namespace)
	}
	return names
}

// EachHidden lists, on the server, the metadata of the objects in one of those
// namespaces that have a controller and lack the labels.
func (s *Source) EachHidden(ctx context.Context, namespace string, visit func(*cache.Entry)) error {
	_, err := s.Resource.List(ctx, api.Collection{Namespace: namespace, Metadata: true}, func(obj object.Object) {
		if object.ControllerUID(obj) != "" && !s.Options.matchesLabels(obj.GetLabels()) {
			visit(s.entries.wrap(obj))
		}
	})
	return s.ReadFailed(ctx, err)
}

// DependsOnLabels reports whether a change of its labels can take an object out of the cache.
func (s *Source) DependsOnLabels() bool { return s.Options.Labels != nil || s.Shards.Split() }

// LabelsToRestore returns the labels to set so that a child of p's object comes back
// into the cache. A nil value removes a label.
func (s *Source) LabelsToRestore(p *pass.Pass, e *cache.Entry) map[string]*string {
	changes := map[string]*string{}
	if e.OtherShard {
		changes[s.set.Layout.OwnerLabel] = nilIfEmpty(s.Shards.ownerLabel(p, e.Key()))
	}
	// A label that is there was set on purpose, so it is never changed.
	if restored := s.Options.withRequiredLabels(e.Object.GetLabels()); e.OutOfScope && s.Options.matchesLabels(restored) {
		for key, value := range restored {
			if _, present := e.Object.GetLabels()[key]; !present {
				changes[key] = &value
			}
		}
	}
	return changes
}

func nilIfEmpty(value string) *string {
	if value == "" {
		return nil
	}
	return &value
}
