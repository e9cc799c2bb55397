package kind

import (
	"context"
	"fmt"
	"strings"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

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

// FinalizeChildren deletes the children that a finalizer of p's object stands for
// or, in an orphaning delete, releases them. It asks the server, since a cache may lack one.
func (k *Kind) FinalizeChildren(ctx context.Context, p *pass.Pass, finalizer string) error {
	name, _, _ := strings.Cut(finalizer, childFinalizerDomain)
	resource, declared := schema.ParseGroupResource(name), false
	var errs []error // One namespace that refuses must not keep the children in all others.
	for _, child := range k.set.All() {
		if gvk := child.Resource.GVK; child.Resource.Known() == nil {
			if gvk.Group == resource.Group && !declared { // With its CRD gone, so are the children.
				declared, _ = k.set.Client.Gone(ctx, resource)
			}
			continue
		} else if child.Resource.Known().Resource != resource {
			continue
		}
		declared = true
		var found []*cache.Entry
		selector := object.OwnerLabel + "=" + string(p.Object.Object.GetUID())
		err := child.eachLabelled(ctx, selector, func(obj object.Object) { found = append(found, child.entry(obj)) })
		if errors.Is(err, api.ErrNotServed) { // Another version may still serve the children.
			if gone, _ := k.set.Client.Gone(ctx, resource); gone {
				continue
			}
		}
		if err != nil {
			return noteFailure(ctx, err)
		}
		for _, e := range found {
			switch {
			case e.Terminating() || !object.Controls(p.Object.Object, e.Object):
			case !labelledBy(p, e):
				logr.FromContextOrDiscard(ctx).Info("Leaving an object with the owner's label, since managedFields do not show that this controller wrote that",
					"childKind", child.Resource.GVK.Kind, "child", object.Name(e.Key()))
			case p.Orphaning:
				errs = append(errs, child.release(ctx, e))
			default:
				errs = append(errs, child.deleteChild(ctx, e, nil, "Deleted", "its owner is being deleted or given up"))
			}
		}
	}
	if !declared {
		return fmt.Errorf("cannot delete the object's %s: that kind is not declared or not served; Watch it in Setup, or remove finalizer %s by hand", resource, finalizer)
	}
	return errors.Join(errs...)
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
