// Package rollout moves children to a parent's newest revision, one at a time.
// All that it knows is stored in ControllerRevisions.
package rollout

import (
	"cmp"
	"context"
	"crypto/sha1"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/api"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/children"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/resource"
)

const (
	groupLabel    = "metacontroller.k8s.io/apiGroup"
	resourceLabel = "metacontroller.k8s.io/resource"
	// pathsAnnotation has the field paths that a revision was cut by. Without them, a
	// field that was not set looks like one that did not roll.
	pathsAnnotation = "metacontroller.evenkeel.dev/field-paths"
)

// Rule names the kind in which revisions are stored.
var Rule = api.Rule{APIVersion: api.GroupVersion.String(), Resource: "controllerrevisions"}

// History reads and writes the revisions of one controller's parents.
type History struct {
	Kind       *children.Kind
	Parents    resource.Info
	FieldPaths []string
	// Namespace holds the revisions of cluster-scoped parents.
	Namespace string
}

// Revision is one value of the fields that roll, and the children that are on it.
type Revision struct {
	// Parent is the parent with that value.
	Parent *unstructured.Unstructured
	// Wanted is the hook's answer for Parent. The caller sets it.
	Wanted []children.Child

	object *unstructured.Unstructured
	// stored are the children that object lists, and members those that it should.
	stored, members map[children.ID]bool
	// outdated is set if object lacks field paths that it will need.
	outdated bool
}

// Empty reports whether none of the fields that roll is set.
func (r *Revision) Empty() bool {
	patch, _ := r.object.Object["parentPatch"].(map[string]any)
	return len(patch) == 0
}

// Has reports whether a child was on the revision when the pass began.
func (r *Revision) Has(id children.ID) bool { return r.stored[id] }

// Load returns a parent's revisions. The first is the newest, and may not be stored yet.
func (h *History) Load(ctx context.Context, family *children.Family) ([]*Revision, error) {
	ours := labels.Set{groupLabel: h.Parents.GVK.Group, resourceLabel: h.Parents.Resource}
	if family.Selector != nil {
		requirements, _ := labels.SelectorFromValidatedSet(ours).Requirements()
		if _, err := family.Adopt(ctx, h.Kind, family.Selector.Add(requirements...)); err != nil {
			return nil, err
		}
	}
	owned, err := h.Kind.Owned(ctx)
	if err != nil {
		return nil, err
	}
	// A crash can leave a child in two revisions. It was on its way to the younger.
	slices.SortStableFunc(owned, func(a, b *unstructured.Unstructured) int {
		return b.GetCreationTimestamp().Compare(a.GetCreationTimestamp().Time)
	})
	patch := map[string]any{}
	unset := overlay(patch, family.Parent.Object, h.FieldPaths)
	revisions := []*Revision{{Parent: family.Parent}}
	for _, obj := range owned {
		if obj.GetLabels()[resourceLabel] != h.Parents.Resource {
			continue
		}
		stored, _ := obj.Object["parentPatch"].(map[string]any)
		paths := obj.GetAnnotations()[pathsAnnotation]
		r := revisions[0]
		if r.object != nil || !reflect.DeepEqual(stored, patch) {
			r = &Revision{Parent: h.rewind(family.Parent, stored, paths)}
			revisions = append(revisions, r)
		} else {
			r.outdated = paths != h.paths() && (paths != "" || len(unset) > 0)
		}
		r.object, r.stored = obj, membersOf(obj)
	}
	if revisions[0].object == nil {
		revisions[0].object = h.newObject(family, patch, ours)
	}
	return revisions, nil
}

func (h *History) paths() string { return strings.Join(h.FieldPaths, ",") }

// rewind returns the parent as an old revision has it. paths is empty in upstream's.
func (h *History) rewind(parent *unstructured.Unstructured, patch map[string]any, paths string) *unstructured.Unstructured {
	old := parent.DeepCopy()
	if paths == "" {
		overlay(old.Object, patch, h.FieldPaths)
		return old
	}
	for _, path := range overlay(old.Object, patch, strings.Split(paths, ",")) {
		unstructured.RemoveNestedField(old.Object, path...)
	}
	return old
}

