package children

import (
	"context"
	"slices"
	"sync"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/fieldset"
	"github.com/evenkeel-dev/evenkeel/internal/kind"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/source"
)

// Once a CRD drops an API version, the garbage collector cannot follow an owner reference
// that names it, and a managedFields entry that does makes every apply fail.

// Outdated is an object in which the controller has stored an API version that it no longer uses.
type Outdated struct {
	kind kind.Kind
	key  object.Key
	// reference is set if the owner reference is ours to change.
	reference bool
}

// Outdated looks among the pass's object and its children.
func (o *Owner) Outdated() (found []Outdated) {
	owner := o.Pass.Found
	if owner.Terminating() || o.Pass.Finalizing || owner.Object.GetUID() == "" {
		return nil
	}
	for _, s := range o.Kind.Cluster.Sources.All() {
		if !s.Store.MayOwnUsing(owner.Object.GetUID(), func(use cache.VersionUse) bool { return o.outdates(kind.Of(o.Kind.Cluster, s), use) }) {
			continue
		}
		for _, child := range s.Store.Owned(owner.Object.GetUID(), cache.Interest{}) {
			// Another program may reconcile the same owner in another version.
			theirs := !labelledBy(o.Pass, child) && child.LinkedBy(func(string) bool { return true })
			if candidate := (Outdated{kind.Of(o.Kind.Cluster, s), child.Key(), !theirs}); o.due(candidate, child) {
				found = append(found, candidate)
			}
		}
	}
	if candidate := (Outdated{kind: o.Kind, key: owner.Key()}); o.due(candidate, owner) {
		found = append(found, candidate)
	}
	return found
}

// outdates reports whether use may make a child of kind k outdated.
func (o *Owner) outdates(k kind.Kind, use cache.VersionUse) bool {
	if use.Reference {
		return use.APIVersion != o.Kind.Resource.GVK.GroupVersion().String()
	}
	return o.moves(k, use.Manager, use.APIVersion, use.Applied)
}

// FollowVersions moves the objects to the versions in use, unless an apply has done so meanwhile.
func (o *Owner) FollowVersions(ctx context.Context, outdated []Outdated) error {
	for _, candidate := range outdated {
		if now := candidate.kind.Source.Peek(candidate.key); now != nil && o.due(candidate, now) {
			if err := o.follow(ctx, candidate, now); err != nil {
				return err
			}
		}
	}
	return nil
}

// followed has the objects that FollowVersions has tried to write, by UID. One try is enough,
// and more could go on for ever if two controllers use different versions of the owner.
type followed struct{ sync.Map }

func (c Outdated) followed() *followed {
	return source.Local(c.kind.Source, func() *followed { return &followed{} })
}

func (o *Owner) due(c Outdated, e *cache.Entry) bool {
	due := c.reference && o.renewedReferences(e) != nil
	for claim := range e.Claims() {
		due = due || o.moves(c.kind, claim.Manager, claim.APIVersion, claim.Applied)
	}
	if !due {
		return false
	}
	_, tried := c.followed().Load(e.Object.GetUID())
	return !tried
}

// moves leaves what was applied to a built-in kind to the next apply, for which the server
// converts the paths. Those differ from version to version.
func (o *Owner) moves(k kind.Kind, manager, apiVersion string, applied bool) bool {
	if version, _ := schema.ParseGroupVersion(apiVersion); version == k.Resource.GVK.GroupVersion() {
		return false
	}
	ours := o.Pass.IsOurs(manager) && (!applied || !k.Resource.BuiltIn())
	return (ours || manager == witnessManager) && !inUse(k, apiVersion)
}

func (o *Owner) follow(ctx context.Context, c Outdated, e *cache.Entry) error {
	k := c.kind
	retired, err := k.RetiredVersions(ctx, e)
	if err != nil {
		return err
	}
	_, err = k.EditManagedFields(ctx, e.Object, func(current *cache.Entry, entries []metav1.ManagedFieldsEntry) (change kind.Metadata, err error) {
		if c.reference {
			change.OwnerReferences = o.renewedReferences(current)
		}
		change.ManagedFields, err = fieldset.Relabel(entries, k.Resource.GVK.GroupVersion().String(), func(e metav1.ManagedFieldsEntry) bool {
			return slices.Contains(retired, e.APIVersion) || o.moves(k, e.Manager, e.APIVersion, e.Operation == metav1.ManagedFieldsOperationApply)
		})
		return change, err
	})
	if isRefusal(err) { // A controller that only creates needs no permission to patch.
		logr.FromContextOrDiscard(ctx).Error(err, "Cannot move an object's owner reference and managedFields to the API version in use; do that before the old version is removed")
	} else if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	c.followed().Store(e.Object.GetUID(), true)
	return nil
}

// inUse reports whether the program also declares k's kind in another API version.
func inUse(k kind.Kind, apiVersion string) bool {
	other := schema.FromAPIVersionAndKind(apiVersion, k.Resource.GVK.Kind)
	return slices.ContainsFunc(k.Cluster.Sources.All(), func(s *source.Source) bool { return s.Resource.GVK == other })
}

// renewedReferences returns nil unless child's reference to the object has another API version.
func (o *Owner) renewedReferences(child *cache.Entry) []metav1.OwnerReference {
	refs, apiVersion := child.Object.GetOwnerReferences(), o.Kind.Resource.GVK.GroupVersion().String()
	i := slices.IndexFunc(refs, func(ref metav1.OwnerReference) bool {
		return ref.UID == o.Pass.Found.Object.GetUID() && ref.APIVersion != apiVersion
	})
	if i < 0 {
		return nil
	}
	refs = slices.Clone(refs)
	refs[i].APIVersion = apiVersion
	return refs
}
