package fieldset

import (
	"cmp"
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
	// keys are the sorted names of the fields that identify items. A set has none.
	keys []string
	// buckets has the items by the value of their first key.
	buckets map[any][]*ownedItem
	// selection is the tree of fields, in the form that package typed takes.
	selection typed.Selection
}

// ownedItem is an item of a list.
type ownedItem struct {
	// identity is an object with the key fields or, in a set, the item itself.
	identity any
	// element spells identity in the FieldsV1 format.
	element string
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
	for element, subtree := range tree {
		if element == "." {
			continue
		}
		child := parseNode(asMap(subtree))
		if child == nil {
			return nil
		}
		item := &ownedItem{element: element, Owned: child}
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
	node.index()
	return node
}

func (o *Owned) index() {
	if len(o.items) > 0 {
		o.buckets = make(map[any][]*ownedItem, len(o.items))
	}
	for _, item := range o.items {
		bucket := o.bucketOf(item.identity)
		o.buckets[bucket] = append(o.buckets[bucket], item)
	}
}

// bucketOf returns nil for an item that has to be compared with all.
func (o *Owned) bucketOf(item any) any {
	if len(o.keys) > 0 {
		item = asMap(item)[o.keys[0]]
	}
	switch item := unwrap(item).(type) {
	case string, int64:
		return item
	}
	return nil
}

// WithOwner returns a copy of o in which the owner reference with the UID mark has uid instead.
func (o *Owned) WithOwner(mark, uid string) *Owned {
	metadata := o.field("metadata")
	if metadata.field("ownerReferences") == nil {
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
			references.items[i] = &ownedItem{map[string]any{"uid": uid}, strings.Replace(item.element, mark, uid, 1), item.Owned}
		}
	}
	references.index()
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
	if found := o.find(value, false, nil); found != nil {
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
		} else if found := cmp.Or(o.find(step.Item, false, nil), o.find(step.Item, true, nil)); found != nil {
			o = found.Owned
		} else {
			return nil
		}
	}
	return o
}

// Has reports whether o owns the value at p, or a part of it.
func (o *Owned) Has(p Path) bool { return o.at(p) != nil }

// assign returns the owned item for each of list, or nil. An item may omit a key field that has a
// default, such as a port's protocol, so items with complete keys are matched first.
func (o *Owned) assign(list []any) []*ownedItem {
	items := make([]*ownedItem, len(list))
	taken := make(map[*ownedItem]bool, len(list))
	for _, lenient := range [...]bool{false, true} {
		for i, value := range list {
			if items[i] == nil {
				items[i] = o.find(value, lenient, taken)
				taken[items[i]] = true
			}
		}
	}
	return items
}

func (o *Owned) find(value any, lenient bool, taken map[*ownedItem]bool) *ownedItem {
	if o == nil {
		return nil
	}
	candidates := o.items
	if bucket := o.bucketOf(value); bucket != nil {
		candidates = o.buckets[bucket]
	}
	for _, candidate := range candidates {
		if !taken[candidate] && o.matches(candidate, value, lenient) {
			return candidate
		}
	}
	return nil
}

func (o *Owned) matches(candidate *ownedItem, value any, lenient bool) bool {
	if len(o.keys) == 0 {
		return reflect.DeepEqual(candidate.identity, value)
	}
	for _, name := range o.keys {
		want := asMap(candidate.identity)[name]
		// A Go type hides a key that is zero.
		if got, present := asMap(value)[name]; present && !reflect.DeepEqual(unwrap(got), want) || !present && !lenient && !IsEmpty(want) {
			return false
		}
	}
	return true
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
