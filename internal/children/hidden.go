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
	"github.com/evenkeel-dev/evenkeel/internal/idle"
	"github.com/evenkeel-dev/evenkeel/internal/kind"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
	"github.com/evenkeel-dev/evenkeel/internal/source"
)

// hidden is the children of one Source that a label selector hid before the
// controller began to watch: they lost a label while it was down, or never had it.
type hidden struct {
	lock  idle.Lock
	epoch source.Epoch
	// searches has one for each controller that has asked in this epoch.
	searches map[string]*search
}

// search is what one controller has found of its hidden children.
type search struct {
	byOwner  map[types.UID][]object.Key
	searched map[string]bool // by watched namespace
	// added is [source.Source.NamespacesAdded] as it was when all were last searched.
	added int64
}

// recoverHidden relabels the hidden children of p's object in a namespace, or in
// all. The first call lists their metadata, without the selector.
func (c Children) recoverHidden(ctx context.Context, p *pass.Pass, namespace string) error {
	s, owner := c.kind.Source, p.Found.Object.GetUID()
	if p.Standby || !s.MayHideChildren() {
		return nil
	}
	var keys []object.Key
	if err := c.withHidden(ctx, p, namespace, func(byOwner map[types.UID][]object.Key) { keys = slices.Clone(byOwner[owner]) }); err != nil {
		return err
	}
	keys = slices.DeleteFunc(keys, func(key object.Key) bool { return !s.Watches(key.Namespace) })
	if len(keys) == 0 {
		return nil
	}
	done := map[object.Key]bool{}
	for _, key := range keys {
		if err := c.relabel(ctx, p, key); err != nil {
			return err
		}
		done[key] = true
	}
	return c.withHidden(ctx, p, namespace, func(byOwner map[types.UID][]object.Key) {
		if byOwner[owner] = slices.DeleteFunc(byOwner[owner], func(key object.Key) bool { return done[key] }); len(byOwner[owner]) == 0 {
			delete(byOwner, owner)
		}
	})
}

// withHidden calls use, under the lock, with the hidden children that p's controller has found.
// It first searches a namespace, or all for "", unless that has been done.
func (c Children) withHidden(ctx context.Context, p *pass.Pass, namespace string, use func(map[types.UID][]object.Key)) error {
	s := c.kind.Source
	h := source.Local(s, func() *hidden { return &hidden{} })
	if err := h.lock.Acquire(ctx); err != nil {
		return err
	}
	defer h.lock.Release()
	if now := s.Epoch(); h.searches == nil || h.epoch != now { // Only the replica that reconciles an owner hears of its children.
		h.epoch, h.searches = now, map[string]*search{}
	}
	if h.searches[p.Controller] == nil {
		h.searches[p.Controller] = &search{byOwner: map[types.UID][]object.Key{}, searched: map[string]bool{}}
	}
	found := h.searches[p.Controller]
	if err := found.cover(ctx, s, p, namespace); err != nil {
		return err
	}
	use(found.byOwner)
	return nil
}

func (f *search) cover(ctx context.Context, s *source.Source, p *pass.Pass, namespace string) error {
	added := s.NamespacesAdded()
	if f.added == added {
		return nil
	}
	for _, watched := range s.WatchedNamespaces(namespace) {
		if f.searched[watched] {
			continue
		}
		found := map[types.UID][]object.Key{} // Apart, since the list can fail halfway.
		if err := s.EachHidden(ctx, watched, func(e *cache.Entry) {
			if uid := object.ControllerUID(e.Object); writtenBy(p, e) {
				found[uid] = append(found[uid], e.Key())
			}
		}); err != nil {
			return err
		}
		for uid, keys := range found {
			f.byOwner[uid] = append(f.byOwner[uid], keys...)
		}
		f.searched[watched] = true
	}
	if namespace == "" {
		f.added = added
	}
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
