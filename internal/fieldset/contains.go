package fieldset

import (
	"reflect"
	"slices"
)

// Contains reports whether live has all the values of part, and perhaps further members and items.
func Contains(live, part any) bool {
	switch part := unwrap(part).(type) {
	case map[string]any:
		for name, value := range part {
			if !Contains(asMap(live)[name], value) {
				return false
			}
		}
		return live != nil || len(part) > 0
	case []any:
		items := newContentIndex(asList(live))
		return !slices.ContainsFunc(part, func(want any) bool { return items.search(want).none() })
	}
	return reflect.DeepEqual(unwrap(live), unwrap(part)) || IsEmpty(live) && IsEmpty(part)
}

// contentIndex finds the items of a list that contain a value. A search looks only at
// the items that have the value's rarest scalar, and equal values share one search.
type contentIndex struct {
	list []any
	// withLeaf has indexes into list, by the hash of a scalar and its place. all has every index.
	withLeaf map[uint64][]int
	all      []int
	searches map[uint64]*contentSearch
}

// contentSearch has the indexes of the items that contain part.
type contentSearch struct {
	part  any
	found []int
}

func (s *contentSearch) none() bool { return len(s.found) == 0 }

// only returns the one result that is not gone, if there is just one. It forgets those that it finds gone.
func (s *contentSearch) only(gone func(index int) bool) (index int, ok bool) {
	for at := 0; at < min(2, len(s.found)); {
		if last := len(s.found) - 1; gone(s.found[at]) {
			s.found[at], s.found = s.found[last], s.found[:last]
		} else {
			at++
		}
	}
	if len(s.found) != 1 {
		return 0, false
	}
	return s.found[0], true
}

func newContentIndex(list []any) *contentIndex {
	x := &contentIndex{list: list, withLeaf: map[uint64][]int{}, searches: map[uint64]*contentSearch{}}
	for i, item := range list {
		x.all = append(x.all, i)
		eachLeaf(0, item, func(leaf uint64, _ any) {
			if known := x.withLeaf[leaf]; len(known) == 0 || known[len(known)-1] != i {
				x.withLeaf[leaf] = append(known, i)
			}
		})
	}
	return x
}

func (x *contentIndex) search(part any) *contentSearch {
	hash := hashOf(part)
	if s := x.searches[hash]; s != nil && reflect.DeepEqual(s.part, part) {
		return s
	}
	s, candidates := &contentSearch{part: part}, x.all
	eachLeaf(0, part, func(leaf uint64, value any) {
		if having := x.withLeaf[leaf]; !IsEmpty(value) && len(having) < len(candidates) { // An item may lack an empty value.
			candidates = having
		}
	})
	for _, i := range candidates {
		if Contains(x.list[i], part) {
			s.found = append(s.found, i)
		}
	}
	x.searches[hash] = s
	return s
}

// eachLeaf visits each scalar in value, with a hash of it and of the members that lead to it.
func eachLeaf(place uint64, value any, visit func(leaf uint64, value any)) {
	switch inner := unwrap(value).(type) {
	case map[string]any:
		for name, member := range inner {
			eachLeaf(mix(place, hashOf(name)), member, visit)
		}
	case []any:
		for _, item := range inner {
			eachLeaf(place, item, visit)
		}
	default:
		visit(mix(place, hashOf(inner)), value)
	}
}
