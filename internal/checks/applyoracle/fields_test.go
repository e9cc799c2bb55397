package applyoracle

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/schema"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// field is a part of an object that can have an owner.
type field struct {
	path  fieldpath.Path
	value any
	// leaf is set for a scalar or an atomic value, which has no fields of its own.
	leaf bool
	// index is the position of a list item.
	index int
}

func (f field) isItem() bool { return f.path[len(f.path)-1].FieldName == nil }

func (f field) isEmpty() bool { return slices.Contains([]string{"[]", "{}", `""`}, compact(f.value)) }

func (f field) parent() string { return f.path[:len(f.path)-1].String() }

// name returns the last field name in the path.
func (f field) name() string {
	for _, element := range slices.Backward(f.path) {
		if element.FieldName != nil {
			return *element.FieldName
		}
	}
	return ""
}

// fields are those of one object, by the text of their paths.
type fields map[string]field

func (fs fields) has(path string) bool { return fs[path].path != nil }

// paths returns each path before those below it.
func (fs fields) paths() []string { return slices.Sorted(maps.Keys(fs)) }

func (fs fields) below(path string) []string {
	return slices.DeleteFunc(fs.paths(), func(p string) bool { return !isBelow(p, path) })
}

func isBelow(path, parent string) bool {
	return strings.HasPrefix(path, parent+".") || strings.HasPrefix(path, parent+"[")
}

// agree reports whether both lack path, or both have it and, for a leaf, the same value.
func (fs fields) agree(other fields, path string) bool {
	a, b := fs[path], other[path]
	return fs.has(path) == other.has(path) && a.leaf == b.leaf && (!a.leaf || reflect.DeepEqual(a.value, b.value))
}

func (fs fields) show(path string) string {
	if !fs.has(path) {
		return "absent"
	}
	return compact(fs[path].value)
}

func compact(v any) string {
	text, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// shape says which parts of a value are atomic, and which lists have keys.
type shape struct {
	types *schema.Schema
	ref   schema.TypeRef
}

func (s shape) field(name string) shape {
	atom, _ := s.types.Resolve(s.ref)
	if f, ok := atom.FindField(name); ok {
		return shape{s.types, f.Type}
	}
	return shape{s.types, atom.Map.ElementType}
}

// collect adds v, which lies at path, and all its parts.
func (s shape) collect(into fields, path fieldpath.Path, v any, index int) {
	atom, _ := s.types.Resolve(s.ref)
	members, isMap := v.(object)
	items, isList := v.([]any)
	isMap = isMap && atom.Map != nil && atom.Map.ElementRelationship != schema.Atomic
	isList = isList && atom.List != nil && atom.List.ElementRelationship == schema.Associative
	into[path.String()] = field{path, v, !isMap && !isList, index}
	switch {
	case isMap:
		for name, member := range members {
			s.field(name).collect(into, append(path.Copy(), fieldpath.PathElement{FieldName: &name}), member, 0)
		}
	case isList:
		each := shape{s.types, atom.List.ElementType}
		for i, item := range slices.Backward(items) { // Of repeated keys the last counts.
			if at := append(path.Copy(), each.element(item, atom.Keys)); !into.has(at.String()) {
				each.collect(into, at, item, i)
			}
		}
	}
}

func (s shape) element(item any, keys []string) fieldpath.PathElement {
	if len(keys) == 0 {
		return fieldpath.PathElement{Value: new(value.NewValueInterface(item))}
	}
	atom, _ := s.types.Resolve(s.ref)
	var key value.FieldList
	for _, name := range keys {
		v, given := item.(object)[name]
		if declared, _ := atom.FindField(name); !given {
			v = declared.Default
		}
		key = append(key, value.Field{Name: name, Value: value.NewValueInterface(v)})
	}
	key.Sort()
	return fieldpath.PathElement{Key: &key}
}
