package applyoracle

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

func clone(obj object) object { return runtime.DeepCopyJSON(obj) }

// with returns a copy of obj that has value at path, and whatever leads there.
func with(obj object, path fieldpath.Path, value any) object {
	return put(clone(obj), path, runtime.DeepCopyJSONValue(value)).(object)
}

func put(in any, path fieldpath.Path, value any) any {
	if len(path) == 0 {
		return value
	}
	if name := path[0].FieldName; name != nil {
		fields, _ := in.(object)
		if fields == nil {
			fields = object{}
		}
		fields[*name] = put(fields[*name], path[1:], value)
		return fields
	}
	items, _ := in.([]any)
	i := slices.IndexFunc(items, selects(path[0]))
	if i < 0 {
		i, items = len(items), append(items, keyOf(path[0]))
	}
	items[i] = put(items[i], path[1:], value)
	return items
}

// without returns a copy of obj that has nothing at path.
func without(obj object, path fieldpath.Path) object { return cut(clone(obj), path).(object) }

func cut(in any, path fieldpath.Path) any {
	switch in := in.(type) {
	case object:
		if name := path[0].FieldName; name != nil && len(path) == 1 {
			delete(in, *name)
		} else if name != nil && in[*name] != nil {
			in[*name] = cut(in[*name], path[1:])
		}
	case []any:
		if len(path) == 1 {
			return slices.DeleteFunc(in, selects(path[0]))
		}
		if i := slices.IndexFunc(in, selects(path[0])); i >= 0 {
			in[i] = cut(in[i], path[1:])
		}
	}
	return in
}

// keyOf returns the least list item that element selects.
func keyOf(element fieldpath.PathElement) any {
	if element.Key == nil {
		return (*element.Value).Unstructured()
	}
	key := object{}
	for _, field := range *element.Key {
		key[field.Name] = field.Value.Unstructured()
	}
	return key
}

func selects(element fieldpath.PathElement) func(item any) bool {
	return func(item any) bool {
		if element.Key == nil {
			return element.Value != nil && item == keyOf(element)
		}
		fields, _ := item.(object)
		for name, want := range keyOf(element).(object) {
			if fmt.Sprint(fields[name]) != fmt.Sprint(want) {
				return false
			}
		}
		return true
	}
}
