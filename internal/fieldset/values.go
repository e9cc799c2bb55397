package fieldset

import (
	"slices"

	"github.com/evenkeel-dev/evenkeel/internal/typed"
)

func unwrap(value any) any {
	if blank, ok := value.(typed.Blank); ok {
		return blank.Value
	}
	return value
}

func isBlank(value any) bool {
	_, ok := value.(typed.Blank)
	return ok
}

func asMap(value any) map[string]any {
	fields, _ := unwrap(value).(map[string]any)
	return fields
}

func asList(value any) []any {
	list, _ := unwrap(value).([]any)
	return list
}

// IsEmpty reports whether a JSON value is null, zero, or has nothing in it but [typed.Blank] values.
func IsEmpty(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, member := range value {
			if !isBlank(member) {
				return false
			}
		}
		return true
	case []any:
		return len(value) == 0
	}
	return isBlank(value) || value == nil || value == "" || value == false || value == int64(0)
}

// plain returns a deep copy of a JSON value, with each [typed.Blank] replaced by what it stands for.
func plain(value any) any {
	switch value := unwrap(value).(type) {
	case map[string]any:
		copied := make(map[string]any, len(value))
		for name, member := range value {
			copied[name] = plain(member)
		}
		return copied
	case []any:
		copied := make([]any, len(value))
		for i, item := range value {
			copied[i] = plain(item)
		}
		return copied
	default:
		return value
	}
}

// Without returns a deep copy of an object that lacks the values at the given paths.
func Without(fields map[string]any, paths []Path) map[string]any {
	copied := asMap(plain(fields))
	for _, p := range paths { // Items are only marked at first, so that the indexes hold.
		parent, last := p[:len(p)-1].In(copied), p[len(p)-1]
		if list := asList(parent); last.Item != nil && last.Index < len(list) {
			list[last.Index] = removed{}
		} else if last.Item == nil {
			delete(asMap(parent), last.Field)
		}
	}
	sweep(copied)
	return copied
}

// With returns a deep copy of an object that has a value at each of the paths, whose parents exist.
func With(fields map[string]any, paths []Path) map[string]any {
	copied := asMap(plain(fields))
	for _, p := range paths {
		asMap(p[:len(p)-1].In(copied))[p[len(p)-1].Field] = ""
	}
	return copied
}

type removed struct{}

func sweep(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for name, member := range value {
			value[name] = sweep(member)
		}
	case []any:
		for i, item := range value {
			value[i] = sweep(item)
		}
		return slices.DeleteFunc(value, func(item any) bool { return item == removed{} })
	}
	return value
}

func hasOnlyEmptyLists(value any) bool {
	for _, member := range asMap(value) {
		if list, ok := unwrap(member).([]any); ok && len(list) > 0 || !ok && !hasOnlyEmptyLists(member) {
			return false
		}
	}
	return len(asMap(value)) > 0
}
