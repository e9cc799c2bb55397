package fieldset

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/evenkeel-dev/evenkeel/internal/typed"
)

// Owned is the tree of fields in a managedFields entry. A node with no children is a
// leaf: a scalar, or an atomic list or map.
type Owned struct {
	fields map[string]*Owned
	items  []ownedItem
	// selection is the tree of fields, in the form that package typed takes.
	selection typed.Selection
}

// ownedItem is an item of a list: key is set for listType=map, and value for listType=set.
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
			if node.fields == nil {
				node.fields = make(map[string]*Owned, len(tree))
			}
			node.fields[rest], node.selection[rest] = child, child.selection
		case prefix == "k" && utiljson.Unmarshal([]byte(rest), &item.key) == nil,
			prefix == "v" && utiljson.Unmarshal([]byte(rest), &item.value) == nil:
			node.items = append(node.items, item)
		default:
			return nil
		}
	}
	return node
}

// WithOwner returns a copy of o in which the owner reference with the UID mark has uid
// instead. o may be nil.
func (o *Owned) WithOwner(mark, uid string) *Owned {
	if o == nil || o.fields["metadata"] == nil || o.fields["metadata"].fields["ownerReferences"] == nil {
		return o
	}
	with := func(parent *Owned, name string, child *Owned) *Owned {
		changed := *parent
		changed.fields = maps.Clone(parent.fields)
		changed.fields[name] = child
		return &changed
	}
	metadata := o.fields["metadata"]
	references := &Owned{items: slices.Clone(metadata.fields["ownerReferences"].items)}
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
	case len(o.fields) > 0:
		fields, _ := v.(map[string]any)
		for name, value := range fields {
			if child := o.fields[name]; child == nil || !child.covers(value) {
				return false
			}
		}
		return len(fields) == len(o.fields)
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
	case len(o.fields) > 0:
		fields, _ := v.(map[string]any)
		part := make(map[string]any, len(o.fields))
		for name, child := range o.fields {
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

// assign returns the node of each item of list, or nil. An item may omit a key field that has a
// default, such as a port's protocol, so items with complete keys are matched first.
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
