package fieldset

import "slices"

// Stored is the object that an apply meets.
type Stored struct {
	// Values is its JSON, or its [View].
	Values map[string]any
	Ownership
	// Earlier, if set, is the object before someone else changed a field of ours. It may have no Values.
	Earlier *Stored
}

// Ownership is an object's managedFields, as one applier sees them.
type Ownership struct {
	Mine   *Owned
	Others Owners
}

// Owner is another manager's part of an object.
type Owner struct {
	Manager string
	// Copied is set for one that wrote a copy of our object, as a restore does.
	Copied bool
	*Owned
}

// Owners are the managers that own a value, or a part of it.
type Owners []Owner

// At returns the owners of the value at p.
func (owners Owners) At(p Path) Owners {
	return owners.narrow(func(o *Owned) *Owned { return o.at(p) })
}

func (owners Owners) field(name string) Owners {
	return owners.narrow(func(o *Owned) *Owned { return o.field(name) })
}

func (owners Owners) item(value any) Owners {
	return owners.narrow(func(o *Owned) *Owned { return o.item(value) })
}

func (owners Owners) narrow(step func(*Owned) *Owned) (below Owners) {
	for _, owner := range owners {
		if owner.Owned = step(owner.Owned); owner.Owned != nil {
			below = append(below, owner)
		}
	}
	return below
}

// granular reports whether one of them owns only a part of the value.
func (owners Owners) granular() bool {
	return slices.ContainsFunc(owners, func(o Owner) bool { return !o.isLeaf() })
}

// ownItself reports whether one of them owns the value, and not only what is below it.
func (owners Owners) ownItself() bool {
	return slices.ContainsFunc(owners, func(o Owner) bool { return o.itself })
}

// Managers returns their names.
func (owners Owners) Managers() (names []string) {
	for _, owner := range owners {
		names = append(names, owner.Manager)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
