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
		if m.earlierLists == nil {
			m.earlierLists = map[*Owned][]any{}
			m.earlier.Mine.lists(m.earlier.Values, m.earlierLists)
		}
		before = m.earlierLists[mine]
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

// withoutEdited takes out of rest, for each of lost, the item that has appeared since and has all its values, if there is just one.
func (m *merger) withoutEdited(p Path, rest []slot, live []any, lost []map[string]any) []slot {
	if len(lost) == 0 {
		return rest
	}
	var appeared []any
	var indexes []int
	for _, s := range rest {
		if at := p.Item(live, s.live); s.named < 0 && !m.earlier.Mine.Has(at) && len(m.earlier.Others.At(at)) == 0 {
			appeared, indexes = append(appeared, live[s.live]), append(indexes, s.live)
		}
	}
	byContent, edited := newContentIndex(appeared), make([]bool, len(live))
	for _, values := range lost {
		if i, ok := byContent.search(values).only(func(i int) bool { return edited[indexes[i]] }); ok {
			edited[indexes[i]] = true
			m.beyond(p)
			m.Edited = append(m.Edited, slices.Clone(p.Item(live, indexes[i])))
		}
	}
	return slices.DeleteFunc(rest, func(s slot) bool { return edited[s.live] })
}
