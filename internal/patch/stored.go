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
	// GoType is the object's Go type. It may be nil.
	GoType reflect.Type
	// Required fields are sent even if they are zero.
	Required Required
}

// Loss names an unknown field that a patch would drop along with a list item, although
// the item may only have been edited.
type Loss struct{ item, field string }

func (l *Loss) String() string {
	return fmt.Sprintf("%s has the field %s, which the Go type does not know, and there is no telling whether that item was edited or removed", l.item[1:], l.field[1:])
}

// Against returns a patch from one version of a typed object to another, where from was
// decoded from stored. The patch never moves an unknown field to another list item. If
// it may drop one, the Loss is not nil.
func Against(stored Stored, from, to map[string]any, resourceVersion string) (Patch, *Loss) {
	var e storedEditor
	root := shape{stored.GoType}
	result := maps.Clone(e.edit("", root, from, to, stored.Fields).(map[string]any))
	for name := range to {
		if value, ok := result[name]; ok && len(stored.Required) > 0 {
			result[name] = stored.Required.fill(name, root.field(name), value)
		}
	}
	return mergeWithPrecondition(mergePatch(stored.Fields, result, false), resourceVersion), e.loss
}

// storedEditor applies the difference between two typed objects to the stored JSON.
type storedEditor struct{ loss *Loss }

func (e *storedEditor) edit(path string, s shape, from, to, stored any) any {
	if stored != nil && reflect.DeepEqual(from, to) {
		return stored
	}
	switch to := to.(type) {
	case map[string]any:
		from, _ := from.(map[string]any)
		if stored, ok := stored.(map[string]any); ok {
			return e.fields(path, s, from, to, stored)
		}
	case []any:
		from, _ := from.([]any)
		if stored, _ := stored.([]any); holdsObjects(stored) {
			return e.items(path, s.element(), from, to, stored)
		}
	}
	return to
}

func (e *storedEditor) fields(path string, s shape, from, to, stored map[string]any) map[string]any {
	result := maps.Clone(stored)
	for name, was := range from {
		if _, kept := to[name]; kept {
			continue
		}
		delete(result, name)
		// A struct that has become zero is omitted, but was not removed.
		if field := s.field(name); s.fields() != nil && field.isStructValue() && field.unknown(was, stored[name]) != "" {
			if rest := e.edit(path+"."+name, field, was, map[string]any{}, stored[name]); !isEmpty(rest) {
				result[name] = rest
			}
		}
	}
	for name, value := range to {
		if !reflect.DeepEqual(from[name], value) {
			result[name] = e.edit(path+"."+name, s.field(name), from[name], value, stored[name])
		}
	}
	return result
}

func (e *storedEditor) items(path string, item shape, from, to, stored []any) []any {
	at := func(i int) string { return path + "[" + strconv.Itoa(i) + "]" }
	if len(stored) != len(from) { // The type's own decoder has dropped or added items.
		for i := range stored {
			if item.fields() != nil && len(to) > 0 {
				e.drop(at(i), item.unknown(nil, stored[i]))
			}
		}
		return to
	}
	m, result := match(from, to, stored), slices.Clone(to)
	for i, origin := range m.origin {
		if origin >= 0 {
			result[i] = e.edit(at(origin), item, from[origin], to[i], stored[origin])
		}
	}
	if m.hasUnpaired() {
		for i, taken := range m.taken {
			if !taken {
				e.drop(at(i), item.unknown(from[i], stored[i]))
			}
		}
	}
	return result
}

// drop records the loss of a field, if there is one. Of several it always keeps the
// same, or the message in a condition would flap.
func (e *storedEditor) drop(item, field string) {
	if field != "" && (e.loss == nil || item < e.loss.item) {
		e.loss = &Loss{item, field}
	}
}
