package patch

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

// Patch is the body of a patch request, including its preconditions.
type Patch struct {
	Type types.PatchType
	Body []byte
}

// Between returns a patch from one version of a typed object to another, with a
// resourceVersion precondition. It does not need the stored JSON. It reports false if no
// such patch is safe; use [Against] then.
//
// A merge patch copes with parents that may be absent, but replaces entire lists. So a change to a
// list of objects is sent as a JSON patch, which needs every parent to exist.
func Between(from, to map[string]any, resourceVersion string) (Patch, bool) {
	if removesMap(from, to) { // It may be a struct that has become zero, with unknown fields.
		return Patch{}, false
	}
	if !editsObjectList(from, to) {
		return mergeWithPrecondition(mergePatch(from, to, true), resourceVersion), true
	}
	ops := operations{precondition(resourceVersion)}
	if !ops.fields("", from, to) {
		return Patch{}, false
	}
	return ops.patch()
}

func removesMap(from, to map[string]any) bool {
	for name, was := range from {
		if was, isMap := was.(map[string]any); isMap {
			if is, kept := to[name].(map[string]any); !kept || removesMap(was, is) {
				return true
			}
		}
	}
	return false
}

// mergePatch returns an RFC 7386 patch. With typed set, a map of zero values in from may be absent
// on the server, so its unchanged fields are sent too: the schema may require them.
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
		for _, value := range fields {
			if !isZero(value) {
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

// The server accepts at most 10,000 operations and 3 MiB. A JSON patch repeats paths and
// old values, so it can exceed that where a merge patch does not.
const maxOperations, maxBytes = 10_000, 3 << 20

// patch reports false if the server would refuse the patch for its size.
func (ops *operations) patch() (Patch, bool) {
	if len(*ops) > maxOperations {
		return Patch{}, false
	}
	body := encode(*ops)
	return Patch{types.JSONPatchType, body}, len(body) < maxBytes
}

// precondition makes a JSON patch fail with a conflict at any other resourceVersion. A
// "test" operation would give an error that looks like any other.
func precondition(resourceVersion string) operation {
	return operation{"replace", "/metadata/resourceVersion", resourceVersion}
}

func childPath(path, name string) string {
	return path + "/" + strings.ReplaceAll(strings.ReplaceAll(name, "~", "~0"), "/", "~1")
}

func (ops *operations) fields(path string, from, to map[string]any) bool {
	for name, was := range from {
		if _, kept := to[name]; !kept {
			if _, isMap := was.(map[string]any); isMap || isZero(was) {
				return false
			}
			*ops = append(*ops, operation{Op: "remove", Path: childPath(path, name)})
		}
	}
	for name, value := range to {
		if !reflect.DeepEqual(from[name], value) && !ops.set(childPath(path, name), "add", from[name], value) {
			return false
		}
	}
	return true
}

func (ops *operations) set(path, op string, from, to any) bool {
	switch from := from.(type) {
	case nil:
		if _, isMap := to.(map[string]any); isMap { // An omitted struct may be stored, with unknown fields only.
			return false
		}
	case map[string]any:
		if to, ok := to.(map[string]any); ok {
			return !isZero(from) && ops.fields(path, from, to)
		}
	case []any:
		if to, ok := to.([]any); ok && holdsObjects(from) {
			return ops.items(path, from, to)
		}
	}
	*ops = append(*ops, operation{op, path, to})
	return to != nil
}

// items handles edits in place and appends, and reports false for any other change.
func (ops *operations) items(path string, from, to []any) bool {
	if len(to) < len(from) {
		return false
	}
	for i, origin := range match(from, to, nil).origin {
		switch {
		case i >= len(from) && origin < 0:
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
	data, _ := json.Marshal(v) // It was decoded from JSON, so it encodes.
	return data
}
