package patch

import (
	"reflect"
	"strconv"

	"k8s.io/apimachinery/pkg/types"
)

// InPlace returns a JSON patch with no resourceVersion precondition, so that it does not fail when someone
// edits another part of the object. Instead it tests the UID, the key of each list item that it edits, and
// the values that it replaces. It reports false unless the change only sets and removes scalars, in maps
// and conditions that are sure to exist on the server, and fits the size limit.
func InPlace(from, to map[string]any, uid types.UID) (Patch, bool) {
	ops := operations{{"test", "/metadata/uid", uid}}
	if !ops.inPlace("", from, to) || !ops.testsAnOldValue() {
		return Patch{}, false
	}
	return ops.patch()
}

// testsAnOldValue reports whether the patch would fail if it reached the server after a newer one.
func (ops *operations) testsAnOldValue() bool {
	for i, op := range (*ops)[1:] {
		if before := (*ops)[i]; before.Op == "test" && op.Op != "test" && before.Path == op.Path {
			return true
		}
	}
	return false
}

func (ops *operations) inPlace(path string, from, to map[string]any) bool {
	for name, was := range from {
		if _, kept := to[name]; !kept {
			if emptyLike(was) != nil || isZero(was) {
				return false
			}
			*ops = append(*ops, operation{"test", childPath(path, name), was}, operation{Op: "remove", Path: childPath(path, name)})
		}
	}
	for name, value := range to {
		if !reflect.DeepEqual(from[name], value) && !ops.setInPlace(childPath(path, name), from[name], value) {
			return false
		}
	}
	return true
}

func (ops *operations) setInPlace(path string, from, to any) bool {
	switch to := to.(type) {
	case map[string]any:
		from, ok := from.(map[string]any)
		return ok && !isZero(from) && ops.inPlace(path, from, to)
	case []any:
		from, _ := from.([]any)
		// The other usual keys may be unique only together with further fields.
		const key = "type"
		if len(from) != len(to) || listKey(from, to) != key {
			return false
		}
		for i := range to {
			if reflect.DeepEqual(from[i], to[i]) {
				continue
			} else if !sameCondition(from[i], to[i]) {
				return false
			}
			id, _ := idOf(key, to[i])
			item := path + "/" + strconv.Itoa(i)
			*ops = append(*ops, operation{"test", item + "/" + key, id})
			// Another writer may have changed the condition, and a mix of both would be wrong.
			if status, ok := idOf("status", from[i]); ok && status != "" {
				*ops = append(*ops, operation{"test", item + "/status", status})
			}
			if id == "" || !ops.setInPlace(item, from[i], to[i]) {
				return false
			}
		}
		return true
	}
	if from != nil && !isZero(from) { // A request that comes late must not undo a newer one.
		*ops = append(*ops, operation{"test", path, from})
	}
	*ops = append(*ops, operation{"add", path, to})
	return to != nil && emptyLike(from) == nil
}

// sameCondition is false for items that are not conditions, since type need not be their key.
func sameCondition(a, b any) bool {
	_, wasCondition := idOf("status", a)
	_, isCondition := idOf("status", b)
	return wasCondition && isCondition && itemID("type", a) == itemID("type", b)
}

// OnlyOurs reports whether result differs from base only where ours does, so that it has
// no other writer's change.
func OnlyOurs(base, ours, result any) bool {
	if reflect.DeepEqual(base, ours) {
		return reflect.DeepEqual(base, result)
	}
	switch ours := ours.(type) {
	case map[string]any:
		base, _ := base.(map[string]any)
		result, _ := result.(map[string]any)
		for _, names := range [...]map[string]any{ours, result} {
			for name := range names {
				if !OnlyOurs(base[name], ours[name], result[name]) {
					return false
				}
			}
		}
	case []any:
		base, _ := base.([]any)
		result, _ := result.([]any)
		if len(base) != len(ours) || len(result) != len(ours) {
			return false
		}
		for i := range ours {
			if !OnlyOurs(base[i], ours[i], result[i]) {
				return false
			}
		}
	}
	return true
}
