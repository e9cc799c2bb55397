package fieldset

import (
	"maps"
	"slices"
	"strconv"
)

// Sparing returns d without the blank values that would empty a field of another writer.
func (d Desired) Sparing(stored Stored) Desired {
	return blankFilter{drops: func(_, live any, owned Ownership) bool {
		return !IsEmpty(live) && (owned.Mine == nil || len(owned.Others) > 0)
	}}.apply(d, stored)
}

// Lenient returns d without the blank lists that the stored object does without. Adding
// one is a change to the server, which a CRD's rules can forbid.
func (d Desired) Lenient(stored Stored) Desired {
	return blankFilter{drops: func(named, live any, _ Ownership) bool { return live == nil && asList(named) != nil }, inAtomic: true}.apply(d, stored)
}

// blankFilter removes blank members from the objects that are stored already.
type blankFilter struct {
	merger
	drops    func(named, live any, owned Ownership) bool
	inAtomic bool
}

func (f blankFilter) apply(d Desired, stored Stored) Desired {
	f.Desired = d
	d.Body = asMap(f.value(make(Path, 0, 12), d.Body, stored.Values, stored.Ownership))
	return d
}

func (f *blankFilter) value(p Path, named, live any, owned Ownership) any {
	if live == nil || !hasBlank(named) {
		return named
	} else if list, ok := named.([]any); ok {
		return f.items(p, list, asList(live), owned)
	} else if len(asMap(named)) == 0 || !f.inAtomic && !isBlank(named) && f.schemaAt(p) != nil && !f.schemaAt(p).Granular() {
		return named
	}
	kept := maps.Clone(asMap(named))
	for name, value := range asMap(named) {
		kept[name] = f.value(p.Field(name), value, asMap(live)[name], owned.field(name))
		if emptied := len(asMap(value)) > 0 && len(asMap(kept[name])) == 0; isBlank(kept[name]) && f.drops(value, asMap(live)[name], owned.field(name)) || emptied && !f.inAtomic {
			delete(kept, name)
		}
	}
	return kept
}

func (f *blankFilter) items(p Path, named, live []any, owned Ownership) []any {
	keys, keyed := f.keysAt(p, owned)
	if !keyed && !f.inAtomic {
		return named
	}
	identify := func(list []any, i int) string {
		if !keyed {
			return strconv.Itoa(i)
		}
		return f.identify(p, list, i, keys)
	}
	kept, stored := slices.Clone(named), map[string]any{}
	for i, item := range live {
		stored[identify(live, i)] = item
	}
	for i := range named {
		item := stored[identify(named, i)]
		kept[i] = f.value(p.Item(named, i), named[i], item, owned.item(item))
	}
	return kept
}

func hasBlank(value any) bool {
	if fields, ok := value.(map[string]any); ok {
		for _, member := range fields {
			if hasBlank(member) {
				return true
			}
		}
	}
	return isBlank(value) || slices.ContainsFunc(asList(value), hasBlank)
}
