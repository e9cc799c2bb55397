package patch

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/internal/typed"
)

// Patch is a request body that the server takes only at one resourceVersion.
type Patch struct {
	Type types.PatchType
	Body []byte
}

// Between returns a patch from one typed version to another, without the
// stored JSON at hand. It reports false if no such patch is safe; use
// [Against] then.
//
// A merge patch copes with parents that may be absent, but replaces lists
// whole. So a change to a list of objects is sent as a JSON patch, which needs
// every parent to be there.
func Between(from, to map[string]any, version string) (Patch, bool) {
	if !editsObjectList(from, to) {
		return guardedMerge(mergePatch(from, to, true), version), true
	}
	ops := operations{versionGuard(version)}
	if !ops.members("", from, to) {
		return Patch{}, false
	}
	return Patch{types.JSONPatchType, encode(ops)}, true
}

// Against returns a patch from one typed version to another, where stored is
// the JSON that from was decoded from.
func Against(stored, from, to map[string]any, version string) Patch {
	return guardedMerge(mergePatch(stored, carry(from, to, stored).(map[string]any), false), version)
}

// carry returns stored with the changes between from and to.
func carry(from, to, stored any) any {
	if stored != nil && reflect.DeepEqual(from, to) {
		return stored
	}
	switch to := to.(type) {
	case map[string]any:
		from, _ := from.(map[string]any)
		stored, ok := stored.(map[string]any)
		if !ok {
			return to
		}
		result := maps.Clone(stored)
		for name := range from {
			if _, kept := to[name]; !kept {
				delete(result, name)
			}
		}
		for name, value := range to {
			if !reflect.DeepEqual(from[name], value) {
				result[name] = carry(from[name], value, stored[name])
			}
		}
		return result
	case []any:
		from, _ := from.([]any)
		stored, _ := stored.([]any)
		if len(stored) != len(from) {
			return to
		}
		result := slices.Clone(to)
		for i, origin := range align(listKey(from, to), from, to) {
			if origin >= 0 {
				result[i] = carry(from[origin], to[i], stored[origin])
			}
		}
		return result
	}
	return to
}

// mergePatch returns an RFC 7386 patch. With typed set, a map of zero values in
// from may be absent on the server, so its unchanged members are sent too: the
// schema may require them.
func mergePatch(from, to map[string]any, typed bool) map[string]any {
	patch := map[string]any{}
	for name := range from {
		if _, kept := to[name]; !kept {
			patch[name] = nil
		}
	}
	for name, value := range to {
		if reflect.DeepEqual(from[name], value) {
			continue
		}
		patch[name] = value
		was, wasMap := from[name].(map[string]any)
		if is, isMap := value.(map[string]any); wasMap && isMap {
			changes := mergePatch(was, is, typed)
			if typed && isZero(was) {
				all := maps.Clone(is)
				maps.Copy(all, changes)
				changes = all
			}
			patch[name] = changes
		}
	}
	return patch
}

func editsObjectList(from, to any) bool {
	switch from := from.(type) {
	case map[string]any:
		to, _ := to.(map[string]any)
		for name, value := range to {
			if editsObjectList(from[name], value) {
				return true
			}
		}
	case []any:
		return holdsObjects(from) && !reflect.DeepEqual(from, to)
	}
	return false
}

func holdsObjects(list []any) bool {
	return slices.ContainsFunc(list, func(item any) bool { return emptyLike(item) != nil })
}

// isZero reports whether a Go type could have produced v from absent JSON.
func isZero(v any) bool {
	if fields, ok := v.(map[string]any); ok {
		for _, member := range fields {
			if !isZero(member) {
				return false
			}
		}
		return true
	}
	return isEmpty(v) || reflect.ValueOf(v).IsZero() || v == "0" // The last is a zero Quantity.
}

type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

type operations []operation

// versionGuard makes a stale JSON patch fail with a conflict, where a "test"
// would give an error that looks like any other.
func versionGuard(version string) operation {
	return operation{"replace", "/metadata/resourceVersion", version}
}

func under(path, name string) string {
	return path + "/" + strings.ReplaceAll(strings.ReplaceAll(name, "~", "~0"), "/", "~1")
}

func (ops *operations) members(path string, from, to map[string]any) bool {
	for name, was := range from {
		if _, kept := to[name]; !kept {
			if isZero(was) {
				return false
			}
			*ops = append(*ops, operation{Op: "remove", Path: under(path, name)})
		}
	}
	for name, value := range to {
		if !reflect.DeepEqual(from[name], value) && !ops.set(under(path, name), "add", from[name], value) {
			return false
		}
	}
	return true
}

func (ops *operations) set(path, op string, from, to any) bool {
	switch from := from.(type) {
	case map[string]any:
		if to, ok := to.(map[string]any); ok {
			return !isZero(from) && ops.members(path, from, to)
		}
	case []any:
		if to, ok := to.([]any); ok && holdsObjects(from) {
			return ops.items(path, from, to)
		}
	}
	*ops = append(*ops, operation{op, path, to})
	return to != nil
}

// items handles edits in place and additions at the end, and nothing else.
func (ops *operations) items(path string, from, to []any) bool {
	if len(to) < len(from) {
		return false
	}
	for i, origin := range align(listKey(from, to), from, to) {
		switch {
		case i >= len(from):
			*ops = append(*ops, operation{"add", path + "/-", to[i]})
		case origin != i:
			return false
		case !reflect.DeepEqual(from[i], to[i]) && !ops.set(path+"/"+strconv.Itoa(i), "replace", from[i], to[i]):
			return false
		}
	}
	return true
}

func encode(v any) []byte {
	data, _ := typed.Encode(v) // It was decoded from JSON, so it encodes.
	return data
}
