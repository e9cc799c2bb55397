package fieldset

import (
	"maps"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// Place is a member of an object, or an item of a keyed list.
type Place struct {
	Path Path
	// Name is the same in every version of the object, since it has items by their keys as managedFields do.
	Name fieldpath.Path
	// Others is set if someone else owns the value. For a member, a part of it is enough.
	// It is not for an item, which goes whatever others have added to it.
	Others bool
	Below  []Place
}

// IsItem reports whether p is an item of a list.
func (p Place) IsItem() bool { return p.Name[len(p.Name)-1].FieldName == nil }

// Places returns the members of fields, sorted by name.
func (d Desired) Places(fields map[string]any, owned Ownership) []Place {
	return (&merger{Desired: d}).memberPlaces(Place{}, fields, owned, false)
}

// memberPlaces has theirs set within an atomic value that someone else owns.
func (m *merger) memberPlaces(parent Place, fields map[string]any, owned Ownership, theirs bool) (places []Place) {
	if len(fields) > 0 && slices.ContainsFunc(owned.Others, func(o Owner) bool { return o.isLeaf() }) {
		theirs = theirs || !m.schemaAt(parent.Path).Granular()
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		at := owned.field(name)
		p := Place{Path: slices.Clip(parent.Path).Field(name), Name: append(slices.Clip(parent.Name), fieldpath.PathElement{FieldName: &name}), Others: theirs || len(at.Others) > 0}
		if list := asList(fields[name]); len(list) == 0 {
			p.Below = m.memberPlaces(p, asMap(fields[name]), at, theirs)
		} else if !theirs && !at.Mine.isLeaf() {
			p.Below = m.itemPlaces(p, list, at)
		}
		places = append(places, p)
	}
	return places
}

func (m *merger) itemPlaces(parent Place, list []any, owned Ownership) (places []Place) {
	path := slices.Clip(parent.Path)
	keys, keyed := m.keysAt(path, owned)
	for i := 0; keyed && i < len(list); i++ {
		element, key := itemName(keys, m.identity(path, list, i, keys))
		at := owned.item(key)
		p := Place{Path: path.Item(list, i), Name: append(slices.Clip(parent.Name), element), Others: at.Others.ownItself()}
		p.Below = m.memberPlaces(p, asMap(list[i]), at, false)
		places = append(places, p)
	}
	return places
}

// itemName returns an item's identity as a path element, and as a value that [Owned] can look up.
func itemName(keys []string, identity []any) (fieldpath.PathElement, any) {
	if len(keys) == 0 {
		item := unwrap(identity[0])
		return fieldpath.PathElement{Value: new(value.NewValueInterface(item))}, item
	}
	fields, item := value.FieldList{}, map[string]any{}
	for i, name := range keys {
		if v := unwrap(identity[i]); v != nil {
			fields, item[name] = append(fields, value.Field{Name: name, Value: value.NewValueInterface(v)}), v
		}
	}
	fields.Sort()
	return fieldpath.PathElement{Key: &fields}, item
}
