package patch

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
)

// Stored is an object as the server has it.
type Stored struct {
	Fields map[string]any
	// GoType is the type of the typed versions. It may be nil.
	GoType reflect.Type
	// Required are sent even if they are zero.
	Required Required
}

// Loss is an unknown field that a patch drops with a list item, although the
// item may only have been edited.
type Loss struct{ item, field string }

func (l *Loss) String() string {
	return fmt.Sprintf("%s has the field %s, which the Go type does not know, and there is no telling whether that item was edited or removed", l.item[1:], l.field[1:])
}

// Against returns a patch from one typed version to another, where from was
// decoded from stored. The patch moves no unknown field to another list item. If
// it may drop one, the Loss is not nil.
func Against(stored Stored, from, to map[string]any, version string) (Patch, *Loss) {
	var c carrier
	root := shape{stored.GoType}
	result := maps.Clone(c.carry("", root, from, to, stored.Fields).(map[string]any))
	for name := range to {
		if value, ok := result[name]; ok && len(stored.Required) > 0 {
			result[name] = stored.Required.fill(name, root.member(name), value)
		}
	}
	return guardedMerge(mergePatch(stored.Fields, result, false), version), c.loss
}

// carrier makes the changes between two typed versions in the stored JSON.
type carrier struct{ loss *Loss }

func (c *carrier) carry(path string, s shape, from, to, stored any) any {
	if stored != nil && reflect.DeepEqual(from, to) {
		return stored
	}
	switch to := to.(type) {
	case map[string]any:
		from, _ := from.(map[string]any)
		if stored, ok := stored.(map[string]any); ok {
			return c.members(path, s, from, to, stored)
		}
	case []any:
		from, _ := from.([]any)
		if stored, _ := stored.([]any); holdsObjects(stored) {
			return c.items(path, s.element(), from, to, stored)
		}
	}
	return to
}

func (c *carrier) members(path string, s shape, from, to, stored map[string]any) map[string]any {
	result := maps.Clone(stored)
	for name, was := range from {
		if _, kept := to[name]; kept {
			continue
		}
		delete(result, name)
		// A struct that has become zero is omitted, but was not removed.
		if member := s.member(name); s.fields() != nil && member.alwaysThere() && member.unknown(was, stored[name]) != "" {
			if rest := c.carry(path+"."+name, member, was, map[string]any{}, stored[name]); !isEmpty(rest) {
				result[name] = rest
			}
		}
	}
	for name, value := range to {
		if !reflect.DeepEqual(from[name], value) {
			result[name] = c.carry(path+"."+name, s.member(name), from[name], value, stored[name])
		}
	}
	return result
}

func (c *carrier) items(path string, item shape, from, to, stored []any) []any {
	at := func(i int) string { return path + "[" + strconv.Itoa(i) + "]" }
	if len(stored) != len(from) { // The type's own decoder has dropped or added items.
		for i := range stored {
			if item.fields() != nil && len(to) > 0 {
				c.drop(at(i), item.unknown(nil, stored[i]))
			}
		}
		return to
	}
	m, result := match(from, to, stored), slices.Clone(to)
	for i, origin := range m.origin {
		if origin >= 0 {
			result[i] = c.carry(at(origin), item, from[origin], to[i], stored[origin])
		}
	}
	if m.open() {
		for i, taken := range m.taken {
			if !taken {
				c.drop(at(i), item.unknown(from[i], stored[i]))
			}
		}
	}
	return result
}

// drop notes the loss of a field, if there is one. Of several it keeps the same each
// time, or a message in a condition would flap.
func (c *carrier) drop(item, field string) {
	if field != "" && (c.loss == nil || item < c.loss.item) {
		c.loss = &Loss{item, field}
	}
}
