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

// Duty is what the loop does under one of its own finalizers. Such a finalizer is named
// "<resource>.<group><duty><controller>". It names the kind that it is for because the
// controller may no longer write that kind after a restart.
type Duty string

// These are stored in clusters, so they never change.
const (
	RemoteChildren Duty = ".children.evenkeel.dev/"
	Shares         Duty = ".shares.evenkeel.dev/"
	Replacements   Duty = ".replacing.evenkeel.dev/"
)

var duties = [...]Duty{RemoteChildren, Shares, Replacements}

// Finalizer returns the name of p's controller's finalizer for this kind, which must have been discovered.
func (c Children) Finalizer(p *pass.Pass, duty Duty) string {
	return c.kind.Resource.Known().Resource.String() + duty.suffix(p.Controller)
}

func (d Duty) suffix(controller string) string {
	const maxName = 63
	return string(d) + clip.Unique(strings.ReplaceAll(controller, "/", "."), maxName)
}

// IsFinalizerOf reports whether name is one of the loop's own finalizers for a controller.
func IsFinalizerOf(name, controller string) bool {
	return slices.ContainsFunc(duties[:], func(d Duty) bool { return strings.HasSuffix(name, d.suffix(controller)) })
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

// Own returns the loop's own finalizer that name
// is or, as a retired one from before a rename, stands for. Otherwise it returns "".
func (f Finalizers) Own(name string) string {
	for _, duty := range duties {
		if resource, _, ok := strings.Cut(name, string(duty)); ok && f.Removes(name) && !f.IsUsers(resource+duty.suffix(f.Controller)) {
			return resource + duty.suffix(f.Controller)
		}
	}
	return ""
}

// Finalize deletes the owner's remote children or, in an orphaning delete, lets go of them.
func (o *Owner) Finalize(ctx context.Context) error {
	return o.EachKind(ctx, RemoteChildren, func(k kind.Kind) error {
		var found []*cache.Entry // From the server, since a cache may lack a child.
		err := k.Source.EachMetadata(ctx, object.OwnerLabel+"="+string(o.Pass.Found.Object.GetUID()), func(e *cache.Entry) { found = append(found, e) })
		if source.NoteFailure(ctx, err); err != nil {
			return err
		}
		var errs []error // One namespace that refuses must not keep the children in all others.
		for _, e := range found {
			errs = append(errs, Of(k).finalize(ctx, o.Pass, e))
		}
		return errors.Join(errs...)
	})
}

// EachKind calls do with each declaration of each kind for which the object has a finalizer with that duty.
func (o *Owner) EachKind(ctx context.Context, duty Duty, do func(kind.Kind) error) error {
	for _, name := range o.Pass.Found.Object.GetFinalizers() {
		if resource, _, ok := strings.Cut(name, string(duty)); !ok || o.Finalizers.Own(name) == "" {
			continue
		} else if err := o.eachDeclaration(ctx, schema.ParseGroupResource(resource), name, do); err != nil {
			return err
		}
	}
	return nil
}

func (o *Owner) eachDeclaration(ctx context.Context, resource schema.GroupResource, finalizer string, do func(kind.Kind) error) error {
	cluster := o.Kind.Cluster
	// With their CRD gone, so are the objects. But another API version may still serve them.
	gone := func() bool { gone, _ := cluster.Client.Gone(ctx, resource); return gone }
	declared := false
	var errs []error
	for _, s := range cluster.Sources.All() {
		if info := s.Resource.Known(); info == nil || info.Resource != resource {
			declared = declared || info == nil && s.Resource.GVK.Group == resource.Group && gone()
			continue
		}
		declared = true
		if err := do(kind.Of(cluster, s)); !errors.Is(err, api.ErrNotServed) || !gone() {
			errs = append(errs, err)
		}
	}
	if !declared {
		return fmt.Errorf("cannot clean up the object's %s: that kind is not declared or not served; Watch it in Setup, or remove finalizer %s by hand", resource, finalizer)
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
