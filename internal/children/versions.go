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
	"github.com/evenkeel-dev/evenkeel/internal/source"
)

// FollowVersions moves what the controller has stored in the object and its children to the API versions
// that it now uses. Once a CRD drops a version, the garbage collector cannot follow an owner
// reference that names it, and a managedFields entry that does makes every apply fail.
func (o *Owner) FollowVersions(ctx context.Context) error {
	owner := o.Pass.Found
	if owner.Terminating() || o.Pass.Finalizing || owner.Object.GetUID() == "" {
		return nil
	}
	for _, s := range o.Kind.Cluster.Sources.All() {
		for _, child := range s.Store.Owned(owner.Object.GetUID(), cache.Interest{}) {
			// Another program may reconcile the same owner in another version.
			theirs := !labelledBy(o.Pass, child) && child.LinkedBy(func(string) bool { return true })
			if err := o.follow(ctx, kind.Of(o.Kind.Cluster, s), child, !theirs); err != nil {
				return err
			}
		}
	}
	if now := o.Kind.Source.Peek(owner.Key()); now.Is(owner.Object) {
		return o.follow(ctx, o.Kind, now, false)
	}
	return nil
}

// followed has the objects that FollowVersions has tried to write, by UID. One try is enough,
// and more could go on for ever if two controllers use different versions of the owner.
type followed struct{ sync.Map }

func (o *Owner) follow(ctx context.Context, k kind.Kind, e *cache.Entry, reference bool) error {
	apiVersion := e.Object.GetObjectKind().GroupVersionKind().GroupVersion().String()
	// An apply moves its own entry, and the server converts the paths. Those of built-in kinds differ by version.
	moves := func(manager, from string, applied bool) bool {
		return from != apiVersion && (o.Pass.IsOurs(manager) && !(applied && k.Resource.BuiltIn()) || manager == witnessManager) && !inUse(k, from)
	}
	due := reference && o.renewedReferences(e) != nil
	for claim := range e.Claims() {
		due = due || moves(claim.Manager, claim.APIVersion, claim.Applied)
	}
	if !due {
		return nil
	}
	tried := source.Local(k.Source, func() *followed { return &followed{} })
	if _, ok := tried.Load(e.Object.GetUID()); ok {
		return nil
	}
	retired, err := k.RetiredVersions(ctx, e)
	if err != nil {
		return err
	}
	_, err = k.EditManagedFields(ctx, e.Object, func(current *cache.Entry, entries []metav1.ManagedFieldsEntry) (change kind.Metadata, err error) {
		if reference {
			change.OwnerReferences = o.renewedReferences(current)
		}
		change.ManagedFields, err = fieldset.Relabel(entries, apiVersion, func(e metav1.ManagedFieldsEntry) bool {
			return slices.Contains(retired, e.APIVersion) || moves(e.Manager, e.APIVersion, e.Operation == metav1.ManagedFieldsOperationApply)
		})
		return change, err
	})
	if isRefusal(err) { // A controller that only creates needs no permission to patch.
		logr.FromContextOrDiscard(ctx).Error(err, "Cannot move an object's owner reference and managedFields to the API version in use; do that before the old version is removed")
	} else if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	tried.Store(e.Object.GetUID(), true)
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
