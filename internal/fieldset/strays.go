package fieldset

import (
	"maps"
	"slices"
	"sort"
	"strconv"
	"strings"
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

// place spells p without its items, which move, as one line.
func (p Path) place() string {
	return strconv.Quote(slices.DeleteFunc(slices.Clone(p), func(s Step) bool { return s.Item != nil }).String()) + "\n"
}

// EmptyLists spells where d names empty keyed lists of a custom kind, for a later [Desired.WereEmpty].
func (d Desired) EmptyLists() string {
	var places []string
	var walk func(p Path, value any)
	walk = func(p Path, value any) {
		if list := asList(value); list != nil && len(list) == 0 && d.unownable(p, list) {
			places = append(places, p.place())
		}
		for name, member := range asMap(value) {
			walk(p.Field(name), member)
		}
		for i, item := range asList(value) {
			walk(p.Item(asList(value), i), item)
		}
	}
	if !d.BuiltIn {
		walk(make(Path, 0, 12), d.Body)
	}
	slices.Sort(places)
	return strings.Join(slices.Compact(places), "")
}

// hasLine searches text whose lines are sorted.
func hasLine(text, line string) bool {
	lineAt := func(i int) string {
		start := strings.LastIndexByte(text[:i], '\n') + 1
		return text[start : i+strings.IndexByte(text[i:], '\n')+1]
	}
	_, found := sort.Find(len(text), func(i int) int { return strings.Compare(line, lineAt(i)) })
	return found
}

// stray reports whether an empty keyed list that we do not name has to go. No one can own one by
// applying it, so it goes if we remember naming it, or if it keeps a default away and no one else wrote it.
func (d Desired) stray(p Path, owners Owners) bool {
	if hasLine(d.WereEmpty, p.place()) {
		return true
	}
	fallback, _ := d.schemaAt(p).Default()
	return !IsEmpty(fallback) && !slices.ContainsFunc(owners, func(o Owner) bool { return !o.Copied })
}

// withoutStrays takes the stray lists out of a value that we do not name. rest is nil if that is all there was.
func (d Desired) withoutStrays(p Path, value any, owners Owners) (rest any, had bool) {
	if !d.Child || d.BuiltIn || isHeader(p[0].Field) {
		return value, false
	}
	if list := asList(value); list != nil && len(list) == 0 && d.unownable(p, list) && d.stray(p, owners) {
		return nil, true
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
