// Package fieldset predicts what a server-side apply does to an object, from the fields that
// it names and those that each manager owns in managedFields.
package fieldset

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/typed"
)

// Named returns the fields that an apply of an API struct sets, spelt as by encoding/json: all but
// the zero values. A pointer to a zero value counts as set. So does a number or bool without omitempty
// in a custom type, and what [typed.BlankOf] accepts. Unstructured content is named whole.
func Named(obj object.Object) (map[string]any, error) {
	if _, ok := obj.(runtime.Unstructured); ok {
		return object.JSON(obj)
	}
	if fields := typed.Named(obj, nil); fields != nil {
		return fields, nil
	}
	return naming{dropZeros: true}.byJSON(obj)
}

// Configured is [Named] for an apply configuration, in which zero values count.
func Configured(config runtime.ApplyConfiguration) (map[string]any, error) {
	return naming{}.byJSON(config)
}

// View returns a stored object in the form of [Named]. Only its labels may be modified.
// It may leave out the status and, unless within is nil, what that does not own.
func View(obj object.Object, within *Owned) (map[string]any, error) {
	if u, ok := obj.(runtime.Unstructured); ok {
		fields := maps.Clone(u.UnstructuredContent())
		metadata := maps.Clone(object.Section(fields, "metadata"))
		if labels, ok := metadata["labels"].(map[string]any); ok {
			metadata["labels"] = maps.Clone(labels)
		}
		fields["metadata"] = metadata
		return fields, nil
	}
	if within != nil {
		if fields := typed.Named(obj, within.selection); fields != nil {
			return fields, nil
		}
	}
	return Named(object.WithoutStatus(obj))
}

// naming corrects the JSON form of a Go value, which it walks together with that value.
type naming struct{ dropZeros bool }

func (n naming) byJSON(value any) (map[string]any, error) {
	fields, err := object.JSON(value)
	if err == nil {
		n.walk(reflect.ValueOf(value), fields)
	}
	return fields, err
}

func (n naming) walk(v reflect.Value, encoded any) {
	if v = reflect.Indirect(v); !v.IsValid() || reflect.PointerTo(v.Type()).Implements(reflect.TypeFor[json.Marshaler]()) {
		return
	}
	switch encoded := encoded.(type) {
	case []any:
		if v.Kind() == reflect.Slice && v.Len() == len(encoded) {
			for i, item := range encoded {
				n.walk(v.Index(i), item)
			}
		}
	case map[string]any:
		if v.Kind() == reflect.Struct {
			n.walkStruct(v, encoded)
		} else if v.Kind() == reflect.Map && v.Type().Key().Kind() == reflect.String {
			for key, value := range v.Seq2() {
				n.walk(value, encoded[key.String()])
			}
		}
	}
}

// walkStruct takes embedded structs last, since an outer field hides theirs of the same name.
func (n naming) walkStruct(outer reflect.Value, encoded map[string]any) {
	seen := map[string]bool{}
	for structs := []reflect.Value{outer}; len(structs) > 0; structs = structs[1:] {
		v := structs[0]
		builtIn := strings.HasPrefix(v.Type().PkgPath(), "k8s.io/api")
		for i := range v.NumField() {
			field, value := v.Type().Field(i), v.Field(i)
			name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
			if embedded := reflect.Indirect(value); name == "" && field.Anonymous && (!embedded.IsValid() || embedded.Kind() == reflect.Struct) {
				if embedded.IsValid() {
					structs = append(structs, embedded)
				}
				continue
			}
			if name = cmp.Or(name, field.Name); field.IsExported() && field.Tag.Get("json") != "-" && !seen[name] {
				seen[name] = true
				optional := strings.Contains(options, "omitempty") || strings.Contains(options, "omitzero")
				member, present := encoded[name]
				if blank, ok := typed.BlankOf(value, !present, builtIn && outer.NumField() == 1); ok && optional != present {
					encoded[name] = blank
				} else if n.walk(value, member); member == nil || n.dropZeros && value.IsZero() && (builtIn || optional || !typed.ZeroIsAValue(value, member)) {
					delete(encoded, name)
				}
			}
		}
	}
}
