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
// leaf: a scalar, an atomic list or map, or an object that was named empty. A nil Owned owns nothing.
type Owned struct {
	fields map[string]*Owned
	items  []*ownedItem
	// itself is set if the node is owned, and not only what is below it.
	itself bool
	// listBelow is set if this node or one below it has items.
	listBelow bool
	// keys are the sorted names of the fields that identify items. A set has none.
	keys []string
	// index is nil if there are no items.
	index *itemIndex
	// selection is the tree of fields, in the form that package typed takes.
	selection typed.Selection
}

// ownedItem is an item of a list.
type ownedItem struct {
	// identity is an object with the key fields or, in a set, the item itself.
	identity any
	// element spells identity in the FieldsV1 format.
	element string
	// position is its index in its node's items.
	position int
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
	node := &Owned{selection: typed.Selection{}, itself: len(tree) == 0 || tree["."] != nil}
	var child *Owned
	var previous any
	for _, element := range slices.Sorted(maps.Keys(tree)) { // So a lenient search always finds the same item.
		if element == "." {
			continue
		}
		// The items of a long list mostly own the same fields, and share those. An item's own node tells it apart.
		if child != nil && !child.listBelow && reflect.DeepEqual(tree[element], previous) {
			child = new(*child)
		} else if child, previous = parseNode(asMap(tree[element])), tree[element]; child == nil {
			return nil
		}
		node.listBelow = node.listBelow || child.listBelow
		item := &ownedItem{element: element, position: len(node.items), Owned: child}
		switch prefix, rest, _ := strings.Cut(element, ":"); {
		case prefix == "f":
			if node.fields == nil {
				node.fields = make(map[string]*Owned, len(tree))
			}
			node.fields[rest], node.selection[rest] = child, child.selection
		case (prefix == "k" || prefix == "v") && utiljson.Unmarshal([]byte(rest), &item.identity) == nil:
			if node.items = append(node.items, item); prefix == "k" && len(asMap(item.identity)) > len(node.keys) {
				node.keys = slices.Sorted(maps.Keys(asMap(item.identity)))
			}
		default:
			return nil
		}
	}
	if len(node.items) > 0 {
		node.index, node.listBelow = newItemIndex(node.items, node.keys), true
	}
	return node
}

// WithOwner returns a copy of o in which the owner reference with the UID mark has uid instead.
func (o *Owned) WithOwner(mark, uid string) *Owned {
	metadata := o.field("metadata")
	if !metadata.field("ownerReferences").hasItems() {
		return o
	}
	with := func(parent *Owned, name string, child *Owned) *Owned {
		changed := *parent
		changed.fields = maps.Clone(parent.fields)
		changed.fields[name] = child
		return &changed
	}
	references := *metadata.fields["ownerReferences"]
	references.items = slices.Clone(references.items)
	for i, item := range references.items {
		if asMap(item.identity)["uid"] == mark {
			references.items[i] = &ownedItem{map[string]any{"uid": uid}, strings.Replace(item.element, mark, uid, 1), i, item.Owned}
		}
	}
	references.index = newItemIndex(references.items, references.keys)
	return with(o, "metadata", with(metadata, "ownerReferences", &references))
}

func (o *Owned) field(name string) *Owned {
	if o == nil {
		return nil
	}
	return o.fields[name]
}

// item returns the node of a list's item that has all of its key fields.
func (o *Owned) item(value any) *Owned {
	if found := o.find(value, false); found != nil {
		return found.Owned
	}
	return nil
}

func (o *Owned) isLeaf() bool   { return o != nil && len(o.fields)+len(o.items) == 0 }
func (o *Owned) hasItems() bool { return o != nil && len(o.items) > 0 }

// at returns the node at p, or nil.
func (o *Owned) at(p Path) *Owned {
	for _, step := range p {
		if step.Item == nil {
			o = o.field(step.Field)
		} else if found := o.find(step.Item, false); found != nil {
			o = found.Owned
		} else if found = o.find(step.Item, true); found != nil {
			o = found.Owned
		} else {
			return nil
		}
	}
	return o
}

// Has reports whether o owns the value at p, or a part of it.
func (o *Owned) Has(p Path) bool { return o.at(p) != nil }

// assign returns the owned item for each of list, or nil.
func (o *Owned) assign(list []any) []*ownedItem { return o.indexOrNil().assign(list) }

func (o *Owned) find(value any, lenient bool) *ownedItem { return o.indexOrNil().find(value, lenient) }

func (o *Owned) indexOrNil() *itemIndex {
	if o == nil {
		return nil
	}
	return o.index
}

// lists adds to found the value in v of each list in which o owns items.
func (o *Owned) lists(v any, found map[*Owned][]any) {
	if !o.listBelow {
		return
	}
	for name, child := range o.fields {
		child.lists(asMap(v)[name], found)
	}
	if o.hasItems() {
		found[o] = asList(v)
		for i, item := range o.assign(asList(v)) {
			if item != nil {
				item.lists(asList(v)[i], found)
			}
		}
	}
}

// project returns the part of v that o owns. Lists keep their order, which an
// apply would restore.
func (o *Owned) project(v any) any {
	switch {
	case o == nil:
		return nil
	case len(o.fields) > 0:
		part := make(map[string]any, len(o.fields))
		for name, child := range o.fields {
			part[name] = child.project(asMap(v)[name])
		}
		return part
	case len(o.items) > 0:
		part := make([]any, 0, len(o.items))
		for i, item := range o.assign(asList(v)) {
			if item != nil {
				part = append(part, item.project(asList(v)[i]))
			}
		}
		return part
	}
	return v
}

// Retain returns the part of o that named still names, in the FieldsV1 format.
func (o *Owned) Retain(named any) map[string]any {
	tree := map[string]any{}
	if o == nil {
		return tree
	}
	for name, child := range o.fields {
		value, ok := asMap(named)[name]
		// An object is owned itself only while it is named empty, and a keyed list never.
		if below := child.Retain(value); ok && (len(below) > 0 || len(asMap(value)) == 0 && !child.hasItems() || child.isLeaf() && !hasOnlyEmptyLists(value)) {
			tree["f:"+name] = below
		}
	}
	for i, item := range o.assign(asList(named)) {
		if item == nil {
			continue
		}
		below := item.Retain(asList(named)[i])
		if tree[item.element] = below; len(below) > 0 {
			below["."] = map[string]any{}
		}
	}
	return tree
}
