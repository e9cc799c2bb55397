package patch

import (
	"encoding/json"
	"reflect"
	"slices"
)

// listKey returns a field that is a unique key in all the lists, or "". Go types do not
// carry their CRD's list map keys, so it tries the usual ones.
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

// itemID returns a string that is equal for two items with the same key or, if key is "", the same content.
func itemID(key string, item any) string {
	if key == "" {
		return canonicalJSON(item)
	}
	id, _ := idOf(key, item)
	if key == "name" { // A reference's name is unique only together with these.
		for _, field := range [...]string{"namespace", "kind", "group"} {
			value, _ := idOf(field, item)
			id += "\x00" + value
		}
	}
	return id
}

// canonicalJSON returns the same text for equal values.
func canonicalJSON(v any) string {
	data, _ := json.Marshal(v) // It was decoded from JSON, so it encodes.
	return string(data)
}

// pool holds the indices of items by itemID, so that a search takes constant time.
type pool map[string][]int

func (p pool) add(id string, i int) { p[id] = append(p[id], i) }

// take removes and returns the first index with that ID, or -1.
func (p pool) take(id string) int {
	indices := p[id]
	if len(indices) == 0 {
		return -1
	}
	p[id] = indices[1:]
	return indices[0]
}

// align returns, for each item of to, the index of the corresponding item of from, or -1. With no key,
// equal items are paired first, and then edited ones that kept their position and at least one field.
func align(key string, from, to []any) []int {
	origin := slices.Repeat([]int{-1}, len(to))
	taken := make([]bool, len(from))
	moved := pool{}
	for i, item := range from {
		if id := itemID(key, item); i < len(to) && id == itemID(key, to[i]) {
			origin[i], taken[i] = i, true
		} else {
			moved.add(id, i)
		}
	}
	for i, item := range to {
		if origin[i] >= 0 {
			continue
		} else if origin[i] = moved.take(itemID(key, item)); origin[i] >= 0 {
			taken[origin[i]] = true
		}
	}
	for i := range min(len(from), len(to)) {
		if key == "" && origin[i] < 0 && !taken[i] && shareField(from[i], to[i]) {
			origin[i] = i
		}
	}
	return origin
}

func shareField(a, b any) bool {
	x, _ := a.(map[string]any)
	y, _ := b.(map[string]any)
	for name, value := range x {
		if reflect.DeepEqual(value, y[name]) {
			return true
		}
	}
	return false
}
