package children

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/clip"
	"github.com/evenkeel-dev/evenkeel/internal/kind"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
	"github.com/evenkeel-dev/evenkeel/internal/source"
)

// finalizerDomain is stored in clusters, so it never changes. A finalizer for remote
// children is named "<resource>.<group>.children.evenkeel.dev/<controller>". It names
// their kind because the controller may no longer write that kind after a restart.
const finalizerDomain = ".children.evenkeel.dev/"

func (c Children) finalizer(p *pass.Pass) string {
	return c.kind.Resource.Known().Resource.String() + finalizerSuffix(p.Controller)
}

func finalizerSuffix(controller string) string {
	const maxName = 63
	return finalizerDomain + clip.Unique(strings.ReplaceAll(controller, "/", "."), maxName)
}

// IsFinalizerOf reports whether name is one of a controller's finalizers for remote children.
func IsFinalizerOf(name, controller string) bool {
	return strings.HasSuffix(name, finalizerSuffix(controller))
}

// Finalizers tells the finalizers that one controller is responsible for.
type Finalizers struct {
	Controller string
	// User has the name of the user's finalizer, if any, and the retired names.
	User []string
}

// IsUsers reports whether name is the user's finalizer, past or present.
func (f Finalizers) IsUsers(name string) bool { return slices.Contains(f.User, name) }

// Removes reports whether the controller removes the named finalizer in the end.
func (f Finalizers) Removes(name string) bool {
	return f.IsUsers(name) || IsFinalizerOf(name, f.Controller)
}

// ForChildren returns the controller's finalizer for remote children that name is or,
// as a retired one from before a rename, stands for. Otherwise it returns "".
func (f Finalizers) ForChildren(name string) string {
	resource, _, ok := strings.Cut(name, finalizerDomain)
	if !ok || !f.Removes(name) || f.IsUsers(resource+finalizerSuffix(f.Controller)) {
		return ""
	}
	return resource + finalizerSuffix(f.Controller)
}

// Finalize deletes the owner's remote children or, in an orphaning delete, lets go of them.
func (o *Owner) Finalize(ctx context.Context) error {
	for _, name := range o.Pass.Found.Object.GetFinalizers() {
		if o.Finalizers.ForChildren(name) == "" {
			continue
		} else if err := o.finalizeKind(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

// finalizeKind lists on the server, since a cache may lack a child.
func (o *Owner) finalizeKind(ctx context.Context, finalizer string) error {
	name, _, _ := strings.Cut(finalizer, finalizerDomain)
	resource, cluster := schema.ParseGroupResource(name), o.Kind.Cluster
	// With their CRD gone, so are the children. But another API version may still serve them.
	gone := func() bool { gone, _ := cluster.Client.Gone(ctx, resource); return gone }
	declared := false
	var errs []error // One namespace that refuses must not keep the children in all others.
	for _, s := range cluster.Sources.All() {
		if info := s.Resource.Known(); info == nil || info.Resource != resource {
			declared = declared || info == nil && s.Resource.GVK.Group == resource.Group && gone()
			continue
		}
		declared = true
		var found []*cache.Entry
		err := s.EachMetadata(ctx, object.OwnerLabel+"="+string(o.Pass.Found.Object.GetUID()), func(e *cache.Entry) { found = append(found, e) })
		if errors.Is(err, api.ErrNotServed) && gone() {
			continue
		} else if source.NoteFailure(ctx, err); err != nil {
			return err
		}
		for _, e := range found {
			errs = append(errs, Of(kind.Of(cluster, s)).finalize(ctx, o.Pass, e))
		}
	}
	if !declared {
		return fmt.Errorf("cannot delete the object's %s: that kind is not declared or not served; Watch it in Setup, or remove finalizer %s by hand", resource, finalizer)
	}
	return errors.Join(errs...)
}

func (c Children) finalize(ctx context.Context, p *pass.Pass, e *cache.Entry) error {
	switch {
	case e.Terminating() || !object.Controls(p.Found.Object, e.Object):
		return nil
	case !labelledBy(p, e):
		logr.FromContextOrDiscard(ctx).Info("Leaving an object with the owner's label, since managedFields do not show that this controller wrote that",
			"childKind", c.kind.Resource.GVK.Kind, "child", object.Name(e.Key()))
		return nil
	case p.Orphaning:
		return c.release(ctx, e)
	}
	return c.delete(ctx, e, nil, "Deleted", "its owner is being deleted or given up")
}
