package children

import (
	"context"
	"slices"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/kind"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
	"github.com/evenkeel-dev/evenkeel/internal/source"
)

// hidden is the children of one Source that a label selector hid before the
// controller began to watch: they lost a label while it was down, or never had it.
type hidden struct {
	// lock is a channel because it is held across requests.
	lock  chan struct{}
	epoch source.Epoch
	// keys has them by their owner, for each part that has been searched in this epoch.
	keys map[hiddenPart]map[types.UID][]object.Key
}

type hiddenPart struct{ controller, namespace string }

// recoverHidden relabels the hidden children of p's object in a namespace, or in
// all. The first call lists their metadata, without the selector.
func (c Children) recoverHidden(ctx context.Context, p *pass.Pass, namespace string) error {
	if p.Standby {
		return nil
	}
	for _, namespace := range c.kind.Source.HidingNamespaces(namespace) {
		var keys []object.Key
		owner := p.Found.Object.GetUID()
		if err := c.withHidden(ctx, p, namespace, func(byOwner map[types.UID][]object.Key) { keys = byOwner[owner] }); err != nil {
			return err
		}
		for _, key := range keys {
			if err := c.relabel(ctx, p, key); err != nil {
				return err
			}
		}
		if err := c.withHidden(ctx, p, namespace, func(byOwner map[types.UID][]object.Key) { delete(byOwner, owner) }); err != nil {
			return err
		}
	}
	return nil
}

// withHidden calls use, under the lock, with the hidden children that p's controller has in a watched namespace.
func (c Children) withHidden(ctx context.Context, p *pass.Pass, namespace string, use func(map[types.UID][]object.Key)) error {
	s, part := c.kind.Source, hiddenPart{p.Controller, namespace}
	h := source.Local(s, func() *hidden { return &hidden{lock: make(chan struct{}, 1)} })
	select {
	case h.lock <- struct{}{}:
		defer func() { <-h.lock }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if now := s.Epoch(); h.keys == nil || h.epoch != now { // Only the replica that reconciles an owner hears of its children.
		h.epoch, h.keys = now, map[hiddenPart]map[types.UID][]object.Key{}
	}
	if h.keys[part] == nil {
		found := map[types.UID][]object.Key{}
		if err := s.EachHidden(ctx, namespace, func(e *cache.Entry) {
			if uid := object.ControllerUID(e.Object); writtenBy(p, e) {
				found[uid] = append(found[uid], e.Key())
			}
		}); err != nil {
			return err
		}
		h.keys[part] = found
	}
	use(h.keys[part])
	return nil
}

// writtenBy reports whether p's controller, or one that it inherits from, wrote e.
// An object that another controller made for the same owner is not ours to label.
func writtenBy(p *pass.Pass, e *cache.Entry) bool {
	if metav1.GetControllerOfNoCopy(e.Object) == nil {
		return labelledBy(p, e)
	}
	return slices.ContainsFunc(e.Managers(), p.IsOurs)
}

// relabel brings back a child that is not in the cache only because of a label.
func (c Children) relabel(ctx context.Context, p *pass.Pass, key object.Key) error {
	e, err := c.kind.Source.Fetch(ctx, key)
	if err != nil || e == nil || !e.Unwatched() || e.Err != nil || !object.Controls(p.Found.Object, e.Object) || !writtenBy(p, e) {
		return err
	}
	now, err := c.kind.EditMetadata(ctx, e.Object, func(current *cache.Entry) (kind.Metadata, error) {
		return kind.Metadata{Labels: c.kind.Source.LabelsToRestore(p, current)}, nil
	})
	if apierrors.IsNotFound(err) {
		return nil
	} else if err == nil && now.Unwatched() {
		logr.FromContextOrDiscard(ctx).Info("A child does not match the cache's selector, so Owned and Prune miss it until it is applied again",
			"childKind", c.kind.Resource.GVK.Kind, "child", object.Name(key))
	}
	return err
}

// Lost names a child that has left a cache. To a watch, the loss of a label looks like a deletion.
type Lost struct {
	Store *cache.Store
	Key   object.Key
}

// Recover relabels a child of the owner's that was only hidden. It returns an error
// only if that is worth another try.
func (o *Owner) Recover(ctx context.Context, child Lost) error {
	for _, s := range o.Kind.Cluster.Sources.All() {
		if s.Store != child.Store || !s.DependsOnLabels() || o.Pass.Standby {
			continue
		}
		err := Of(kind.Of(o.Kind.Cluster, s)).relabel(ctx, o.Pass, child.Key)
		if !errors.Is(err, source.ErrUnavailable) && api.IsServerDown(err) || errors.Classify(err).Conflict {
			return err
		} else if err != nil { // A refusal would keep the owner from every further pass.
			logr.FromContextOrDiscard(ctx).Error(err, "Cannot restore the labels of a child, which Owned and Prune now miss")
		}
	}
	return nil
}
