package kind

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

// hidden is the children that a label selector hid before the controller began
// to watch: they lost a label while it was down, or never had it.
type hidden struct {
	// lock is a channel because it is held across requests.
	lock chan struct{}
	// of holds, for each controller that has looked, the keys by their owner.
	of map[string]map[types.UID][]object.Key
}

func newHidden() *hidden {
	return &hidden{lock: make(chan struct{}, 1), of: map[string]map[types.UID][]object.Key{}}
}

// recoverHidden relabels the hidden children of the pass's object. The first
// call for a controller lists the kind's metadata, without the selector.
func (k *Kind) recoverHidden(ctx context.Context, p *pass.Pass) error {
	if k.Options.Labels == nil || p.Standby {
		return nil
	}
	h, owner := k.hidden.Load(), p.Owner.Object.GetUID()
	select {
	case h.lock <- struct{}{}:
		defer func() { <-h.lock }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if h.of[p.Controller] == nil {
		found := map[types.UID][]object.Key{}
		err := k.EachInScopeOrNot(ctx, func(obj object.Object) {
			if uid := object.ControllerUID(obj); uid != "" && !k.Options.Labels.Matches(labels.Set(obj.GetLabels())) && writtenFor(p, k.entry(obj)) {
				found[uid] = append(found[uid], object.KeyOf(obj))
			}
		})
		if err != nil {
			return noteFailure(ctx, err)
		}
		h.of[p.Controller] = found
	}
	for _, key := range h.of[p.Controller][owner] {
		if err := k.Relabel(ctx, p, key); err != nil {
			return err
		}
	}
	delete(h.of[p.Controller], owner)
	return nil
}

// writtenFor reports whether p's controller, or one that it succeeds, wrote e.
// An object that another controller made for the same owner is not ours to label.
func writtenFor(p *pass.Pass, e *cache.Entry) bool {
	return slices.ContainsFunc(e.Managers(), func(m string) bool {
		return m == p.FieldManager || m == updateManager(p) || slices.Contains(p.Inherit, m)
	})
}

// Relabel brings back a child that is not in the cache only because it lacks a label.
func (k *Kind) Relabel(ctx context.Context, p *pass.Pass, key object.Key) error {
	e, err := k.Fetch(ctx, key)
	if err != nil || e == nil || !e.Outside || e.Broken != nil || !object.Controls(p.Owner.Object, e.Object) || !writtenFor(p, e) {
		return err
	}
	_, err = k.Update(ctx, e.Object, func(obj object.Object) error {
		given := obj.GetLabels()
		requirements, _ := k.Options.Labels.Requirements()
		for _, r := range requirements {
			if !r.Matches(labels.Set(given)) {
				delete(given, r.Key())
			}
		}
		obj.SetLabels(k.withScopeLabels(given))
		return nil
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
