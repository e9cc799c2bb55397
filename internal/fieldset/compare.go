package fieldset

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Satisfied reports whether applying d would change nothing, because mine is exactly the fields
// that d names and live has their values. live may lack all that mine does not own.
func (d Desired) Satisfied(mine *Owned, live map[string]any) bool {
	c := comparison{Desired: d, quick: true}
	return d.Values != nil && mine != nil && c.members(make(Path, 0, 12), mine, d.Body, d.Values, live)
}

// Differences returns the fields that applying d would change, take or give up, sorted by name.
// Unlike [Desired.Satisfied], it lets an empty value that is right do without an owner.
func (d Desired) Differences(stored Stored) []Path {
	c := comparison{Desired: d, others: stored.Others}
	if d.Values == nil {
		c.Values = d.Body
	}
	c.members(make(Path, 0, 12), stored.Mine, d.Body, c.Values, stored.Values)
	if d.Values == nil && c.found == nil { // What the cache cannot show may differ.
		return []Path{nil}
	}
	sortByName(c.found)
	return c.found
}

// sortByName spells each path once, and not for each comparison.
func sortByName(paths []Path) {
	type spelt struct {
		name string
		path Path
	}
	all := make([]spelt, len(paths))
	for i, p := range paths {
		all[i] = spelt{p.String(), p}
	}
	slices.SortFunc(all, func(a, b spelt) int { return strings.Compare(a.name, b.name) })
	for i, s := range all {
		paths[i] = s.path
	}
}

type comparison struct {
	Desired
	// quick ends the comparison at the first field that differs or is not ours.
	quick  bool
	others Owners
	found  []Path
}

func (c *comparison) differs(p Path) bool {
	if !c.quick {
		c.found = append(c.found, slices.Clone(p))
	}
	return false
}

// value compares what Body names at p. want is the same place in Values.
func (c *comparison) value(p Path, mine *Owned, named, want, live any) bool {
	switch {
	case mine == nil:
		return !c.quick && c.unowned(p, named, want, live)
	case len(mine.fields) > 0:
		return c.members(p, mine, asMap(named), asMap(want), asMap(live))
	case len(mine.items) > 0:
		return c.items(p, mine, asList(named), asList(want), asList(live))
	case live == nil && IsEmpty(named): // Whoever else removes a field also takes it from us.
		return true
	case c.equal(p, want, live):
		return true
	case asMap(live) != nil && IsEmpty(named) && asMap(named) != nil && c.schemaAt(p).Granular(): // We own the object, and nothing in it.
		return c.members(p, nil, asMap(named), asMap(want), asMap(live))
	}
	return c.differs(p)
}

func (c *comparison) members(p Path, mine *Owned, named, want, live map[string]any) bool {
	same, owned := true, 0
	for name, value := range named {
		if len(p) == 0 && name == c.Untracked && mine.field(name) == nil {
			continue
		}
		if stored, present := live[name]; present && stored == nil && unwrap(value) != nil && !c.BuiltIn { // null is a value.
			same = c.differs(p.Field(name))
		} else {
			same = c.value(p.Field(name), mine.field(name), value, want[name], stored) && same
		}
		if !same && c.quick {
			return false
		} else if mine.field(name) != nil {
			owned++
		}
	}
	if !c.BuiltIn {
		for name, value := range live {
			if _, ok := named[name]; ok || mine.field(name) != nil {
				continue
			} else if _, had := c.withoutStrays(p.Field(name), value, c.others.At(p.Field(name))); had {
				same = c.differs(p.Field(name))
			}
		}
	}
	if mine == nil || owned == len(mine.fields) {
		return same
	}
	for name := range mine.fields {
		if _, ok := named[name]; !ok {
			c.differs(p.Field(name))
		}
	}
	return false
}

// items also compares their order, which an apply would restore.
func (c *comparison) items(p Path, mine *Owned, named, want, live []any) bool {
	if len(named) != len(mine.items) || len(want) != len(named) {
		return c.differs(p)
	}
	stored, next, same := mine.assign(live), 0, true
	for i, item := range mine.assign(named) {
		for next < len(stored) && stored[next] == nil {
			next++
		}
		if next == len(stored) || stored[next] != item {
			return c.differs(p)
		}
		if same = c.value(p.Item(live, next), item.Owned, named[i], want[i], live[next]) && same; !same && c.quick {
			return false
		}
		next++
	}
	return same
}

