package fieldset

import (
	"maps"
	"slices"
	"strings"
)

// Holding is a value that an apply would take from other writers by changing it.
type Holding struct {
	// Field spells list items by their keys.
	Field    string
	Managers []string
	// Within is what the apply has to leave out: the value or, if that lies in another writer's list
	// item, the item. By naming its key alone, we would keep the item's holder from removing it.
	Within Path
}

// Held returns what d would take, sorted by field. With untracked, the object has no
// managedFields, so every value is another writer's.
func (d Desired) Held(stored Stored, untracked bool) []Holding {
	h := holdings{merger: merger{Desired: d}, compare: comparison{Desired: d}, untracked: untracked}
	want := d.Values
	if want == nil {
		want = d.Body
	}
	h.members(make(Path, 0, 12), d.Body, want, stored.Values, stored.Ownership)
	slices.SortFunc(h.held, func(a, b Holding) int { return strings.Compare(a.Field, b.Field) })
	return h.held
}

type holdings struct {
	merger
	compare   comparison
	untracked bool
	// entered are the items that the walk is in.
	entered []enteredItem
	held    []Holding
}

type enteredItem struct {
	key string
	// onlyOurs is set if the server would remove the item as soon as we stop naming it.
	onlyOurs bool
}

func (h *holdings) members(p Path, named, want, live map[string]any, owned Ownership) {
	for name, value := range named {
		h.value(p.Field(name), value, want[name], live[name], owned.field(name))
	}
}

func (h *holdings) value(p Path, named, want, live any, owned Ownership) {
	if isBlank(named) || len(owned.Others) == 0 && (!h.untracked || live == nil) {
		return
	}
	switch named := named.(type) {
	case map[string]any:
		if schema := h.schemaAt(p); IsEmpty(live) || schema.Granular() || schema == nil && !owned.whole() {
			h.members(p, named, asMap(want), asMap(live), owned)
			return
		}
	case []any:
		if keys, keyed := h.keysAt(p, owned); keyed {
			h.items(p, named, asList(want), asList(live), keys, owned)
			return
		}
	}
	// A Go type hides a stored value that is zero.
	if (live != nil || !IsEmpty(named)) && !h.compare.equal(p, want, live) {
		h.hold(p, owned.Others)
	}
}

func (h *holdings) hold(p Path, by Owners) {
	var field strings.Builder
	within, items := p, h.entered
	for i, step := range p {
		if step.Item == nil {
			field.WriteString("." + step.Field)
		} else {
			field.WriteString(items[0].key)
			if within = p[:i+1]; items[0].onlyOurs {
				within = p
			}
			items = items[1:]
		}
	}
	h.held = append(h.held, Holding{field.String()[1:], by.Managers(), slices.Clone(within)})
}

func (h *holdings) items(p Path, named, want, live []any, keys []string, owned Ownership) {
	if len(keys) == 0 || len(want) != len(named) { // The items of a set have no value to change.
		return
	}
	stored := make(map[string]any, len(live))
	for i := range live {
		stored[h.identify(p, live, i, keys)] = live[i]
	}
	for i := range named {
		key := h.identify(p, named, i, keys)
		if item, present := stored[key]; present {
			at := owned.item(item)
			h.entered = append(h.entered, enteredItem{key, at.Mine != nil && !at.Others.ownItself()})
			h.value(p.Item(named, i), named[i], want[i], item, at)
			h.entered = h.entered[:len(h.entered)-1]
		}
	}
}

// Omitting returns d without the values at paths, and without the objects and lists that this leaves empty.
func (d Desired) Omitting(paths ...Path) Desired {
	if len(paths) > 0 {
		if d.Body = asMap(omit(d.Body, paths)); d.Values != nil {
			d.Values = asMap(omit(d.Values, paths))
		}
	}
	return d
}

// Annotated returns d with one more annotation.
func (d Desired) Annotated(key, value string) Desired {
	with := func(fields map[string]any, name string, member any) map[string]any {
		copied := make(map[string]any, len(fields)+1)
		maps.Copy(copied, fields)
		copied[name] = member
		return copied
	}
	annotate := func(fields map[string]any) map[string]any {
		metadata := asMap(fields["metadata"])
		return with(fields, "metadata", with(metadata, "annotations", with(asMap(metadata["annotations"]), key, value)))
	}
	if d.Body = annotate(d.Body); d.Values != nil {
		d.Values = annotate(d.Values)
	}
	return d
}

// omit copies only what it changes, and keeps each [typed.Blank] as it is.
func omit(value any, paths []Path) any {
	type place struct {
		field string
		index int
	}
	below := map[place][]Path{}
	for _, p := range paths {
		if len(p) == 0 {
			return removed{}
		}
		at := place{p[0].Field, p[0].Index}
		below[at] = append(below[at], p[1:])
	}
	if list := slices.Clone(asList(value)); list != nil {
		for at, rest := range below {
			if at.index < len(list) {
				list[at.index] = omit(list[at.index], rest)
			}
		}
		return slices.DeleteFunc(list, func(item any) bool { return item == removed{} })
	}
	fields := maps.Clone(asMap(value))
	for at, rest := range below {
		member := omit(fields[at.field], rest)
		if _, gone := member.(removed); gone || IsEmpty(member) {
			delete(fields, at.field)
		} else if fields != nil {
			fields[at.field] = member
		}
	}
	return fields
}
