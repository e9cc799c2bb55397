package fieldset

import (
	"maps"
	"slices"
)

// dropMember takes out of fields, which is the object at p, our part of a member that we no longer name.
func (m *merger) dropMember(p Path, fields map[string]any, name string, owned Ownership) {
	if rest, stays := m.drop(p.Field(name), fields[name], owned.field(name)); stays && rest != nil {
		fields[name] = rest
	} else if !stays {
		delete(fields, name)
	}
}

// drop returns what others have in a value that we no longer name.
func (m *merger) drop(p Path, live any, owned Ownership) (rest any, stays bool) {
	switch {
	case asList(live) != nil && !owned.whole():
		return m.dropItems(p, asList(live), owned)
	case len(owned.Mine.members()) > 0 || asMap(live) != nil && (!owned.whole() || m.holdsCount(p, live)):
		return m.dropMembers(p, asMap(live), owned)
	}
	// A Go type hides a count of zero.
	if _, number := live.(int64); (number || live == nil) && m.keeps != nil && m.keeps(p) {
		if m.Release = true; len(owned.Others) == 0 {
			m.beyond(p)
		}
		return live, true
	}
	return live, !m.takes(p, owned.Others)
}

// takes reports whether a value of ours goes, although the given managers share it.
func (m *merger) takes(p Path, sharers Owners) bool {
	if len(sharers) == 0 {
		return true
	}
	guarded := len(p) > 1 && (p[:2].Is("metadata", "finalizers") || p[:2].Is("metadata", "ownerReferences"))
	if !m.Child || guarded && slices.ContainsFunc(sharers, func(o Owner) bool { return !o.Copied }) {
		return false
	}
	m.beyond(p)
	return true
}

// dropItem returns what stays of an item that we do not name.
func (m *merger) dropItem(p Path, live any, owned Ownership) (rest any, stays bool) {
	if owned.Mine == nil {
		return live, true
	}
	if m.takes(p, slices.DeleteFunc(slices.Clone(owned.Others), func(o Owner) bool { return !o.itself })) {
		return nil, false
	}
	if fields := maps.Clone(asMap(live)); fields != nil && p[0].Field != "metadata" {
		for name := range owned.Mine.members() {
			m.dropMember(p, fields, name, owned)
		}
		return fields, true
	}
	return live, true
}

func (m *merger) dropItems(p Path, live []any, owned Ownership) (rest any, stays bool) {
	var kept []any
	for i, item := range live {
		at := owned.item(item)
		if rest, ok := m.dropItem(p.Item(live, i), item, at); ok {
			kept, stays = append(kept, rest), stays || len(at.Others) > 0 || p[0].Field == "metadata"
		}
	}
	if !stays && len(owned.Others) > 0 {
		if !m.Child && !m.BuiltIn && owned.Mine.hasItems() {
			m.release(p) // The server makes null of a list whose last item goes.
		}
		return []any{}, !m.takes(p, owned.Others)
	}
	return kept, stays
}

// dropMembers lets defaults go with the last member that anyone owns, as the server does.
func (m *merger) dropMembers(p Path, live map[string]any, owned Ownership) (rest any, stays bool) {
	kept := map[string]any{}
	maps.Copy(kept, live)
	for name := range owned.Mine.members() {
		m.dropMember(p, kept, name, owned)
	}
	onlySharers := m.Child && p[0].Field != "metadata"
	sharers := map[string]bool{}
	for _, o := range owned.Others {
		sharers[o.Manager] = onlySharers && (sharers[o.Manager] || o.Copied || overlap(o.Owned, owned.Mine))
	}
	for name := range kept {
		theirs := owned.Others.field(name)
		stays = stays || len(theirs) > 0 || owned.Mine.field(name) != nil
		if len(theirs) == 0 && m.holdsCount(p.Field(name), kept[name]) {
			stays, onlySharers = true, false
			m.release(p)
		}
		for _, owner := range theirs {
			onlySharers = onlySharers && sharers[owner.Manager]
		}
	}
	switch {
	case p.Is("metadata"):
		return kept, true
	case !stays:
		return kept, !m.takes(p, owned.Others)
	case onlySharers && len(owned.Others) > 0:
		m.beyond(p)
		m.Remains = append(m.Remains, slices.Clone(p))
	}
	if owned.Mine.itself && !m.BuiltIn && !owned.Others.ownItself() {
		m.release(p) // The server removes a map's value whole, whatever others have in it.
	}
	return kept, true
}

// holdsCount reports whether a value has a number in it that keeps its value.
func (m *merger) holdsCount(p Path, value any) bool {
	for name, member := range asMap(value) {
		if m.holdsCount(p.Field(name), member) {
			return true
		}
	}
	_, number := value.(int64)
	return number && m.keeps != nil && m.keeps(p)
}

// overlap reports whether a and b own something in common.
func overlap(a, b *Owned) bool {
	if a == nil || b == nil {
		return false
	}
	for name, child := range b.fields {
		if overlap(a.field(name), child) {
			return true
		}
	}
	return a.isLeaf() && b.isLeaf() || slices.ContainsFunc(b.items, func(item *ownedItem) bool { return a.item(item.identity) != nil })
}

// Parts returns the members or items of the value at p that have owners of their own. An item's
// only parts are its keyed lists: without any other member it would be a different item.
func (owners Owners) Parts(p Path, fields map[string]any) (parts []Path) {
	value, theirs := p.In(fields), owners.At(p)
	if !theirs.granular() {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(asMap(value))) {
		if member := theirs.field(name); p[len(p)-1].Item == nil || slices.ContainsFunc(member, func(o Owner) bool { return o.hasItems() }) {
			parts = append(parts, slices.Clone(p.Field(name)))
		}
	}
	for i := range asList(value) {
		parts = append(parts, slices.Clone(p.Item(asList(value), i)))
	}
	return parts
}

// Leaves returns the values in the object at p that are not objects with members themselves.
func (p Path) Leaves(fields map[string]any) (leaves []Path) {
	members := asMap(p.In(fields))
	if len(members) == 0 {
		return []Path{slices.Clone(p)}
	}
	for name := range members {
		leaves = append(leaves, p.Field(name).Leaves(fields)...)
	}
	return leaves
}
