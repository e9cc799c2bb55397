package structural

import (
	"slices"
	"strconv"
)

// Coerce removes from content the fields that the schema does not know and the
// nulls that it does not allow, and then fills in defaults. It returns the
// paths of the unknown fields.
func (s *Schema) Coerce(content map[string]any) (unknown []string) {
	unknown = s.root.prune(content, false)
	for i, path := range unknown {
		unknown[i] = path[1:]
	}
	slices.Sort(unknown)
	s.Default(content)
	return unknown
}

// Default fills in defaults, and removes nothing.
func (s *Schema) Default(content map[string]any) { s.root.fill(content) }

// prune builds paths on the way back up, so a clean object allocates none.
func (n *node) prune(value any, open bool) (unknown []string) {
	open = open || n.open
	switch value := value.(type) {
	case map[string]any:
		for name, v := range value {
			child := n.child(name)
			switch {
			case n.resource && (name == "apiVersion" || name == "kind" || name == "metadata"):
			case child == nil && open:
			case child == nil:
				delete(value, name)
				unknown = append(unknown, "."+name)
			case v == nil && !child.nullable && child.fallback == nil:
				delete(value, name)
			default:
				for _, path := range child.prune(v, false) {
					unknown = append(unknown, "."+name+path)
				}
			}
		}
	case []any:
		if n.items == nil {
			return nil
		}
		for i, item := range value {
			for _, path := range n.items.prune(item, open) {
				unknown = append(unknown, "["+strconv.Itoa(i)+"]"+path)
			}
		}
	}
	return unknown
}

func (n *node) child(name string) *node {
	if p, ok := n.properties[name]; ok {
		return p
	}
	return n.additional
}

// fill sets defaults in value and returns it, or the default in place of a null.
func (n *node) fill(value any) any {
	if value == nil && !n.nullable {
		value = copyValue(n.fallback)
	}
	switch value := value.(type) {
	case map[string]any:
		for name, p := range n.properties {
			if _, set := value[name]; !set && p.fallback != nil {
				value[name] = copyValue(p.fallback)
			}
		}
		for name, v := range value {
			if child := n.child(name); child != nil {
				value[name] = child.fill(v)
			}
		}
	case []any:
		if n.items != nil {
			for i, item := range value {
				value[i] = n.items.fill(item)
			}
		}
	}
	return value
}
