// Package diff names the fields in which two objects differ.
package diff

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// Change is one field that differs. A side is nil where the field is absent.
type Change struct {
	Path          string
	Before, After any
}

// Changes prints as one short line.
type Changes []Change

func (changes Changes) String() string {
	const shown = 4
	var parts []string
	for _, c := range changes[:min(len(changes), shown)] {
		parts = append(parts, fmt.Sprintf("%s %s -> %s", c.Path, brief(c.Before), brief(c.After)))
	}
	if more := len(changes) - shown; more > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", more))
	}
	if len(parts) == 0 {
		return "only managedFields changed"
	}
	return strings.Join(parts, ", ")
}

func brief(v any) string {
	const limit = 120
	if v == nil {
		return "(absent)"
	}
	var data strings.Builder
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v) // It came from JSON.
	text := []rune(strings.TrimSpace(data.String()))
	if len(text) > limit {
		return string(text[:limit]) + "..."
	}
	return string(text)
}

// Fields compares two objects, except for resourceVersion, generation and managedFields.
func Fields(before, after map[string]any) Changes {
	return slices.DeleteFunc(walk(nil, "", before, after), func(c Change) bool {
		return c.Path == "metadata.resourceVersion" || c.Path == "metadata.generation" || strings.HasPrefix(c.Path, "metadata.managedFields")
	})
}

func walk(changes Changes, path string, before, after any) Changes {
	if reflect.DeepEqual(before, after) {
		return changes
	}
	was, wasMap := before.(map[string]any)
	is, isMap := after.(map[string]any)
	if (wasMap || before == nil) && (isMap || after == nil) && len(was)+len(is) > 0 {
		names := slices.AppendSeq(slices.Collect(maps.Keys(was)), maps.Keys(is))
		slices.Sort(names)
		for _, name := range slices.Compact(names) {
			changes = walk(changes, strings.TrimPrefix(path+"."+name, "."), was[name], is[name])
		}
		return changes
	}
	old, wasList := before.([]any)
	list, isList := after.([]any)
	switch {
	case !wasList || !isList:
		return append(changes, Change{path, before, after})
	case len(list) != len(old):
		return append(changes, unmatched(path, old, list)...)
	}
	for i := range list {
		changes = walk(changes, fmt.Sprintf("%s[%d]", path, i), old[i], list[i])
	}
	return changes
}

// unmatched names the elements that only one of two lists has.
func unmatched(path string, old, list []any) (changes Changes) {
	old = slices.Clone(old)
	type matched struct{}
	for i, item := range list {
		if j := slices.IndexFunc(old, func(was any) bool { return reflect.DeepEqual(was, item) }); j >= 0 {
			old[j] = matched{}
		} else {
			changes = append(changes, Change{fmt.Sprintf("%s[%d]", path, i), nil, item})
		}
	}
	for j, was := range old {
		if _, ok := was.(matched); !ok {
			changes = append(changes, Change{fmt.Sprintf("%s[%d]", path, j), was, nil})
		}
	}
	return changes
}
