package form

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// listKeys are tried in this order.
var listKeys = []string{"containerPort", "port", "mountPath", "name", "uid", "ip", "path"}

// merger merges the live object, the shape that was last asked for, and a Form.
// It modifies none of them.
type merger struct {
	// rewrites are the digests of changes that the server is known to undo.
	rewrites []string
	// lenient takes additions to a list for the server's. It is for a child with
	// no record, of which nobody knows what was asked.
	lenient bool

	changes []change
	drops   bool
}

type change struct {
	path       string
	live, want any
}

func (c change) digest() string {
	data, _ := json.Marshal([]any{c.path, c.live, c.want}) // Both came from JSON.
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:8])
}

func (m *merger) paths() (paths []string) {
	for _, c := range m.changes {
		paths = append(paths, c.path)
	}
	slices.Sort(paths)
	return paths
}

// replace returns the value to store where live and want cannot be merged.
func (m *merger) replace(path string, live, want any) any {
	if same(live, want) || m.lenient && within(path, live, want) {
		return live
	}
	c := change{path, live, Clean(want)}
	if len(m.rewrites) > 0 && slices.Contains(m.rewrites, c.digest()) {
		return live
	}
	m.changes = append(m.changes, c)
	return c.want
}

func (m *merger) value(path string, live, last, want any) any {
	switch want := want.(type) {
	case map[string]any:
		if live, ok := live.(map[string]any); ok {
			last, _ := last.(map[string]any)
			return m.object(path, live, last, want)
		}
	case []any:
		live, ok := live.([]any)
		lastItems, wasKeyed := last.([]any)
		key := listKey(live, lastItems, want)
		if path == ".metadata.ownerReferences" { // Another owner may have the parent's name.
			key = "uid"
		}
		if ok && key != "" && (wasKeyed || last == nil) {
			return m.list(path, key, live, lastItems, want)
		}
	}
	return m.replace(path, live, want)
}

func (m *merger) object(path string, live, last, want map[string]any) map[string]any {
	merged := maps.Clone(live)
	set := func(name string, value any) {
		if merged[name] = value; value == nil && (live[name] != nil || !has(live, name)) {
			delete(merged, name)
		}
	}
	for name, was := range last {
		if want[name] == nil && live[name] != nil {
			before := len(m.changes)
			set(name, m.value(path+"."+name, live[name], was, remainder(name, live[name])))
			m.drops = m.drops || len(m.changes) > before
		}
	}
	for name, value := range want {
		if value != nil {
			set(name, m.value(path+"."+name, live[name], last[name], value))
		} else if last[name] == nil && !shared(live[name]) {
			set(name, m.replace(path+"."+name, live[name], nil))
		}
	}
	return merged
}

// shared reports whether several writers can have their parts in a value. A null
// does not remove it, since typed hooks send one for each field that they leave out.
func shared(live any) bool {
	_, isMap := live.(map[string]any)
	items, isList := live.([]any)
	return isMap || isList && listKey(items) != ""
}

func has(fields map[string]any, name string) bool {
	_, ok := fields[name]
	return ok
}

// remainder is what a hook wants of a field that it has stopped naming. Most go
// whole, or their defaults would stay. Those that others add to lose only our part.
func remainder(name string, live any) any {
	_, isMap := live.(map[string]any)
	switch {
	case name == "ownerReferences":
		return []any{}
	case isMap && slices.Contains([]string{"metadata", "labels", "annotations", "data", "binaryData"}, name):
		return map[string]any{}
	}
	return nil
}

// list keeps the live order, and appends new items.
func (m *merger) list(path, key string, live, last, want []any) []any {
	lives, lasts, wants := byKey(live, key), byKey(last, key), byKey(want, key)
	merged := make([]any, 0, len(live))
	add := func(item any) {
		if item != nil {
			merged = append(merged, item)
		}
	}
	at := func(id any) string { return fmt.Sprintf("%s[%s=%v]", path, key, id) }
	for _, item := range live {
		switch id := keyOf(item, key); {
		case wants[id] != nil:
			add(m.value(at(id), item, lasts[id], wants[id]))
		case lasts[id] != nil:
			add(m.replace(at(id), item, nil))
			m.drops = true
		default:
			add(item)
		}
	}
	for _, item := range want {
		if id := keyOf(item, key); lives[id] == nil {
			add(m.replace(at(id), nil, item))
		}
	}
	return merged
}

// listKey returns the first key that tells the items of each list apart, or "".
func listKey(lists ...[]any) string {
	for _, key := range listKeys {
		if !slices.ContainsFunc(lists, func(list []any) bool { return len(byKey(list, key)) < len(list) }) {
			return key
		}
	}
	return ""
}

func byKey(list []any, key string) map[any]any {
	items := map[any]any{}
	for _, item := range list {
		id := keyOf(item, key)
		if id == nil {
			break
		}
		items[id] = item
	}
	return items
}

// keyOf returns nil unless item has a scalar at key.
func keyOf(item any, key string) any {
	fields, _ := item.(map[string]any)
	switch id := fields[key].(type) {
	case string, int64, float64, bool:
		return id
	}
	return nil
}

// same is equality, with null and an empty list counting as absent.
func same(live, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		live, ok := live.(map[string]any)
		for name, value := range want {
			ok = ok && same(live[name], value)
		}
		for name, value := range live {
			ok = ok && (has(want, name) || same(value, nil))
		}
		return ok
	case []any:
		items, ok := live.([]any)
		return (ok || live == nil) && slices.EqualFunc(items, want, same)
	case nil:
		items, ok := live.([]any)
		return live == nil || ok && len(items) == 0
	}
	return wholeNumbers(want) == live
}

// within reports whether live is want with defaults, or with the tolerations
// that every cluster gives its Pods.
func within(path string, live, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		live, ok := live.(map[string]any)
		for name, value := range want {
			ok = ok && (value == nil || within(name, live[name], value))
		}
		return ok
	case []any:
		items, _ := live.([]any)
		if strings.HasSuffix(path, "tolerations") {
			items = items[:min(len(items), len(want))]
		}
		return slices.EqualFunc(items, want, func(live, want any) bool { return within("", live, want) })
	}
	return same(live, want)
}
