package patch

import "reflect"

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

func sameItem(key string, a, b any) bool {
	if key == "" {
		return reflect.DeepEqual(a, b)
	}
	members := []string{key}
	if key == "name" { // A reference's name is unique only together with these.
		members = append(members, "namespace", "kind", "group")
	}
	for _, member := range members {
		x, _ := idOf(member, a)
		if y, _ := idOf(member, b); x != y {
			return false
		}
	}
	return true
}

// align returns, for each item of to, the index of the item of from that it
// continues, or -1. With no key, equal items pair up first, and then edited
// ones that kept their place and some of their content.
func align(key string, from, to []any) []int {
	origin := make([]int, len(to))
	taken := make([]bool, len(from))
	for i, item := range to {
		origin[i] = -1
		for offset := range from {
			// Starting at i makes the usual case, a stable order, linear.
			if j := (i + offset) % len(from); !taken[j] && sameItem(key, from[j], item) {
				origin[i], taken[j] = j, true
				break
			}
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
