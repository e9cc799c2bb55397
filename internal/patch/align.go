package patch

import (
	"encoding/json"
	"reflect"
	"slices"
)

// listKey returns the member that identifies the items of all the lists, or "".
// Go types do not carry their CRD's list keys, so it tries the usual ones.
func listKey(lists ...[]any) string {
	for _, key := range [...]string{"type", "name", "uid", "id", "key"} {
		unique := true
		for _, list := range lists {
			unique = unique && identifies(key, list)
		}
		if unique {
			return key
		}
	}
	return ""
}

func identifies(key string, list []any) bool {
	seen := make(map[string]bool, len(list))
	for _, item := range list {
		id, ok := idOf(key, item)
		if !ok || seen[id] {
			return false
		}
		seen[id] = true
	}
	return true
}

func idOf(key string, item any) (string, bool) {
	fields, _ := item.(map[string]any)
	id, ok := fields[key].(string)
	return id, ok
}

// label returns what two items have in common if they are the same under key.
func label(key string, item any) string {
	if key == "" {
		return content(item)
	}
	id, _ := idOf(key, item)
	if key == "name" { // A reference's name is unique only together with these.
		for _, member := range [...]string{"namespace", "kind", "group"} {
			value, _ := idOf(member, item)
			id += "\x00" + value
		}
	}
	return id
}

// content returns the same text for equal values.
func content(v any) string {
	data, _ := json.Marshal(v) // It was decoded from JSON, so it encodes.
	return string(data)
}

// pool holds indices of items by label, so that a search takes constant time.
type pool map[string][]int

func (p pool) add(label string, i int) { p[label] = append(p[label], i) }

// take removes and returns the first index with that label, or -1.
func (p pool) take(label string) int {
	indices := p[label]
	if len(indices) == 0 {
		return -1
	}
	p[label] = indices[1:]
	return indices[0]
}

// align returns, for each item of to, the index of the item of from that it
// continues, or -1. With no key, equal items pair up first, and then edited
// ones that kept their place and some of their content.
func align(key string, from, to []any) []int {
	origin := slices.Repeat([]int{-1}, len(to))
	taken := make([]bool, len(from))
	moved := pool{}
	for i, item := range from {
		if l := label(key, item); i < len(to) && l == label(key, to[i]) {
			origin[i], taken[i] = i, true
		} else {
			moved.add(l, i)
		}
	}
	for i, item := range to {
		if origin[i] >= 0 {
			continue
		} else if origin[i] = moved.take(label(key, item)); origin[i] >= 0 {
			taken[origin[i]] = true
		}
	}
	for i := range min(len(from), len(to)) {
		if key == "" && origin[i] < 0 && !taken[i] && shareMember(from[i], to[i]) {
			origin[i] = i
		}
	}
	return origin
}

func shareMember(a, b any) bool {
	x, _ := a.(map[string]any)
	y, _ := b.(map[string]any)
	for name, value := range x {
		if reflect.DeepEqual(value, y[name]) {
			return true
		}
	}
	return false
}
