package kind

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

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
}

// place returns the key of an object that p, which may be nil, is about to write.
func (k *Kind) place(ctx context.Context, p *pass.Pass, key object.Key) (object.Key, error) {
	if p != nil && key.Namespace == "" {
		key.Namespace = p.Owner.Object.GetNamespace()
	}
	return k.resolve(ctx, key)
}

// Client returns the client of k's Manager.
func (k *Kind) Client() *api.Client { return k.set.Client }

// makeChild gives meta what ties it to the pass's object and keeps it in the cache.
func (k *Kind) makeChild(p *pass.Pass, key object.Key, meta metav1.Object) error {
	owner := p.Owner.Object
	if owner.GetUID() == "" {
		return errors.Permanent(fmt.Errorf("%s cannot be a child, since the controller has no object; write it with controller.Unowned", k.Resource.Describe(key)))
	}
	if p.OwnerClient != k.Client() { // In another cluster, the garbage collector would find no owner.
		return errors.Permanent(fmt.Errorf("%s cannot be a child, since its Kind was declared on another Manager; write it with controller.Unowned", k.Resource.Describe(key)))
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
		meta.SetAnnotations(with(maps.Clone(meta.GetAnnotations()), object.OwnerAnnotation, ownerKind.GroupKind().String()+" "+object.Name(p.Owner.Key())))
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

func (k *Kind) hiddenChild(key object.Key) error {
	return errors.Permanent(fmt.Errorf("%s %w (%s), so Owned and Prune would miss it; make it match, or widen the selector", k.Resource.Describe(key), ErrOutOfScope, k.Options.Labels))
}

// beforeChild makes sure that the owner is there, and will take the child with it.
func (k *Kind) beforeChild(ctx context.Context, p *pass.Pass, key object.Key) error {
	if object.Referable(p.Owner.Object, key.Namespace) {
		return nil
	}
	return p.Hold(ctx, k.childFinalizer(p.Controller))
}

// childFinalizerDomain is stored in clusters, so it never changes. A finalizer
// is named "<resource>.<group>.children.evenkeel.dev/<controller>".
const childFinalizerDomain = ".children.evenkeel.dev/"

// childFinalizer holds an owner until its children of this kind that no owner
// reference holds are deleted. It names the kind, which a restart would forget.
func (k *Kind) childFinalizer(controller string) string {
	return k.Resource.Known().Resource.String() + childSuffix(controller)
}

func childSuffix(controller string) string {
	const maxName = 63
	return childFinalizerDomain + shorten(strings.ReplaceAll(controller, "/", "."), maxName)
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

// IsChildFinalizer reports whether controller keeps the named finalizer for children.
func IsChildFinalizer(name, controller string) bool {
	return strings.HasSuffix(name, childSuffix(controller))
}

// ChildFinalizerFor returns controller's finalizer for the same kind of children
// as the named one, or "" if that is not a finalizer for children.
func ChildFinalizerFor(name, controller string) string {
	if resource, _, ok := strings.Cut(name, childFinalizerDomain); ok {
		return resource + childSuffix(controller)
	}
	return ""
}

// DeleteChildren deletes the children that a finalizer of p's object stands for.
// It asks the server, since a cache may lack one.
func (k *Kind) DeleteChildren(ctx context.Context, p *pass.Pass, finalizer string) error {
	name, _, _ := strings.Cut(finalizer, childFinalizerDomain)
	resource, declared := schema.ParseGroupResource(name), false
	// The label does not say which controller made a child, and another may still need its own.
	onlyOurs := !p.Owner.Terminating() || slices.ContainsFunc(p.Owner.Object.GetFinalizers(), func(other string) bool {
		return other != finalizer && strings.HasPrefix(other, name+childFinalizerDomain)
	})
	for _, child := range k.set.All() {
		if gvk := child.Resource.GVK; child.Resource.Known() == nil {
			if gvk.Group == resource.Group && !declared { // With its CRD gone, so are the children.
				_, err := k.set.Client.KindOf(ctx, resource.WithVersion(gvk.Version))
				declared = errors.Is(err, api.ErrNotServed)
			}
			continue
		} else if child.Resource.Known().Resource != resource {
			continue
		}
		declared = true
		var found []*cache.Entry
		selector := object.OwnerLabel + "=" + string(p.Owner.Object.GetUID())
		err := child.eachLabelled(ctx, selector, func(obj object.Object) { found = append(found, child.entry(obj)) })
		if err != nil && !errors.Is(err, api.ErrNotServed) {
			return noteFailure(ctx, err)
		}
		for _, e := range found {
			if !e.Terminating() && object.Controls(p.Owner.Object, e.Object) && (!onlyOurs || writtenFor(p, e)) {
				if err := child.delete(ctx, e, DeleteOptions{}, nil); err != nil {
					return err
				}
			}
		}
	}
	if !declared {
		return fmt.Errorf("cannot delete the object's %s: that kind is not declared or not served; Watch it in Setup, or remove finalizer %s by hand", resource, finalizer)
	}
	return nil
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

// EachInScopeOrNot visits the metadata of the objects that the selectors hide too.
func (k *Kind) EachInScopeOrNot(ctx context.Context, visit func(object.Object)) error {
	return k.eachLabelled(ctx, "", visit)
}

func (k *Kind) eachLabelled(ctx context.Context, selector string, visit func(object.Object)) error {
	list := func(namespaces []string) (errs []error) {
		for _, namespace := range namespaces {
			_, err := k.Resource.Each(ctx, api.Collection{Namespace: namespace, Labels: selector, Metadata: true}, visit)
			errs = append(errs, err)
		}
		return errs
	}
	if k.Options.NamespaceLabels != nil {
		// A namespace can leave the scope too. With Roles alone, it cannot be followed.
		if err := list([]string{""})[0]; !apierrors.IsForbidden(err) {
			return err
		}
		if err := k.Health.Wait(ctx); err != nil { // Until then, its namespaces are not known.
			return err
		}
	}
	return errors.Join(list(k.namespaces())...)
}
