package fieldset

import (
	"maps"
	"slices"
)

// Merged is the object that should result from an apply.
type Merged struct {
	// Object shares what the apply leaves alone with the stored object.
	Object map[string]any
	// Beyond, if not nil, is a field that the server's own merge would get wrong.
	Beyond Path
	// Release is set if a later apply would undo that, unless we first give up what we no longer name.
	Release bool
	// Holds are members that we no longer name, but must own until we own their alias.
	Holds []Path
	// Extras are the values in Object that the apply does not name, each as large as can be.
	Extras []Path
	// Remains are the objects that we stopped naming, and that stay for members which only a manager
	// owns that had them in common with us. After a restore, those may be mere defaults.
	Remains []Path
	// Edited are the stored items that Object lacks because they are ours under another key.
	Edited []Path
	// Repeated, if not nil, is a key that two items of the apply have.
	Repeated *Repeated
}

// Repeated is a key that is not unique in its list.
type Repeated struct {
	List Path
	Key  string
}

// Merge returns what applying d should make of stored. keeps, unless it is nil, reports whether
// a number keeps its value when we stop naming it.
func (d Desired) Merge(stored Stored, keeps func(Path) bool) Merged {
	m := merger{Desired: d, keeps: keeps, earlier: stored.Earlier}
	m.Object = m.members(make(Path, 0, 12), d.Body, stored.Values, stored.Ownership)
	return m.Merged
}

type merger struct {
	Desired
	Merged
	keeps   func(Path) bool
	earlier *Stored
	// earlierLists, once needed, has the earlier value of each list in which we owned items.
	earlierLists map[*Owned][]any
}

func (o Ownership) field(name string) Ownership {
	return Ownership{o.Mine.field(name), o.Others.field(name)}
}

func (o Ownership) item(value any) Ownership {
	return Ownership{o.Mine.item(value), o.Others.item(value)}
}

// whole reports whether a value has owners, and none of them owns just a part of it.
func (o Ownership) whole() bool {
	return (o.Mine.isLeaf() || o.Mine == nil && len(o.Others) > 0) && !o.Others.granular()
}

func (m *merger) beyond(p Path) { m.Beyond = slices.Clone(p) }

func (m *merger) release(p Path) { m.Beyond, m.Release = slices.Clone(p), true }

func (m *merger) value(p Path, named, live any, owned Ownership) any {
	switch named := unwrap(named).(type) {
	case map[string]any:
		if schema := m.schemaAt(p); schema.Granular() || schema == nil && asMap(live) != nil && !owned.whole() || len(owned.Mine.members()) > 0 {
			merged := m.members(p, named, asMap(live), owned)
			if len(merged) == 0 && len(owned.Mine.members()) > 0 && p[0].Field != "metadata" && (len(p) > 1 || !m.BuiltIn) {
				m.release(p) // The server makes null of an object whose last member goes.
			}
			if owned.Mine != nil && !m.BuiltIn && m.unownable(p, named) {
				m.release(p) // It removes one in which we cease to own anything.
			}
			return merged
		}
	case []any:
		if keys, keyed := m.keysAt(p, owned); keyed {
			merged := m.items(p, named, asList(live), keys, owned)
			if len(merged) == 0 && owned.Mine.hasItems() && !m.BuiltIn && p[0].Field != "metadata" {
				m.release(p) // And likewise of a list.
			}
			return merged
		}
	case nil:
		if !IsEmpty(live) && (m.Child || len(owned.Others) == 0) && (asMap(live) != nil || asList(live) != nil) {
			m.beyond(p) // The server merges null into an object or list as if it were empty.
		}
	}
	return plain(named)
}

func (o *Owned) members() map[string]*Owned {
	if o == nil {
		return nil
	}
	return o.fields
}

func (m *merger) members(p Path, named, live map[string]any, owned Ownership) map[string]any {
	merged := make(map[string]any, len(live))
	maps.Copy(merged, live)
	for name, value := range named {
		merged[name] = m.value(p.Field(name), value, live[name], owned.field(name))
	}
	for name := range owned.Mine.members() {
		if _, ok := named[name]; !ok {
			m.dropMember(p, merged, name, owned)
		}
	}
	for name, value := range merged {
		if _, ok := named[name]; ok {
			continue
		}
		rest, had := m.withoutStrays(p.Field(name), value, owned.Others.field(name))
		if had {
			m.beyond(p.Field(name))
		}
		if merged[name] = rest; had && rest == nil {
			delete(merged, name)
		} else {
			m.extra(p.Field(name), rest)
		}
	}
	return merged
}

// extra leaves out what is never in an apply's way, or must never be removed.
func (m *merger) extra(p Path, value any) {
	switch {
	case p.Is("metadata"), p.Is("metadata", "labels"), p.Is("metadata", "annotations"):
		for name, member := range asMap(value) {
			m.extra(p.Field(name), member)
		}
	case !isHeader(p[0].Field), len(p) == 3 && (p[:2].Is("metadata", "labels") || p[:2].Is("metadata", "annotations")):
		m.Extras = append(m.Extras, slices.Clone(p))
	}
}