// unowned accepts the empty values that no apply can own, or that earlier releases did not send.
func (c *comparison) unowned(p Path, named, want, live any) bool {
	if fields, ok := named.(map[string]any); ok && len(fields) > 0 && asMap(live) != nil {
		if theirs := c.others.At(p); theirs.granular() || len(theirs) == 0 {
			return c.members(p, nil, fields, asMap(want), asMap(live))
		}
	}
	list, isList := unwrap(named).([]any)
	switch {
	case live == nil && c.BuiltIn && c.unownable(p, named):
		return true
	case !isBlank(named) && (!isList || len(list) > 0):
	case IsEmpty(live) && (live != nil || isBlank(named) || c.BuiltIn):
		return true
	case c.BuiltIn && isBuiltInDefault(p, live):
		return true
	case isList && live != nil:
		// Others may add to a keyed list. What no one owns in a built-in kind is from admission.
		if theirs := c.others.At(p); len(theirs) > 0 || c.BuiltIn {
			return theirs.granular() || len(theirs) == 0 || c.differs(p)
		} else if _, keyed := c.schemaAt(p).Keys(); keyed {
			return true
		}
	}
	return c.differs(p)
}

// equal compares values that are owned whole. There a member of live that want lacks is either
// a default, or one that we have stopped naming.
func (c *comparison) equal(p Path, want, live any) bool {
	if list, ok := unwrap(want).([]any); ok && len(list) == 0 && c.BuiltIn && isBuiltInDefault(p, live) {
		return true
	} else if isBlank(want) || isBlank(live) {
		return IsEmpty(want) && IsEmpty(live)
	}
	switch want := want.(type) {
	case map[string]any:
		live, ok := live.(map[string]any)
		for name, value := range want {
			if stored, present := live[name]; present {
				ok = ok && c.equal(p.Field(name), value, stored)
			} else {
				ok = ok && c.omitted(p.Field(name), value)
			}
		}
		for name, value := range live {
			if _, named := want[name]; !named {
				ok = ok && (c.omitted(p.Field(name), value) || c.defaulted(p.Field(name), value))
			}
		}
		return ok
	case []any:
		live, ok := live.([]any)
		ok = ok && len(live) == len(want)
		for i := range want {
			ok = ok && c.equal(p.Item(want, i), want[i], live[i])
		}
		return ok
	}
	return reflect.DeepEqual(want, live) || c.BuiltIn && (c.sameQuantity(p, want, live) || c.Unstructured && want == "" && c.defaulted(p, live))
}

// omitted reports whether the server takes value for an absent one.
func (c *comparison) omitted(p Path, value any) bool {
	if isBlank(value) || !c.BuiltIn || !IsEmpty(value) {
		return isBlank(value)
	}
	switch value.(type) {
	case nil, []any:
		return true
	case string:
		_, field := p.Tail()
		return c.Unstructured && field != "storageClassName" && !c.schemaAt(p[:len(p)-1]).IsMap()
	case map[string]any:
		return c.Unstructured && c.schemaAt(p).IsMap()
	}
	return false
}

func (c *comparison) defaulted(p Path, value any) bool {
	switch {
	case !c.BuiltIn:
		return false // Values has the defaults.
	case isBuiltInDefault(p, value):
		return true
	case !c.Unstructured:
		return false
	}
	// This covers the zero values that the server always encodes, and a Go type hides.
	want, ok := c.schemaAt(p).Default()
	if !ok || c.schemaAt(p[:len(p)-1]).IsMap() {
		return false
	}
	return reflect.DeepEqual(want, value) || asMap(want) != nil && c.equal(p, want, value)
}

// sameQuantity allows for the canonical form, and for lists of resources being rounded up to thousandths.
func (c *comparison) sameQuantity(p Path, want, live any) bool {
	a, ok := asQuantity(want)
	if !ok {
		return false
	}
	b, ok := asQuantity(live)
	exact := a.Equal(b)
	a.RoundUp(resource.Milli)
	return ok && (exact || a.Equal(b) && c.schemaAt(p[:len(p)-1]).IsMap()) && c.schemaAt(p).IsQuantity()
}

// asQuantity refuses the numbers that no quantity needs, and that take very long to parse or
// compare. Any text can look like one, such as the hash 1e23456789 of a commit.
func asQuantity(value any) (q resource.Quantity, ok bool) {
	const longest, longestExponent = 64, len("e+100")
	text, isText := value.(string)
	if !isText {
		text = fmt.Sprint(value)
	}
	if e := strings.IndexAny(text[:min(len(text), longest)], "eE"); len(text) > longest || e >= 0 && len(text)-e > longestExponent {
		return q, false
	}
	q, err := resource.ParseQuantity(text)
	return q, err == nil
}
