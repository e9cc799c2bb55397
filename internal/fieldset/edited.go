package fieldset

import (
	"slices"
)

// To the server, an edit of a list item's key removes our item and adds one of the editor's.
// Only the version before the edit shows that the two are the same.

// lost returns, without their keys, the items of the list at p that were ours and are no longer stored.
func (m *merger) lost(p Path, named, live []any, keys []string) (items []map[string]any) {
	if m.earlier == nil || !m.Child || len(keys) == 0 || p[0].Field == "metadata" || !m.earlier.Mine.at(p).hasItems() {
		return nil
	}
	mine, before := m.earlier.Mine.at(p), named // They have most likely not changed.
	if m.earlier.Values != nil {
		before = asList(p.Locate(m.earlier.Values, m.earlier.Mine).In(m.earlier.Values))
	}
	stored := map[*Owned]bool{}
	for _, item := range live {
		stored[mine.item(item)] = true
	}
	for i, item := range mine.assign(before) {
		if item != nil && !stored[item.Owned] {
			values := asMap(plain(item.project(before[i])))
			for _, key := range keys {
				delete(values, key)
			}
			items = append(items, values)
		}
	}
	return items
}

// withoutEdited takes out of rest the item that has appeared since, and has all the given values, if there is just one.
func (m *merger) withoutEdited(p Path, rest []slot, live []any, values map[string]any) []slot {
	var copies []int
	for i, s := range rest {
		if at := p.Item(live, s.live); s.named < 0 && !m.earlier.Mine.Has(at) && len(m.earlier.Others.At(at)) == 0 && Contains(live[s.live], values) {
			copies = append(copies, i)
		}
	}
	if len(copies) != 1 {
		return rest
	}
	m.beyond(p)
	m.Edited = append(m.Edited, slices.Clone(p.Item(live, rest[copies[0]].live)))
	return slices.Delete(rest, copies[0], copies[0]+1)
}
