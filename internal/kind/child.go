package kind

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

// Relation says how an object that a pass writes stands to the pass's object.
type Relation struct {
	// Unowned leaves the object's owners as they are.
	Unowned bool
	// Adopt takes an object that has no controller.
	Adopt bool
	// Remote allows a child outside the namespace of its owner.
	Remote bool
}

// place returns the key of an object that p, which may be nil, is about to write.
func (k *Kind) place(ctx context.Context, p *pass.Pass, key object.Key) (object.Key, error) {
	if p != nil && key.Namespace == "" {
		key.Namespace = p.Object.Object.GetNamespace()
	}
	return k.resolve(ctx, key)
}

// Client returns the client of k's Manager.
func (k *Kind) Client() *api.Client { return k.set.Client }

// makeChild gives meta what ties it to the pass's object and keeps it in the cache.
func (k *Kind) makeChild(p *pass.Pass, key object.Key, meta metav1.Object, relation Relation) error {
	owner := p.Object.Object
	if owner.GetUID() == "" {
		return errors.Permanent(fmt.Errorf("%s cannot be a child, since the controller has no object; write it with controller.Unowned", k.Resource.Describe(key)))
	}
	if !k.inCluster(p) { // In another cluster, the garbage collector would find no owner.
		return errors.Permanent(fmt.Errorf("%s cannot be a child, since its Kind was declared on another Manager; write it with controller.Unowned", k.Resource.Describe(key)))
	}
	if key.Namespace != "" && !object.Referable(owner, key.Namespace) && !relation.Remote {
		return errors.Permanent(fmt.Errorf("%s is outside its owner's namespace, %s; if the owner's author may put objects there, write it with controller.Remote, and otherwise leave its namespace empty",
			k.Resource.Describe(key), owner.GetNamespace()))
	}
	refs := slices.DeleteFunc(slices.Clone(meta.GetOwnerReferences()), func(ref metav1.OwnerReference) bool { return ref.UID == owner.GetUID() })
	for _, ref := range refs {
		if ref.Controller != nil && *ref.Controller {
			return errors.Permanent(fmt.Errorf("%s names %s %s as its controller, so it cannot be a child; write it with controller.Unowned",
				k.Resource.Describe(key), ref.Kind, ref.Name))
		}
	}
	ownerKind, childLabels := owner.GetObjectKind().GroupVersionKind(), maps.Clone(k.withScopeLabels(meta.GetLabels()))
	if object.Referable(owner, key.Namespace) {
		refs = append(refs, *metav1.NewControllerRef(owner, ownerKind))
	} else {
		childLabels = with(childLabels, object.OwnerLabel, string(owner.GetUID()))
		meta.SetAnnotations(with(maps.Clone(meta.GetAnnotations()), object.OwnerAnnotation, object.OwnerName(owner)))
	}
	meta.SetOwnerReferences(refs)
	if value := k.ownerShard(p, key); value != "" {
		childLabels = with(childLabels, p.Shard.OwnerLabel, value)
	}
	meta.SetLabels(childLabels)
	if k.Options.Labels != nil && !k.Options.Labels.Matches(labels.Set(childLabels)) {
		return k.hiddenChild(key)
	}
	return nil
}

// controls reports whether e is a child of p's object. People and tools copy
// labels, so the owner label counts only if this controller wrote it.
func (k *Kind) controls(ctx context.Context, p *pass.Pass, e *cache.Entry) (bool, error) {
	if !object.Controls(p.Object.Object, e.Object) {
		return false, nil
	} else if metav1.GetControllerOfNoCopy(e.Object) != nil {
		return true, nil
	}
	e, err := k.withManagers(ctx, e)
	return labelledBy(p, e), err
}

// labelledBy reports whether p's controller, under any name that it has had, wrote e's owner label.
func labelledBy(p *pass.Pass, e *cache.Entry) bool {
	return e.LinkedBy(func(manager string) bool {
		return WritesFor(p, manager) || manager == p.Controller || slices.ContainsFunc(p.Retired, func(finalizer string) bool {
			return IsChildFinalizer(finalizer, manager) || IsChildFinalizer(finalizer, strings.TrimSuffix(manager, updateSuffix))
		})
	})
}

func (k *Kind) hiddenChild(key object.Key) error {
	return errors.Permanent(fmt.Errorf("%s %w (%s), so Owned and Prune would miss it; make it match, or widen the selector", k.Resource.Describe(key), ErrOutOfScope, k.Options.Labels))
}

// beforeChild makes sure that the owner is there, and will take the child with it.
func (k *Kind) beforeChild(ctx context.Context, p *pass.Pass, key object.Key) error {
	if object.Referable(p.Object.Object, key.Namespace) {
		return nil
	}
	return p.Hold(ctx, k.childFinalizer(p.Controller))
}

// shorten cuts name to limit, keeping it unique.
func shorten(name string, limit int) string {
	if len(name) <= limit {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	suffix := fmt.Sprintf("-%x", sum[:6])
	return name[:limit-len(suffix)] + suffix
}

// Of returns the Kind of the same Set whose Store is store, or nil.
func (k *Kind) Of(store *cache.Store) *Kind {
	for _, other := range k.set.All() {
		if other.Store == store {
			return other
		}
	}
	return nil
}
