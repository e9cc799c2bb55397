package fieldset

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/evenkeel-dev/evenkeel/internal/typed"
)

// Owned is the tree of fields in a managedFields entry. A node with no
// children is a leaf: a scalar, or a list or map that is owned as a whole.
type Owned struct {
	members map[string]*Owned
	items   []ownedItem
	// selection is the tree of members, in the form that package typed takes.
	selection typed.Selection
}

// ownedItem is an item of a list: of a keyed list, or else of a set.
type ownedItem struct {
	key   map[string]any
	value any
	*Owned
}

// ParseOwned parses the FieldsV1 format. It returns nil for what it cannot
// read, which then matches nothing, so the apply is sent.
func ParseOwned(fieldsV1 string) *Owned {
	var tree map[string]any
	if utiljson.Unmarshal([]byte(fieldsV1), &tree) != nil {
		return nil
	}
	return parseNode(tree)
}

func parseNode(tree map[string]any) *Owned {
	node := &Owned{selection: typed.Selection{}}
	for element, subtree := range tree {
		if element == "." {
			continue
		}
		below, _ := subtree.(map[string]any)
		child := parseNode(below)
		if child == nil {
			return nil
		}
		item := ownedItem{Owned: child}
		switch prefix, rest, _ := strings.Cut(element, ":"); {
		case prefix == "f":
			if node.members == nil {
				node.members = make(map[string]*Owned, len(tree))
			}
			node.members[rest], node.selection[rest] = child, child.selection
		case prefix == "k" && utiljson.Unmarshal([]byte(rest), &item.key) == nil,
			prefix == "v" && utiljson.Unmarshal([]byte(rest), &item.value) == nil:
			node.items = append(node.items, item)
		default:
			return nil
		}
	}
	return node
}

// WithOwner returns o with the owner reference whose UID is mark given uid instead.
// o may be nil, and is not modified.
func (o *Owned) WithOwner(mark, uid string) *Owned {
	if o == nil || o.members["metadata"] == nil || o.members["metadata"].members["ownerReferences"] == nil {
		return o
	}
	with := func(parent *Owned, name string, child *Owned) *Owned {
		changed := *parent
		changed.members = maps.Clone(parent.members)
		changed.members[name] = child
		return &changed
	}
	metadata := o.members["metadata"]
	references := &Owned{items: slices.Clone(metadata.members["ownerReferences"].items)}
	for i, item := range references.items {
		if item.key["uid"] == mark {
			references.items[i].key = map[string]any{"uid": uid}
		}
	}
	return with(o, "metadata", with(metadata, "ownerReferences", references))
}

// covers reports whether o is exactly the set of paths that applying v would own.
func (o *Owned) covers(v any) bool {
	switch {
	case len(o.members) > 0:
		fields, _ := v.(map[string]any)
		for name, member := range fields {
			if child := o.members[name]; child == nil || !child.covers(member) {
				return false
			}
		}
		return len(fields) == len(o.members)
	case len(o.items) > 0:
		list, _ := v.([]any)
		for i, child := range o.assign(list) {
			if child == nil || !child.covers(list[i]) {
				return false
			}
		}
		return len(list) == len(o.items)
	}
	return true
}

// project returns the part of v that o owns. Lists keep their order, which an
// apply would restore.
func (o *Owned) project(v any) any {
	switch {
	case len(o.members) > 0:
		fields, _ := v.(map[string]any)
		part := make(map[string]any, len(o.members))
		for name, child := range o.members {
			part[name] = child.project(fields[name])
		}
		return part
	case len(o.items) > 0:
		list, _ := v.([]any)
		part := make([]any, 0, len(o.items))
		for i, child := range o.assign(list) {
			if child != nil {
				part = append(part, child.project(list[i]))
			}
		}
		return part
	}
	return v
}

// assign returns the node of each item of list, or nil. An item may leave out
// a key field that has a default, such as a port's protocol, so complete keys
// get the first pick.
func (o *Owned) assign(list []any) []*Owned {
	nodes := make([]*Owned, len(list))
	free := slices.Clone(o.items)
	for _, lenient := range [...]bool{false, true} {
		for i, item := range list {
			if nodes[i] != nil {
				continue
			}
			if found := slices.IndexFunc(free, func(c ownedItem) bool { return c.matches(item, lenient) }); found >= 0 {
				nodes[i] = free[found].Owned
				free = slices.Delete(free, found, found+1)
			}
		}
	}
	return nodes
}

func (c ownedItem) matches(item any, lenient bool) bool {
	if c.key == nil {
		return reflect.DeepEqual(c.value, item)
	}
	fields, _ := item.(map[string]any)
	for name, want := range c.key {
		if got, present := fields[name]; (present || !lenient) && !reflect.DeepEqual(got, want) {
			return false
		}
	}
	return true
}
