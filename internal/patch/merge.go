// Package patch turns the difference between two versions of a typed object
// into a request that changes nothing else: not another writer's fields, and
// not the fields that the Go type does not know.
//
// Documents are JSON as maps and slices, with no null fields. No function modifies its arguments.
package patch

import (
	"maps"
	"reflect"
	"slices"
)

// Rebase is a three-way merge: it returns theirs with the changes from base to ours
// applied. Where both changed one value, ours wins.
func Rebase(base, ours, theirs map[string]any) map[string]any {
	result := make(map[string]any, len(theirs))
	maps.Copy(result, theirs)
	for name, value := range ours {
		if !reflect.DeepEqual(base[name], value) {
			result[name] = rebase(base[name], value, theirs[name])
		}
	}
	for name, was := range base {
		if _, kept := ours[name]; kept {
			continue
		}
		// If we removed a list or map, that removes our items, and not those added since.
		if rest := rebase(was, emptyLike(was), theirs[name]); isEmpty(rest) {
			delete(result, name)
		} else {
			result[name] = rest
		}
	}
	return result
}

func rebase(base, ours, theirs any) any {
	if reflect.DeepEqual(base, theirs) {
		return ours
	}
	switch ours := ours.(type) {
	case map[string]any:
		if fields, ok := theirs.(map[string]any); ok || theirs == nil {
			base, _ := base.(map[string]any)
			return Rebase(base, ours, fields)
		}
	case []any:
		base, _ := base.([]any)
		theirs, _ := theirs.([]any)
		return rebaseList(base, ours, theirs)
	}
	return ours
}

func rebaseList(base, ours, theirs []any) []any {
	key := listKey(base, ours, theirs)
	oursInBase := align(key, base, ours)
	theirsInBase := align(key, base, theirs)
	result := []any{}
	placed := make([]bool, len(ours))
	baseInOurs, added := slices.Repeat([]int{-1}, len(base)), pool{}
	for o, b := range oursInBase {
		if b >= 0 {
			baseInOurs[b] = o
		} else {
			added.add(itemID(key, ours[o]), o)
		}
	}
	for i, item := range theirs {
		b := theirsInBase[i]
		if b < 0 {
			// They added it. If we added the same item, it is there once.
			if o := added.take(itemID(key, item)); o >= 0 {
				item, placed[o] = ours[o], true
			}
			result = append(result, item)
			continue
		}
		o := baseInOurs[b]
		switch {
		case o < 0: // We removed it.
			continue
		case reflect.DeepEqual(base[b], ours[o]):
		case key == "type": // A condition is atomic: never half ours and half theirs.
			item = ours[o]
		default:
			item = rebase(base[b], ours[o], item)
		}
		result, placed[o] = append(result, item), true
	}
	for o, item := range ours {
		if b := oursInBase[o]; !placed[o] && (b < 0 || !reflect.DeepEqual(base[b], item)) {
			result = append(result, item)
		}
	}
	return result
}

func emptyLike(v any) any {
	switch v.(type) {
	case map[string]any:
		return map[string]any{}
	case []any:
		return []any{}
	}
	return nil
}

func isEmpty(v any) bool { return reflect.DeepEqual(v, emptyLike(v)) }
