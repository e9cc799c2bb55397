package applyoracle

import (
	"fmt"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// adoption has an earlier tool make the child. All fields of the forerunner count as ours.
type adoption struct {
	variant variant
	tool    string
	applies bool
}

func (a adoption) take(r *run) *failure {
	variant, write, verb := r.variant(a.variant), r.child.create, "creates"
	if _, err := r.blank.create(a.tool, variant); refused(err) {
		return nil
	}
	if a.applies && !repeatsAKey(r.kind, variant) {
		write, verb = r.child.apply, "applies"
	}
	r.live = must(write(a.tool, variant))
	r.tell("%s %s %s", a.tool, verb, compact(variant))
	if a.tool == forerunner {
		r.ledger.applied(variant, nil, r.live)
	} else {
		r.ledger.written(variant, nil, r.live)
	}
	r.disturbed = true
	r.counts["adoptions"]++
	return nil
}

// repeatsAKey reports whether obj has a list that server-side apply refuses.
func repeatsAKey(k *kind, obj object) bool {
	all, distinct := k.fields(obj), map[string]int{}
	for _, f := range all {
		distinct[f.parent()]++
	}
	for path, f := range all {
		if items, _ := f.value.([]any); !f.leaf && len(items) > distinct[path] {
			return true
		}
	}
	return false
}

// restore leaves the child's managedFields as a restore from a backup does.
type restore struct{ wiped bool }

func (s restore) take(r *run) *failure {
	if r.live == nil {
		return nil
	}
	entry := "{}"
	if s.wiped {
		r.tell("a restore wipes managedFields")
	} else {
		r.tell("a restore gives every field to its own manager")
		all := fieldpath.NewSet()
		for _, f := range r.kind.fields(r.live) {
			if len(f.path) > 1 || f.name() != "metadata" {
				all.Insert(f.path)
			}
		}
		for _, owner := range meta(r.live).GetOwnerReferences() {
			all.Insert(fieldpath.MakePathOrDie("metadata", "ownerReferences", fieldpath.KeyByFields("uid", string(owner.UID))))
		}
		owned, err := all.ToJSON()
		must(nil, err)
		entry = fmt.Sprintf(`{"manager":"restorer","operation":"Update","apiVersion":%q,"fieldsType":"FieldsV1","fieldsV1":%s}`, r.kind.gvk.GroupVersion(), owned)
	}
	before := r.live
	r.live = must(r.child.merge("restorer", `{"metadata":{"managedFields":[`+entry+`]}}`))
	r.ledger.written(before, before, r.live)
	r.ledger.restored()
	r.disturbed, r.undisturbedBy = true, nil
	r.counts["restores"]++
	return nil
}

// scaling has an autoscaler write to the scale subresource.
type scaling struct{ replicas int }

func (s scaling) take(r *run) *failure {
	if r.live == nil || r.kind.Replicas == "" {
		return nil
	}
	must(r.child.merge("autoscaler", fmt.Sprintf(`{"spec":{"replicas":%d}}`, s.replicas), "scale"))
	r.tell("an autoscaler scales to %d", s.replicas)
	before := r.live
	r.live, r.undisturbedBy = must(r.child.get()), nil
	r.ledger.written(r.live, before, r.live)
	r.counts["scalings"]++
	return nil
}
