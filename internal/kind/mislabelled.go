package kind

import (
	"context"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/queue"
)

// misplaced returns the label that hides the untransformed e from its own shard,
// as in a copy of another object's manifest, and what that label should say.
func (k *Kind) misplaced(e *cache.Entry) (label, right string) {
	layout := k.set.Layout
	label, value, subject := layout.ObjectLabel, e.Shard, e.Key()
	if !k.sharing.primary.Load() {
		label, value = layout.OwnerLabel, e.Object.GetLabels()[layout.OwnerLabel]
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
	if own := layout.Of(subject); own != named {
		return label, layout.Value(own)
	}
	return "", ""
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

func (k *Kind) noteMislabelled(key object.Key) {
	k.sharing.mu.Lock()
	if k.sharing.mislabelled == nil {
		k.sharing.mislabelled = map[object.Key]bool{}
	}
	k.sharing.mislabelled[key] = true
	k.sharing.mu.Unlock()
	poke(k.set.mislabelled)
}

// CorrectLabels corrects the wrong labels that the watches find, until ctx ends.
// Only this replica may be able to see them. writable returns a context in which
// it may write, or nil while it holds no shard.
func (s *Set) CorrectLabels(ctx context.Context, writable func() context.Context) {
	for failures := 0; ; {
		select {
		case <-s.mislabelled:
		case <-ctx.Done():
			return
		}
		failed := false
		for _, k := range s.All() {
			k.sharing.mu.Lock()
			keys := slices.Collect(maps.Keys(k.sharing.mislabelled))
			clear(k.sharing.mislabelled)
			k.sharing.mu.Unlock()
			for _, key := range keys {
				if term := writable(); term == nil || !k.correctLabel(term, key) {
					k.noteMislabelled(key)
					failed = true
				}
			}
		}
		if failures++; !failed {
			failures = 0
		} else {
			cache.Sleep(ctx, queue.Backoff{}.Delay(failures))
		}
	}
}

func (k *Kind) correctLabel(ctx context.Context, key object.Key) (done bool) {
	ctx, cancel := context.WithTimeout(ctx, catchUpPatience)
	defer cancel()
	e, err := k.Fetch(ctx, key)
	if e != nil {
		if label, right := k.misplaced(e); label != "" {
			_, err = k.Edit(ctx, e.Object, Metadata, func(*cache.Entry) (from, to map[string]any, err error) {
				return LabelFields(label, ""), LabelFields(label, right), nil
			})
		}
	}
	if err != nil && !apierrors.IsNotFound(err) {
		k.log.Error(err, "Cannot correct a wrong shard label, which hides the object from its replica; retrying", "namespace", key.Namespace, "name", key.Name)
		return false
	}
	return true
}

// LabelFields returns the fields of an object that has just one label.
func LabelFields(key, value string) map[string]any {
	return map[string]any{"metadata": map[string]any{"labels": map[string]any{key: value}}}
}