// overlay copies the fields at paths, and returns those that from does not have.
func overlay(to, from map[string]any, paths []string) (unset [][]string) {
	for _, dotted := range paths {
		path := strings.Split(dotted, ".")
		if value, found, _ := unstructured.NestedFieldNoCopy(from, path...); found {
			_ = unstructured.SetNestedField(to, value, path...) // It fails where the parent has no object there now.
		} else {
			unset = append(unset, path)
		}
	}
	return unset
}

func (h *History) newObject(family *children.Family, patch map[string]any, ours labels.Set) *unstructured.Unstructured {
	const maxPrefix = 253 - 1 - 2*sha1.Size
	parent := family.Parent
	data, _ := json.Marshal(patch) // It came from JSON.
	prefix := h.Parents.Resource + "." + cmp.Or(h.Parents.GVK.Group, "core")
	selected, _, _ := unstructured.NestedStringMap(parent.Object, "spec", "template", "metadata", "labels")
	if family.GenerateSelector {
		selected = labels.Set{children.UIDLabel: string(parent.GetUID())}
	}
	obj := &unstructured.Unstructured{Object: map[string]any{"parentPatch": patch}}
	obj.SetName(fmt.Sprintf("%s-%x", prefix[:min(len(prefix), maxPrefix)], sha1.Sum(append([]byte(parent.GetUID()), data...))))
	obj.SetNamespace(cmp.Or(parent.GetNamespace(), h.Namespace))
	obj.SetLabels(labels.Merge(selected, ours))
	obj.SetAnnotations(labels.Set{pathsAnnotation: h.paths()})
	return obj
}

// Save stores what Step decided. The newest revision goes first, so that a crash
// leaves no child in none, from where it would jump ahead.
func (h *History) Save(ctx context.Context, revisions []*Revision) error {
	for i, r := range revisions {
		list := func(obj *unstructured.Unstructured) error {
			if obj.Object["children"] = listOf(r.members); r.outdated {
				obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), labels.Set{pathsAnnotation: h.paths()}))
			}
			return nil
		}
		var err error
		switch {
		case r.object.GetUID() == "":
			r.object.Object["children"] = listOf(r.members)
			_, err = h.Kind.Create(ctx, r.object)
		case i > 0 && len(r.members) == 0:
			err = h.Kind.Delete(ctx, r.object)
		case r.outdated || !maps.Equal(r.stored, r.members):
			_, err = h.Kind.Update(ctx, r.object, list)
		}
		if err != nil {
			return fmt.Errorf("cannot store ControllerRevision %s: %w", r.object.GetName(), err)
		}
	}
	return nil
}

func membersOf(revision *unstructured.Unstructured) map[children.ID]bool {
	members := map[children.ID]bool{}
	kinds, _ := revision.Object["children"].([]any)
	for _, item := range kinds {
		fields, _ := item.(map[string]any)
		group, _ := fields["apiGroup"].(string)
		kind, _ := fields["kind"].(string)
		names, _, _ := unstructured.NestedStringSlice(fields, "names")
		for _, name := range names {
			members[children.ID{Group: group, Kind: kind, Name: name}] = true
		}
	}
	return members
}

func listOf(members map[children.ID]bool) []any {
	kinds := []any{}
	var last map[string]any
	for _, id := range slices.SortedFunc(maps.Keys(members), func(a, b children.ID) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	}) {
		if last["apiGroup"] != id.Group || last["kind"] != id.Kind {
			last = map[string]any{"apiGroup": id.Group, "kind": id.Kind, "names": []any{}}
			kinds = append(kinds, last)
		}
		last["names"] = append(last["names"].([]any), id.Name)
	}
	return kinds
}
