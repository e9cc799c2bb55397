package kind

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

// hidden is the children that a label selector hid before the controller began
// to watch: they lost a label while it was down, or never had it.
type hidden struct {
	// lock is a channel because it is held across requests.
	lock chan struct{}
	// of holds the keys by their owner, for each part that has been looked through.
	of map[hiddenPart]map[types.UID][]object.Key
}

type hiddenPart struct{ controller, namespace string }

func newHidden() *hidden {
	return &hidden{lock: make(chan struct{}, 1), of: map[hiddenPart]map[types.UID][]object.Key{}}
}

// recoverHidden relabels the hidden children of the pass's object in a namespace,
// or in all. The first call lists their metadata, without the selector.
func (k *Kind) recoverHidden(ctx context.Context, p *pass.Pass, namespace string) error {
	if k.Options.Labels == nil || p.Standby || k.sharesChildren() {
		return nil
	}
	h, owner := k.hidden.Load(), p.Object.Object.GetUID()
	select {
	case h.lock <- struct{}{}:
		defer func() { <-h.lock }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	for _, f := range k.feedsFor(namespace) {
		part := hiddenPart{p.Controller, f.namespace}
		if h.of[part] == nil {
			found := map[types.UID][]object.Key{}
			_, err := k.Resource.Each(ctx, api.Collection{Namespace: f.namespace, Metadata: true}, func(obj object.Object) {
				if uid := object.ControllerUID(obj); uid != "" && !k.Options.Labels.Matches(labels.Set(obj.GetLabels())) && writtenFor(p, k.entry(obj)) {
					found[uid] = append(found[uid], object.KeyOf(obj))
				}
			})
			if err != nil {
				return k.readFailed(ctx, err)
			}
			h.of[part] = found
		}
		for _, key := range h.of[part][owner] {
			if err := k.Relabel(ctx, p, key); err != nil {
				return err
			}
		}
		delete(h.of[part], owner)
	}
	return nil
}

// sharesChildren reports whether the kind is also declared with other labels. A
// child without ours may then be that declaration's.
func (k *Kind) sharesChildren() bool {
	return slices.ContainsFunc(k.set.All(), func(other *Kind) bool {
		return other.GroupKind() == k.GroupKind() && text(other.Options.Labels) != text(k.Options.Labels)
	})
}

// writtenFor reports whether p's controller, or one that it succeeds, wrote e.
// An object that another controller made for the same owner is not ours to label.
func writtenFor(p *pass.Pass, e *cache.Entry) bool {
	if metav1.GetControllerOfNoCopy(e.Object) == nil {
		return labelledBy(p, e)
	}
	return slices.ContainsFunc(e.Managers(), func(m string) bool { return WritesFor(p, m) })
}

// Relabel brings back a child that is not in the cache only because of a label.
func (k *Kind) Relabel(ctx context.Context, p *pass.Pass, key object.Key) error {
	e, err := k.Fetch(ctx, key)
	if err != nil || e == nil || !e.Unwatched() || e.Err != nil || !object.Controls(p.Object.Object, e.Object) || !writtenFor(p, e) {
		return err
	}
	if e.OtherShard {
		err = k.setLabel(ctx, e, k.set.Layout.OwnerLabel, k.ownerShard(p, key))
	}
	if e.OutOfScope && k.Options.Labels != nil && err == nil {
		_, err = k.Update(ctx, e.Object, func(obj object.Object) error {
			// A label that is there was set on purpose, so it is never changed.
			if restored := k.withScopeLabels(obj.GetLabels()); k.Options.Labels.Matches(labels.Set(restored)) {
				obj.SetLabels(restored)
			}
			return nil
		})
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
