package fieldset

import (
	"encoding/json"
	"slices"
)

// keysAt is [openapi.Schema.Keys] for the list at p. managedFields show the same for a list with owned items.
func (m *merger) keysAt(p Path, owned Ownership) (keys []string, keyed bool) {
	if owned.Mine.hasItems() {
		return owned.Mine.keys, true
	}
	for _, other := range owned.Others {
		if other.hasItems() {
			return other.keys, true
		}
	}
	return m.schemaAt(p).Keys()
}

// identify returns an item's identity as text.
func (m *merger) identify(p Path, list []any, index int, keys []string) string {
	text, _ := json.Marshal(m.identity(p, list, index, keys)) // It came from JSON.
	return string(text)
}

// identity returns the key of an item of the list at p, with the defaults of its key fields.
func (m *merger) identity(p Path, list []any, index int, keys []string) (identity []any) {
	if len(keys) == 0 {
		identity = append(identity, list[index])
	}
	for _, name := range keys {
		value, present := asMap(list[index])[name]
		if at := p.Item(list, index).Field(name); !present {
			if value, present = m.schemaAt(at).Default(); !present && m.BuiltIn {
				value, _ = builtInDefault(at)
			}
		}
		identity = append(identity, value)
	}
	return identity
}

// slot is an item of a merged list, by its indexes in the apply and in the stored list. Either may be -1.
type slot struct{ named, live int }

func (m *merger) items(p Path, named, live []any, keys []string, owned Ownership) []any {
	position := make(map[string]int, len(named))
	for i := range named {
		key := m.identify(p, named, i, keys)
		if _, repeated := position[key]; repeated {
			m.Repeated = &Repeated{slices.Clone(p), key}
		}
		position[key] = i
	}
	stored, copies := slices.Repeat([]int{-1}, len(named)), make([]int, len(named))
	var rest []slot
	live = slices.Clone(live)
	for j := range live {
		if i, ours := position[m.identify(p, live, j, keys)]; ours {
			if stored[i], copies[i] = j, copies[i]+1; copies[i] > 1 {
				stored[i] = -1 // The server replaces the items of a repeated key.
			}
			rest = append(rest, slot{i, j})
		} else if item, stays := m.dropItem(p.Item(live, j), live[j], owned.item(live[j])); stays {
			live[j], rest = item, append(rest, slot{-1, j})
		}
	}
	rest = m.withoutEdited(p, rest, live, m.lost(p, named, live, keys))

	slots := interleave(rest, stored)
	merged := make([]any, len(slots))
	for at, s := range slots {
		switch {
		case s.named < 0:
			merged[at] = live[s.live]
			m.extra(p.Item(merged, at), merged[at])
		case s.live < 0:
			merged[at] = named[s.named]
			merged[at] = m.value(p.Item(merged, at), named[s.named], nil, Ownership{})
		default:
			merged[at] = live[s.live]
			merged[at] = m.value(p.Item(merged, at), named[s.named], live[s.live], owned.item(live[s.live]))
		}
	}
	return merged
}

// interleave puts our items in the apply's order. As on the server, the others keep their places
// among those of ours that have not moved, and new items come after them.
func interleave(rest []slot, stored []int) (slots []slot) {
	next := 0
	upTo := func(end int) {
		for ; next < end; next++ {
			slots = append(slots, slot{next, stored[next]})
		}
	}
	for _, s := range rest {
		if s.named < 0 {
			slots = append(slots, s)
		} else {
			upTo(s.named + 1)
		}
	}
	upTo(len(stored))
	return slots
}
