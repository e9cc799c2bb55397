package fieldset

import (
	"maps"
	"reflect"
	"slices"
)

// unownable reports whether value has nothing but keyed lists that are empty. An apply of it owns nothing.
func (d Desired) unownable(p Path, value any) bool {
	if list, ok := unwrap(value).([]any); ok && len(list) == 0 {
		_, keyed := d.schemaAt(p).Keys()
		return keyed
	}
	for name, member := range asMap(value) {
		if !d.unownable(p.Field(name), member) {
			return false
		}
	}
	return len(asMap(value)) > 0
}

// withoutStrays takes out of a value that we do not name the empty keyed lists that can only come from an
// earlier apply, since no one owns them or only a copy does. rest is nil if that is all there was.
func (d Desired) withoutStrays(p Path, value any, owners Owners) (rest any, had bool) {
	if !d.Child || d.BuiltIn || isHeader(p[0].Field) || slices.ContainsFunc(owners, func(o Owner) bool { return !o.Copied && o.isLeaf() }) {
		return value, false
	}
	if list, ok := unwrap(value).([]any); ok && len(list) == 0 && d.unownable(p, value) {
		if fallback, _ := d.schemaAt(p).Default(); !reflect.DeepEqual(fallback, []any{}) {
			return nil, true
		}
	}
	fields := asMap(value)
	for name, member := range asMap(value) {
		if left, changed := d.withoutStrays(p.Field(name), member, owners.field(name)); changed {
			if !had {
				fields, had = maps.Clone(fields), true
			}
			if fields[name] = left; left == nil {
				delete(fields, name)
			}
		}
	}
	switch {
	case !had:
		return value, false
	case len(fields) == 0:
		return nil, true
	}
	return fields, true
}
