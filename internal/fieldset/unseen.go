package fieldset

import "slices"

// MergesPlainly reports whether managedFields alone show that [Desired.Merge] would find nothing
// beyond the server's own merge, whatever the values of stored are. It does not look at those, or
// for strays that were there before. special reports whether dropping the value at a path may take more.
func (d Desired) MergesPlainly(stored Stored, special func(Path) bool) bool {
	return d.WereEmpty == "" && d.EmptyLists() == "" && !hasNull(d.Body) &&
		(stored.Earlier == nil || stored.Mine.hasItemsOf(stored.Earlier.Mine)) &&
		dropsPlainly(make(Path, 0, 12), d.Body, stored.Ownership, special)
}

func hasNull(value any) bool {
	for _, member := range asMap(value) {
		if hasNull(member) {
			return true
		}
	}
	return unwrap(value) == nil || slices.ContainsFunc(asList(value), hasNull)
}

// hasItemsOf reports whether o owns each list item that earlier does, so that none has had its key edited.
func (o *Owned) hasItemsOf(earlier *Owned) bool {
	for name, member := range earlier.members() {
		if !o.field(name).hasItemsOf(member) {
			return false
		}
	}
	return !earlier.hasItems() || !slices.ContainsFunc(earlier.items, func(item *ownedItem) bool {
		now := o.item(item.identity)
		return now == nil || !now.hasItemsOf(item.Owned)
	})
}

// dropsPlainly reports whether all that is ours below p, and that named lacks, is ours alone and leaves something behind.
func dropsPlainly(p Path, named any, owned Ownership, special func(Path) bool) bool {
	if owned.Mine == nil || owned.Mine.isLeaf() {
		return true
	} else if IsEmpty(named) {
		return false
	}
	for name := range owned.Mine.members() {
		if value, kept := asMap(named)[name]; kept {
			if !dropsPlainly(p.Field(name), value, owned.field(name), special) {
				return false
			}
		} else if len(owned.Others.field(name)) > 0 || special(p.Field(name)) {
			return false
		}
	}
	list, kept := asList(named), map[*Owned]bool{}
	for i, item := range owned.Mine.assign(list) {
		if item != nil && !dropsPlainly(p.Item(list, i), list[i], Ownership{item.Owned, owned.Others.item(item.identity)}, special) {
			return false
		}
		kept[owned.Mine.item(list[i])] = true
	}
	// An item that leaves a key to its default may be another than it was matched with, and so counts as dropped too.
	return !slices.ContainsFunc(owned.Mine.items, func(item *ownedItem) bool {
		return !kept[item.Owned] && len(owned.Others.item(item.identity)) > 0
	})
}

// Unclaimed returns the first value that d names, that is not empty, and that we do not own, or nil.
// An apply would take it, whatever is stored.
func (d Desired) Unclaimed(owned Ownership) Path {
	for _, p := range d.Differences(Stored{Values: d.Values, Ownership: owned}) {
		if named := p.In(d.Body); !owned.Mine.Has(p) && asMap(named) == nil && !IsEmpty(named) {
			return p
		}
	}
	return nil
}

// Overlaps reports whether one of two paths leads through the other. Items never match.
func (p Path) Overlaps(other Path) bool {
	n := min(len(p), len(other))
	return slices.EqualFunc(p[:n], other[:n], func(a, b Step) bool { return a.Item == nil && b.Item == nil && a.Field == b.Field })
}
