package apply

import (
	"cmp"
	"context"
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
// that list. The list has a short digest of each path. It cannot name list items, which stay with that manager.
const (
	pathDigest = 8
	// maxListed keeps the annotation at an eighth of the limit on all of them.
	maxListed = 4096
)

func digestOf(p fieldset.Path) string { return object.Digest(p.String())[:pathDigest] }

// listing returns the job's fields with the given list.
func (j *job) listing(list string) fieldset.Desired {
	return j.desired.Annotated(object.ShareLabel(j.manager), list)
}

// ownFields returns the list of the job's fields that no one has but shares.
func (j *job) ownFields(others fieldset.Owners) string {
	others = slices.DeleteFunc(slices.Clone(others), func(o fieldset.Owner) bool {
		return o.Has(fieldset.Fields("metadata", "labels", object.ShareLabel(o.Manager)))
	})
	var digests []string
	for _, p := range (fieldset.Path{}).Leaves(j.desired.Body) {
		if !slices.ContainsFunc(p, func(s fieldset.Step) bool { return s.Field == object.ShareLabel(j.manager) }) && len(others.At(p)) == 0 {
			digests = append(digests, digestOf(p))
		}
	}
	slices.Sort(digests)
	return strings.Join(digests[:min(len(digests), maxListed)], "")
}

// labelValue tells a restored object from a copy under another name, which has no share.
func labelValue(target object.Key) string { return object.Digest(object.Name(target))[:pathDigest] }

// reclaim takes the job's share back from the manager that has restored live, which is
// not partial. It returns errOutdated if it has changed the object.
func (j *job) reclaim(ctx context.Context, live *cache.Entry) error {
	label := object.ShareLabel(j.manager)
	if mine, _ := live.Applied(j.manager); live.Object.GetLabels()[label] != labelValue(j.key) || strings.Contains(mine, label) {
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
	list, listed := live.Object.GetAnnotations()[label], map[string]bool{}
	for ; len(list) >= pathDigest; list = list[pathDigest:] {
		listed[list[:pathDigest]] = true
	}
	ours := fieldpath.NewSet(fieldpath.MakePathOrDie("metadata", "labels", label), fieldpath.MakePathOrDie("metadata", "annotations", label))
	for _, p := range (fieldset.Path{}).Leaves(values) {
		if listed[digestOf(p)] {
			ours.Insert(fieldsPath(p))
		}
	}
	now, err := j.inherit(ctx, live, func(entries managedFields) (managedFields, error) { return j.moveToUs(entries, ours, label) })
	if err == nil && now.ResourceVersion() != live.ResourceVersion() {
		return errOutdated
	}
	return err
}

// moveToUs takes the given fields from the managers that have our label, or returns nil if there are none.
func (j *job) moveToUs(entries managedFields, fields *fieldpath.Set, label string) (managedFields, error) {
	taken := fieldpath.NewSet()
	for i := range entries {
		owned, err := fieldset.Of(entries[i:i+1], func(e metav1.ManagedFieldsEntry) bool { return e.Subresource == "" })
		if err != nil {
			return nil, err
		} else if !owned.Has(fieldpath.MakePathOrDie("metadata", "labels", label)) {
			continue
		}
		theirs := owned.Leaves().Intersection(fields)
		if err := fieldset.Set(&entries[i], owned.Difference(theirs)); err != nil {
			return nil, err
		}
		taken = taken.Union(theirs)
	}
	if taken.Empty() {
		return nil, nil
	}
	ours := metav1.ManagedFieldsEntry{Manager: j.manager, Operation: metav1.ManagedFieldsOperationApply, APIVersion: j.apiVersion(), FieldsType: "FieldsV1"}
	if err := fieldset.Set(&ours, taken); err != nil {
		return nil, err
	}
	return fieldset.Merge(append(entries, ours), j.manager, ours.Operation, ours.APIVersion, takeover{manager: j.manager}.isOurs)
}

// fieldsPath converts a path that has no list items.
func fieldsPath(p fieldset.Path) (path fieldpath.Path) {
	for _, step := range p {
		path = append(path, fieldpath.FieldNameElement(step.Field))
	}
	return path
}
