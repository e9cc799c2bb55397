package apply

import (
	"cmp"
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/fieldset"
	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// labelValue tells a restored object from a copy under another name or kind, which has no share.
func (a Applier) labelValue(target object.Key) string {
	return object.Digest(a.kind.Source.GroupKind().String() + "/" + object.Name(target))[:pathDigest]
}

// reclaim takes the job's share back from the manager that has restored live, which is
// not partial. It returns errOutdated if it has changed the object.
func (j *job) reclaim(ctx context.Context, live *cache.Entry) error {
	managers := shareManagers(j.pass)
	i := slices.IndexFunc(managers, func(manager string) bool {
		label := object.ShareLabel(manager)
		return live.Object.GetLabels()[label] == j.labelValue(j.key) && !slices.ContainsFunc(append([]string{j.manager}, managers...), func(ours string) bool {
			fields, _ := live.Applied(ours) // A later name may have taken the share over.
			return strings.Contains(fields, label)
		})
	})
	if i < 0 {
		return nil
	}
	current, values, entries, err := j.fetchWhole(ctx, live)
	if err != nil {
		return err
	} else if len(entries) == 0 && !j.beganTracking { // Then an apply gives all fields to a manager of the server's.
		j.beganTracking = true
		_, err := j.send(ctx, map[string]any{}, live)
		return cmp.Or(err, errOutdated)
	}
	r := restored{annotations: current.Object.GetAnnotations(), manager: managers[i], apiVersion: j.apiVersion()}
	r.places = fieldset.Desired{}.Places(values, fieldset.Ownership{Others: j.allOthers(current, entries)})
	unlisted := parseShareLists(r.annotations[object.ShareLabel(r.manager)]).unlistedMembers(r.places, false)
	if r.defaults, err = j.defaultsAmong(ctx, values, unlisted); err != nil {
		return err
	}
	now, err := j.inherit(ctx, live, r.reclaim)
	if err == nil && now.ResourceVersion() != live.ResourceVersion() {
		return errOutdated
	}
	return err
}

// defaultsAmong returns none if admission allows no dry run of the object.
func (j *job) defaultsAmong(ctx context.Context, values map[string]any, places []fieldset.Place) (shareList, error) {
	if len(places) == 0 {
		return nil, nil
	} else if _, err := j.try(ctx, values); refused(err) || apierrors.IsBadRequest(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	groups := make([][]fieldset.Path, len(places))
	for i, p := range places {
		groups[i] = []fieldset.Path{p.Path}
	}
	isDefault, err := j.areDefaults(ctx, values, groups)
	if err != nil {
		return nil, err
	}
	defaults := shareList{}
	for i, p := range places {
		defaults[digestOf(p.Name)] = isDefault[i]
	}
	return defaults, nil
}

// restored is an object in which the share of a manager has come to belong to someone else.
type restored struct {
	places []fieldset.Place
	// defaults is what the server has added to the objects and items that the share made.
	defaults            shareList
	annotations         map[string]string
	manager, apiVersion string
}

func labelPath(label string) fieldpath.Path {
	return fieldpath.MakePathOrDie("metadata", "labels", label)
}

func annotationPath(name string) fieldpath.Path {
	return fieldpath.MakePathOrDie("metadata", "annotations", name)
}

// reclaim gives the manager its fields again, or returns nil if no one has its label.
func (r restored) reclaim(entries managedFields) (managedFields, error) {
	label, taken := object.ShareLabel(r.manager), fieldpath.NewSet()
	for i := range entries {
		owned, err := fieldset.Of(entries[i:i+1], func(e metav1.ManagedFieldsEntry) bool { return e.Subresource == "" })
		if err != nil {
			return nil, err
		} else if !owned.Has(labelPath(label)) {
			continue
		}
		var otherLists []string // What a share that is not reclaimed yet has too stays with the restorer.
		for other, list := range r.annotations {
			if other != label && strings.HasPrefix(other, object.SharePrefix) && owned.Has(labelPath(other)) {
				otherLists = append(otherLists, list)
			}
		}
		ours, unowned := r.divide(owned, parseShareLists(r.annotations[label]))
		common, _ := r.divide(owned, parseShareLists(otherLists...))
		ours.Insert(labelPath(label))
		ours.Insert(annotationPath(label))
		if err := fieldset.Set(&entries[i], owned.Difference(ours.Union(unowned).Difference(common))); err != nil {
			return nil, err
		}
		taken = taken.Union(ours)
	}
	if taken.Empty() {
		return nil, nil
	}
	entry := metav1.ManagedFieldsEntry{Manager: r.manager, Operation: metav1.ManagedFieldsOperationApply, APIVersion: r.apiVersion, FieldsType: "FieldsV1"}
	if err := fieldset.Set(&entry, taken); err != nil {
		return nil, err
	}
	return fieldset.Merge(append(entries, entry), r.manager, entry.Operation, r.apiVersion, takeover{manager: r.manager}.isOurs)
}

// divide returns the part of owned that a share with that list has applied, and the part that would have no owner
// but for the restore: the keyed lists around its items, and the defaults.
func (r restored) divide(owned *fieldpath.Set, list shareList) (applied, unowned *fieldpath.Set) {
	applied, unowned = fieldpath.NewSet(), fieldpath.NewSet()
	leaves := owned.Leaves()
	var visit func(places []fieldset.Place, inDefault bool)
	visit = func(places []fieldset.Place, inDefault bool) {
		for _, p := range places {
			isDefault := inDefault || r.defaults.has(p)
			switch listed := list.has(p); {
			case !owned.Has(p.Name):
			case leaves.Has(p.Name) && listed: // An atomic map is one leaf, and counts if all of its members do.
				if r.accountsFor(list, p.Below) {
					applied.Insert(p.Name)
				}
			case listed && !slices.ContainsFunc(p.Below, fieldset.Place.IsItem): // An apply owns no keyed list itself.
				applied.Insert(p.Name)
			case listed || isDefault:
				unowned.Insert(p.Name)
			}
			visit(p.Below, isDefault)
		}
	}
	visit(r.places, false)
	return applied, unowned
}

func (r restored) accountsFor(list shareList, places []fieldset.Place) bool {
	return !slices.ContainsFunc(places, func(p fieldset.Place) bool {
		return !r.defaults.has(p) && (!list.has(p) || !r.accountsFor(list, p.Below))
	})
}
