package apply

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/fieldset"
	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// A restore can give all fields of an object to one manager, and then nothing shows which were a share's. So
// a share lists those that are its own in an annotation with the name of its label, and takes them back by
// that list. The list has a short digest of each path.
const (
	pathDigest = 8
	// maxListed keeps the annotation at an eighth of the limit on all of them.
	maxListed = 4096
)

// digestOf is stored in clusters, so it does not rely on how package fieldpath prints a path.
func digestOf(p fieldpath.Path) string {
	var text []byte
	for _, element := range p {
		var item any
		switch {
		case element.FieldName != nil:
			text = append(append(text, '.'), *element.FieldName...)
			continue
		case element.Key != nil:
			key := map[string]any{}
			for _, field := range *element.Key {
				key[field.Name] = field.Value.Unstructured()
			}
			item = key
		case element.Value != nil:
			item = (*element.Value).Unstructured()
		}
		spelled, _ := json.Marshal([]any{item}) // It came from JSON.
		text = append(text, spelled...)
	}
	return object.Digest(strings.TrimPrefix(string(text), "."))[:pathDigest]
}

// listing returns the job's fields with the given list.
func (j *job) listing(list string) fieldset.Desired {
	return j.desired.Annotated(object.ShareLabel(j.manager), list)
}

// ownFields returns the list of the job's fields that no one has but shares. With
// untracked, the object has no managedFields, so all that it has is someone else's.
func (j *job) ownFields(stored fieldset.Stored, untracked bool) string {
	stored.Others = slices.DeleteFunc(slices.Clone(stored.Others), func(o fieldset.Owner) bool {
		return o.Has(fieldset.Fields("metadata", "labels", object.ShareLabel(o.Manager)))
	})
	label := object.ShareLabel(j.manager)
	omitted := map[string]bool{digestOf(labelPath(label)): true, digestOf(annotationPath(label)): true}
	if untracked {
		j.desired.EachPlace(stored.Values, fieldset.Ownership{}, func(p fieldpath.Path, _ bool) { omitted[digestOf(p)] = true })
	}
	var digests []string
	j.desired.EachPlace(j.desired.Body, stored.Ownership, func(p fieldpath.Path, others bool) {
		if digest := digestOf(p); !others && !omitted[digest] {
			digests = append(digests, digest)
		}
	})
	slices.Sort(digests)
	return strings.Join(digests[:min(len(digests), maxListed)], "")
}

// checkedAt sums up the job's request and a resourceVersion. The list is left out, since a cache may lack it.
func (j *job) checkedAt(resourceVersion string) fieldset.Fingerprint {
	if j.Relation.Shared {
		return j.listing("").At(resourceVersion)
	}
	return j.desired.At(resourceVersion)
}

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
	_, values, entries, err := j.fetchWhole(ctx, live)
	if err != nil {
		return err
	} else if len(entries) == 0 && !j.beganTracking { // Then an apply gives all fields to a manager of the server's.
		j.beganTracking = true
		_, err := j.send(ctx, map[string]any{}, live)
		return cmp.Or(err, errOutdated)
	}
	now, err := j.inherit(ctx, live, restored{values, live.Object.GetAnnotations(), managers[i], j.apiVersion()}.reclaim)
	if err == nil && now.ResourceVersion() != live.ResourceVersion() {
		return errOutdated
	}
	return err
}

// restored is an object in which the share of a manager has come to belong to someone else.
type restored struct {
	values              map[string]any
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
		tree := fieldset.ParseOwned(entries[i].FieldsV1.GetRawString())
		ours := r.listed(owned, tree, r.annotations[label])
		ours.Insert(labelPath(label))
		ours.Insert(annotationPath(label))
		if err := fieldset.Set(&entries[i], owned.Difference(ours.Difference(r.listed(owned, tree, otherLists...)))); err != nil {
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

// listed returns the part of owned that the lists name. tree is owned in another form.
// An atomic map is one leaf, and counts if all of its members do.
func (r restored) listed(owned *fieldpath.Set, tree *fieldset.Owned, lists ...string) *fieldpath.Set {
	digests, named, unnamed := map[string]bool{}, fieldpath.NewSet(), fieldpath.NewSet()
	for _, list := range lists {
		for ; len(list) >= pathDigest; list = list[pathDigest:] {
			digests[list[:pathDigest]] = true
		}
	}
	fieldset.Desired{}.EachPlace(r.values, fieldset.Ownership{Mine: tree}, func(p fieldpath.Path, _ bool) {
		if digests[digestOf(p)] {
			named.Insert(p)
		} else {
			unnamed.Insert(p)
		}
	})
	found := owned.Intersection(named)
	owned.Leaves().Iterate(func(leaf fieldpath.Path) {
		ours, theirs := named, unnamed
		for _, element := range leaf {
			ours, theirs = ours.WithPrefix(element), theirs.WithPrefix(element)
		}
		if !ours.Empty() && theirs.Empty() {
			found.Insert(leaf)
		}
	})
	return found
}
