package fieldset

import (
	"maps"
	"slices"
)

// Sparing returns d without the blank values that would take a field from another writer. It keeps
// those that are ours already, and those in a part of the object that d adds or replaces.
func (d Desired) Sparing(stored Stored) Desired {
	m := merger{Desired: d}
	d.Body = asMap(m.spare(make(Path, 0, 12), d.Body, stored.Values, stored.Ownership))
	return d
}

func (m *merger) spare(p Path, named, live any, owned Ownership) any {
	if live == nil || !hasBlank(named) {
		return named
	}
	switch named := named.(type) {
	case map[string]any:
		kept := maps.Clone(named)
		for name, value := range named {
			kept[name] = m.spare(p.Field(name), value, asMap(live)[name], owned.field(name))
			if emptied := len(asMap(value)) > 0 && len(asMap(kept[name])) == 0; emptied || isBlank(value) && owned.Mine.field(name) == nil {
				delete(kept, name)
			}
		}
		return kept
	case []any:
		keys, keyed := m.keysAt(p, owned)
		if !keyed {
			return named
		}
		kept, stored := slices.Clone(named), map[string]any{}
		for i, item := range asList(live) {
			stored[m.identify(p, asList(live), i, keys)] = item
		}
		for i := range named {
			item := stored[m.identify(p, named, i, keys)]
			kept[i] = m.spare(p.Item(named, i), named[i], item, owned.item(item))
		}
		return kept
	}
	return named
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
