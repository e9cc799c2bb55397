package fieldset

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// EachPlace visits the items of keyed lists in fields, and the values that have neither members nor such items.
// It names them as managedFields do, and says whether one of owned.Others has them. visit must copy a path to keep it.
func (d Desired) EachPlace(fields map[string]any, owned Ownership, visit func(place fieldpath.Path, others bool)) {
	w := placeWalk{merger{Desired: d}, visit}
	w.members(make(Path, 0, 12), make(fieldpath.Path, 0, 12), fields, owned, false)
}

type placeWalk struct {
	merger
	visit func(fieldpath.Path, bool)
}

// members has theirs set within an atomic map that someone else owns.
func (w *placeWalk) members(p Path, place fieldpath.Path, fields map[string]any, owned Ownership, theirs bool) {
	for name, member := range fields {
		w.value(p.Field(name), append(place, fieldpath.PathElement{FieldName: &name}), member, owned.field(name), theirs)
	}
}

func (w *placeWalk) value(p Path, place fieldpath.Path, v any, owned Ownership, theirs bool) {
	if fields := asMap(v); len(fields) > 0 {
		theirs = theirs || slices.ContainsFunc(owned.Others, func(o Owner) bool { return o.isLeaf() }) && !w.schemaAt(p).Granular()
		w.members(p, place, fields, owned, theirs)
		return
	}
	if list := asList(v); len(list) > 0 && !theirs && !owned.Mine.isLeaf() {
		if keys, keyed := w.keysAt(p, owned); keyed {
			w.items(p, place, list, keys, owned)
			return
		}
	}
	w.visit(place, theirs || len(owned.Others) > 0)
}

func (w *placeWalk) items(p Path, place fieldpath.Path, list []any, keys []string, owned Ownership) {
	for i, item := range list {
		identity := w.identity(p, list, i, keys)
		element, key := fieldpath.PathElement{Value: new(value.NewValueInterface(unwrap(item)))}, item
		if len(keys) > 0 {
			fields, named := value.FieldList{}, map[string]any{}
			for k, name := range keys {
				if v := unwrap(identity[k]); v != nil {
					fields, named[name] = append(fields, value.Field{Name: name, Value: value.NewValueInterface(v)}), v
				}
			}
			fields.Sort()
			element, key = fieldpath.PathElement{Key: &fields}, named
		}
		// Whoever has only added a field to an item does not keep that item from being removed.
		at := owned.item(key)
		w.visit(append(place, element), slices.ContainsFunc(at.Others, func(o Owner) bool { return o.itself }))
		w.members(p.Item(list, i), append(place, element), asMap(item), at, false)
	}
}
