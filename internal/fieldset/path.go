package fieldset

import (
	"fmt"
	"slices"
	"strings"

	"github.com/evenkeel-dev/evenkeel/internal/openapi"
	"github.com/evenkeel-dev/evenkeel/internal/typed"
)

// Path leads from the top of an object to one of its values. A walk reuses its
// Path's memory, so whoever keeps one clones it.
type Path []Step

// Step is a member of an object or, if Item is set, an item of a list.
type Step struct {
	Field string
	// Item is the item itself, by whose key managedFields know it.
	Item  any
	Index int
}

// Fields returns the Path through the named members.
func Fields(names ...string) (p Path) {
	for _, name := range names {
		p = p.Field(name)
	}
	return p
}

// Field extends p by a member.
func (p Path) Field(name string) Path { return append(p, Step{Field: name}) }

// Item extends p by an item of list.
func (p Path) Item(list []any, index int) Path {
	if list[index] == nil {
		return append(p, Step{Item: typed.Blank{}, Index: index})
	}
	return append(p, Step{Item: list[index], Index: index})
}

// Is reports whether p is the Path through the named members.
func (p Path) Is(names ...string) bool {
	return slices.EqualFunc(p, names, func(s Step, name string) bool { return s.Item == nil && s.Field == name })
}

// String spells p as the API server does in its errors.
func (p Path) String() string {
	var text strings.Builder
	for _, step := range p {
		if step.Item != nil {
			fmt.Fprintf(&text, "[%d]", step.Index)
		} else {
			text.WriteString("." + step.Field)
		}
	}
	return strings.TrimPrefix(text.String(), ".")
}

// In returns the value at p in an object, or nil. It finds items by their index.
func (p Path) In(value any) any {
	for _, step := range p {
		if step.Item == nil {
			value = asMap(value)[step.Field]
		} else if list := asList(value); step.Index < len(list) {
			value = list[step.Index]
		} else {
			return nil
		}
	}
	return value
}

// Locate returns p with the indexes that its items have in another version of the object.
func (p Path) Locate(value any, mine *Owned) Path {
	located := slices.Clone(p)
	for i, step := range p {
		if step.Item != nil {
			list, node, wanted := asList(located[:i].In(value)), mine.at(p[:i]), mine.at(p[:i+1])
			located[i].Index = max(0, slices.IndexFunc(list, func(item any) bool { return node.item(item) == wanted }))
		}
	}
	return located
}

// SchemaIn returns the schema at p in that of an object, or nil.
func (p Path) SchemaIn(s *openapi.Schema) *openapi.Schema {
	for _, step := range p {
		if step.Item != nil {
			s = s.Item()
		} else {
			s = s.Property(step.Field)
		}
	}
	return s
}

// Tail returns the last two members of p, as in "ports.protocol".
func (p Path) Tail() (parent, field string) {
	for _, step := range p {
		if step.Item == nil {
			parent, field = field, step.Field
		}
	}
	return parent, field
}
