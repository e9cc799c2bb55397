package kind

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// misplaced returns the label that hides the untransformed e from its own shard,
// as in a copy of another object's manifest, and what that label should say, if anything.
func (k *Kind) misplaced(e *cache.Entry) (label, right string) {
	layout := k.set.Layout
	label, value, subject := layout.ObjectLabel, e.Shard, e.Key()
	if !k.sharing.primary.Load() {
		label, value = layout.OwnerLabel, e.OwnerShard
	}
	named, valid := layout.Index(value)
	if !valid {
		return "", "" // Every replica sees it.
	}
	if label == layout.OwnerLabel && !layout.ByNamespace {
		// Other controllers copy labels to objects of their own, and would put them back.
		var ours bool
		if subject, ours = k.set.shardedOwner(e.Object); !ours {
			return "", ""
		}
	}
	switch own := layout.Of(subject); {
	case own == named:
		return "", ""
	case label == layout.OwnerLabel && layout.ByNamespace: // Its owner may be in any shard.
		return label, ""
	default:
		return label, layout.Value(own)
	}
}

// shardedOwner returns the key of child's owner, if a sharded controller is for that.
func (s *Set) shardedOwner(child object.Object) (object.Key, bool) {
	kind, key := object.RemoteOwner(child)
	if ref := metav1.GetControllerOfNoCopy(child); ref != nil {
		kind, key = schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind(), object.Key{Namespace: child.GetNamespace(), Name: ref.Name}
	}
	for _, k := range s.All() {
		if k.GroupKind() == kind && k.sharing.primary.Load() && k.Resource.Known() != nil {
			key.Namespace = k.namespaceOr(key.Namespace)
			return key, true
		}
	}
	return key, false
}

// misfit is an object whose label may hide it from its own shard.
type misfit struct {
	kind *Kind
	key  object.Key
}

// CorrectLabels corrects the wrong labels that the watches find, until ctx ends.
// Only this replica may be able to see them. writable returns a context in which
// it may write, or nil while it holds no shard.
func (s *Set) CorrectLabels(ctx context.Context, writable func() context.Context) {
	defer context.AfterFunc(ctx, s.mislabelled.ShutDown)()
	for {
		m, shutdown := s.mislabelled.Get()
		if shutdown || ctx.Err() != nil {
			return
		}
		corrected, done := false, m.kind.state() != nil
		if term := writable(); term != nil && !done {
			corrected, done = m.kind.correctLabel(term, m.key)
		}
		switch {
		case !done:
			s.mislabelled.AddRateLimited(m)
		case corrected: // It keeps its backoff for a while, in case someone puts the label back.
			s.mislabelled.AddAfter(m, 10*time.Minute)
		default:
			s.mislabelled.Forget(m)
		}
		s.mislabelled.Done(m)
	}
}

func (k *Kind) correctLabel(ctx context.Context, key object.Key) (corrected, done bool) {
	ctx, cancel := context.WithTimeout(ctx, catchUpPatience)
	defer cancel()
	e, err := k.Fetch(ctx, key)
	if e != nil {
		if label, right := k.misplaced(e); label != "" {
			corrected, err = true, k.setLabel(ctx, e, label, right)
		}
	}
	if err != nil && !apierrors.IsNotFound(err) {
		k.log.Error(err, "Cannot correct a wrong shard label, which hides the object from its replica; retrying", "namespace", key.Namespace, "name", key.Name)
		return false, false
	}
	return corrected, true
}

// setLabel replaces a shard label that e has, or removes it if value is empty.
func (k *Kind) setLabel(ctx context.Context, e *cache.Entry, key, value string) error {
	_, err := k.Edit(ctx, e.Object, Metadata, func(*cache.Entry) (from, to map[string]any, err error) {
		if from, to = LabelFields(key, "wrong"), LabelFields(key, value); value == "" {
			clear(object.Section(object.Section(to, "metadata"), "labels"))
		}
		return from, to, nil
	})
	return err
}

// LabelFields returns the fields of an object that has just one label.
func LabelFields(key, value string) map[string]any {
	return map[string]any{"metadata": map[string]any{"labels": map[string]any{key: value}}}
}
