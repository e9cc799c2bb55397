package apply

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/fieldset"
	"github.com/evenkeel-dev/evenkeel/internal/kind"
)

// carryOver is what a child's replacement keeps of it. Its JSON is stored in clusters.
type carryOver struct {
	// UID and ResourceVersion are the old child's.
	UID             types.UID `json:"uid"`
	ResourceVersion string    `json:"resourceVersion"`
	// Fields has other writers' additions, and the replica count.
	Fields map[string]any `json:"fields"`
	// Replicas is the path of that count, if there is one.
	Replicas []string `json:"replicas,omitempty"`
	// ManagedFields are those writers' entries, and that of Manager, which is ours.
	ManagedFields managedFields `json:"managedFields"`
	Manager       string        `json:"manager"`
	// Heir is the whole new child, if a controller will have that adopt the old one's dependents.
	Heir map[string]any `json:"heir,omitempty"`
}

// isAddition is false for what the control plane writes, such as a claim's volume or a Pod's
// node. That describes the old object, and it will write its like to the new one.
func isAddition(e metav1.ManagedFieldsEntry) bool {
	return e.Subresource == "scale" || e.Subresource == "" && !slices.Contains([]string{"kube-controller-manager", "kube-scheduler", "kubelet"}, e.Manager)
}

// boundToOld returns the fields that are about one object, whoever wrote them. After a restore, or in a
// distribution with its own name, managedFields do not show that they are the control plane's.
func (j *job) boundToOld(fields map[string]any) []fieldset.Path {
	paths := []fieldset.Path{fieldset.Fields("status"), fieldset.Fields("metadata", "finalizers")}
	switch j.kind.Source.GroupKind().String() {
	case "Pod":
		paths = append(paths, fieldset.Fields("spec", "nodeName"))
	case "PersistentVolumeClaim":
		paths = append(paths, fieldset.Fields("spec", "volumeName"))
		annotations, _ := fieldset.Fields("metadata", "annotations").In(fields).(map[string]any)
		for key := range annotations {
			if domain, _, _ := strings.Cut(key, "/"); slices.Contains([]string{"pv.kubernetes.io", "volume.kubernetes.io", "volume.beta.kubernetes.io"}, domain) {
				paths = append(paths, fieldset.Fields("metadata", "annotations", key))
			}
		}
	}
	return paths
}

func (j *job) carryOverFrom(ctx context.Context, live *cache.Entry, old map[string]any, entries managedFields) (*carryOver, error) {
	c := &carryOver{UID: live.Object.GetUID(), ResourceVersion: live.ResourceVersion(), Manager: j.manager}
	c.ManagedFields = slices.DeleteFunc(slices.Clone(entries), func(e metav1.ManagedFieldsEntry) bool { return !isAddition(e) })
	mine, _ := j.mine(live)
	all := j.allOthers(live, entries)
	if mine != nil {
		all = append(all, fieldset.Owner{Owned: mine})
	}
	c.Fields = j.allOthers(live, c.ManagedFields).Extract(old, all)
	c.Fields = fieldset.Desired{Body: c.Fields}.Omitting(j.boundToOld(c.Fields)...).Body
	for _, p := range fieldset.Fields("spec").Leaves(old) {
		count, isNumber := p.In(old).(int64)
		if !isNumber {
			continue
		}
		if is, err := j.isReplicas(ctx, p, old); err != nil {
			return nil, err
		} else if !is {
			continue
		}
		for _, step := range p {
			c.Replicas = append(c.Replicas, step.Field)
		}
		return c, unstructured.SetNestedField(c.Fields, count, c.Replicas...)
	}
	return c, nil
}

func (c *carryOver) wasOurs(e metav1.ManagedFieldsEntry) bool {
	return takeover{manager: c.Manager}.isOurs(e)
}

// storedIn returns c as the object that the job's fields are merged into.
func (j *job) storedIn(c *carryOver) fieldset.Stored {
	stored := fieldset.Stored{Values: c.Fields}
	stored.Others = j.allOthers(&cache.Entry{}, slices.DeleteFunc(slices.Clone(c.ManagedFields), c.wasOurs))
	if i := slices.IndexFunc(c.ManagedFields, c.wasOurs); i >= 0 {
		stored.Mine = fieldset.ParseOwned(c.ManagedFields[i].FieldsV1.GetRawString())
	}
	return stored
}

// handBack moves the carried fields, which became ours when we created the new child, to the managers that
// had them. Otherwise our next apply would remove them. A create cannot set managedFields itself.
func (j *job) handBack(ctx context.Context, child *cache.Entry, c *carryOver) (*cache.Entry, error) {
	return j.kind.EditManagedFields(ctx, child.Object, func(_ *cache.Entry, entries managedFields) (change kind.Metadata, _ error) {
		ours := c.wasOurs // The controller may have been renamed before or after it created the child.
		if !slices.ContainsFunc(entries, ours) {
			ours = takeover{manager: j.manager}.isOurs
		}
		i := slices.IndexFunc(entries, ours)
		if i < 0 {
			return change, nil
		}
		named := managedFields{{FieldsV1: &metav1.FieldsV1{}}}
		retained, _ := json.Marshal(fieldset.ParseOwned(entries[i].FieldsV1.GetRawString()).Retain(j.asked.Body)) // It came from JSON.
		named[0].FieldsV1.SetRawBytes(retained)
		created, err := fieldset.Of(entries, ours)
		if err != nil {
			return change, err
		}
		wanted, err := fieldset.Of(named, func(metav1.ManagedFieldsEntry) bool { return true })
		if err != nil {
			return change, err
		}
		carried := created.Difference(wanted)
		given, theirs, err := c.split(carried)
		if err != nil || given.Empty() {
			return change, err
		}
		if err := fieldset.Set(&entries[i], created.Difference(given)); err != nil {
			return change, err
		}
		for _, e := range theirs { // A manager may have written to the new child already.
			entries, err = fieldset.Merge(append(entries, e), e.Manager, e.Operation, e.APIVersion, func(other metav1.ManagedFieldsEntry) bool {
				return other.Manager == e.Manager && other.Operation == e.Operation && other.Subresource == e.Subresource && other.APIVersion == e.APIVersion
			})
			if err != nil {
				return change, err
			}
		}
		return kind.Metadata{ManagedFields: entries}, nil
	})
}

// split returns those of the fields that came from c, and an entry for each other manager that had some of them.
func (c *carryOver) split(fields *fieldpath.Set) (given *fieldpath.Set, theirs managedFields, _ error) {
	given = fieldpath.NewSet()
	var count fieldpath.Path
	for _, name := range c.Replicas {
		count = append(count, fieldpath.FieldNameElement(name))
	}
	if count != nil && fields.Has(count) {
		given.Insert(count)
	}
	for _, e := range c.ManagedFields {
		had, err := fieldset.Of(managedFields{e}, func(e metav1.ManagedFieldsEntry) bool { return !c.wasOurs(e) })
		if err != nil {
			return nil, nil, err
		} else if had = had.Intersection(fields); had.Empty() {
			continue
		}
		if err := fieldset.Set(&e, had); err != nil {
			return nil, nil, err
		}
		given, theirs = given.Union(had), append(theirs, e)
	}
	return given, theirs, nil
}
