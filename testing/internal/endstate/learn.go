package endstate

import (
	"maps"
	"slices"
)

// In a path, these stand for the keys of a map, the order of a list, and any key.
const keys, order, anyKey = "(keys)", "(order)", "*"

// Learn adds to Random what differs between two runs without faults.
func (r *Rules) Learn(a, b State) {
	if r.Random == nil {
		r.Random = map[Field]bool{}
	}
	r.eachDifference(a, b, func(a, b *Item) {
		if a == nil {
			r.Random[Field{b.Kind, namePath}] = true
		}
	})
	r.eachDifference(a, b, func(a, b *Item) {
		if a != nil && b != nil {
			r.learn(Field{Kind: a.Kind}, []any{a.Fields}, []any{b.Fields})
		}
	})
}

// learn compares all the values that two runs have at a path, as multisets. Pairing them
// by position would make every field of a shuffled list look random.
func (r Rules) learn(at Field, a, b []any) {
	x, y := expand(a), expand(b)
	switch {
	case sameMultiset(a, b):
	case x.lists == len(a) && y.lists == len(b) && sameMultiset(x.sizes, y.sizes):
		r.Random[at.child(order)] = true // It may be sorted by a random field.
		r.learn(at, x.inner, y.inner)
	case x.maps != len(a) || y.maps != len(b) || !sameMultiset(x.sizes, y.sizes):
		r.Random[at] = true
	case maps.EqualFunc(x.byKey, y.byKey, func(a, b []any) bool { return len(a) == len(b) }):
		for name := range x.byKey {
			r.learn(at.child(name), x.byKey[name], y.byKey[name])
		}
	default:
		r.Random[at.child(keys)] = true
		r.learn(at.child(anyKey), x.inner, y.inner)
	}
}

// contents is what some values hold, one level down.
type contents struct {
	lists, maps  int
	sizes, inner []any
	byKey        map[string][]any
}

func expand(values []any) contents {
	c := contents{byKey: map[string][]any{}}
	for _, value := range values {
		switch value := value.(type) {
		case []any:
			c.lists++
			c.sizes, c.inner = append(c.sizes, len(value)), append(c.inner, value...)
		case map[string]any:
			c.maps++
			c.sizes = append(c.sizes, len(value))
			for name, field := range value {
				c.inner, c.byKey[name] = append(c.inner, field), append(c.byKey[name], field)
			}
		}
	}
	return c
}

func sameMultiset(a, b []any) bool {
	a, b = slices.Clone(a), slices.Clone(b)
	sortByJSON(a)
	sortByJSON(b)
	return encode(a) == encode(b)
}
