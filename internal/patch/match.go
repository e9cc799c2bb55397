package patch

import (
	"reflect"
	"slices"
)

// matching pairs each item of an edited list with the stored item that it came from. Unknown fields
// are carried over along these pairs, so unlike align it leaves an item unpaired rather than guess.
type matching struct {
	from, to []any
	// origin has an index into from, or -1, for each item of to.
	origin []int
	taken  []bool
}

// match pairs items that have the same key, then equal ones, and then those that kept
// their position and their strings. stored is from's JSON, or nil.
func match(from, to, stored []any) matching {
	m := matching{from, to, slices.Repeat([]int{-1}, len(to)), make([]bool, len(from))}
	for key, g := range m.groups(identity) {
		if key != "" && len(g.from) == 1 && len(g.to) == 1 {
			m.pair(g.from[0], g.to[0])
		}
	}
	if m.hasUnpaired() {
		m.pairEqual(stored)
	}
	if m.hasUnpaired() {
		m.pairEdited()
	}
	return m
}

// hasUnpaired reports whether one item was removed and another added, which may really be one edited item.
func (m matching) hasUnpaired() bool {
	return slices.Contains(m.taken, false) && slices.Contains(m.origin, -1)
}

func (m matching) pair(from, to int) { m.origin[to], m.taken[from] = from, true }

// group has the indices of the items with one ID.
type group struct{ from, to []int }

func (m matching) groups(id func(item any) string) map[string]group {
	groups := make(map[string]group, len(m.from))
	for i, item := range m.from {
		key := id(item)
		groups[key] = group{from: append(groups[key].from, i)}
	}
	for i, item := range m.to {
		key := id(item)
		groups[key] = group{groups[key].from, append(groups[key].to, i)}
	}
	return groups
}

func (m matching) pairEqual(stored []any) {
	for _, g := range m.groups(canonicalJSON) {
		differs := func(i int) bool { return stored == nil || !reflect.DeepEqual(stored[i], stored[g.from[0]]) }
		moved := func(i int) bool { _, stays := slices.BinarySearch(g.to, i); return !stays }
		switch {
		case len(g.to) < len(g.from) && slices.ContainsFunc(g.from, differs): // It is unknown which one was removed.
		case !slices.ContainsFunc(g.from, moved):
			for _, i := range g.from {
				m.pair(i, i)
			}
		default:
			for n := range min(len(g.from), len(g.to)) {
				m.pair(g.from[n], g.to[n])
			}
		}
	}
}

// pairEdited assumes that an item's strings identify it, and that its numbers and booleans are settings.
func (m matching) pairEdited() {
	for id, g := range m.groups(func(item any) string { return identity(item) + canonicalJSON(stringsOf(item)) }) {
		if len(g.from) == 1 && slices.Equal(g.from, g.to) && id != canonicalJSON(nil) {
			m.pair(g.from[0], g.to[0])
			continue
		}
		// When ports 80 and 81 become 81 and 82, the two with 81 need not be one item.
		if slices.ContainsFunc(g.to, func(i int) bool { return m.origin[i] < 0 }) && slices.ContainsFunc(g.from, func(i int) bool { return !m.taken[i] }) {
			for _, i := range g.to {
				if origin := m.origin[i]; origin >= 0 && origin != i {
					m.origin[i], m.taken[origin] = -1, false
				}
			}
		}
	}
}

// identity returns the fields of an item that usually make up a list's key, or "".
func identity(item any) string {
	fields, _ := item.(map[string]any)
	_, condition := fields["status"] // Outside conditions, many items can have the same type.
	if fields["name"] == nil && fields["uid"] == nil && fields["id"] == nil && fields["key"] == nil && (!condition || fields["type"] == nil) {
		return ""
	}
	key := []any{fields["name"], fields["uid"], fields["id"], fields["key"], fields["namespace"], fields["kind"], fields["group"], nil}
	if condition {
		key[len(key)-1] = fields["type"]
	}
	return canonicalJSON(key)
}

// stringsOf returns v with all but its strings left out, or nil if it has none.
func stringsOf(v any) any {
	switch v := v.(type) {
	case string:
		if v != "" {
			return v
		}
	case map[string]any:
		kept := map[string]any{}
		for name, value := range v {
			if found := stringsOf(value); found != nil {
				kept[name] = found
			}
		}
		if len(kept) > 0 {
			return kept
		}
	case []any:
		var kept []any
		for _, item := range v {
			if found := stringsOf(item); found != nil {
				kept = append(kept, found)
			}
		}
		if len(kept) > 0 {
			return kept
		}
	}
	return nil
}
