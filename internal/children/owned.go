package children

import (
	"cmp"
	"context"
	"slices"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
	"github.com/evenkeel-dev/evenkeel/internal/source"
)

// Owned returns copies of the children of the pass's object.
func (c Children) Owned(ctx context.Context) ([]object.Object, error) {
	p, err := c.kind.InPass(ctx, "Owned")
	if err != nil {
		return nil, err
	}
	entries, err := c.find(ctx, p, cache.Read)
	if i := slices.IndexFunc(entries, func(e *cache.Entry) bool { return e.Err != nil }); i >= 0 {
		err = entries[i].Err // Left out, it would be made a second time.
	}
	return c.kind.Copies(ctx, "owned", entries, err)
}

// find returns the children of p's object, and subscribes p to them.
func (c Children) find(ctx context.Context, p *pass.Pass, why cache.Mode) ([]*cache.Entry, error) {
	if p.Orphaning { // They are no longer its own, however far the garbage collector has come.
		return nil, nil
	}
	s, owner := c.kind.Source, p.Found.Object
	if err := s.Ready(ctx, s.NamespaceOr(owner.GetNamespace())); err != nil && !errors.Is(err, source.ErrOutOfScope) {
		return nil, err
	}
	// Without the finalizer it has no remote children.
	namespace, remote := s.NamespaceOr(owner.GetNamespace()), p.Owner.Holds(c.Finalizer(p, RemoteChildren))
	err := source.ErrOutOfScope
	if remote {
		namespace = ""
	}
	if remote || object.Referable(owner, namespace) {
		err = s.AwaitChildren(ctx, p, namespace)
	}
	if errors.Is(err, source.ErrOutOfScope) { // Then no child can have been written.
		c.kind.Reader.SubscribeToChildren(ctx, owner.GetUID(), why)
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if err := c.recoverHidden(ctx, p, namespace); err != nil {
		return nil, err
	}
	var unsure error
	found, err := c.kind.Reader.Children(ctx, owner.GetUID(), namespace, why, func(e *cache.Entry) bool {
		ours, err := c.controls(ctx, p, e)
		unsure = cmp.Or(unsure, err)
		return ours
	})
	if len(found) > 0 {
		p.Note(func(n *pass.Notes) { n.HasChildren = true })
	}
	return found, cmp.Or(err, unsure)
}
