// Package fieldset compares the fields that a server-side apply sets with those that its
// manager owns in managedFields, to tell whether the apply would change anything.
package fieldset

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/typed"
)

// Named returns the fields that an apply of an API struct should set: all but the zero
// values. A pointer to a zero value counts as set. So does a number or bool without
// omitempty in a custom type, whose schema requires it.
func Named(obj object.Object) (map[string]any, error) {
	if _, ok := obj.(runtime.Unstructured); ok {
		return object.Fields(obj)
	}
	if fields := typed.Named(obj, nil); fields != nil {
		return fields, nil
	}
	return namedByConverter(obj)
}

// NamedOf is like [Named], but may leave out the fields that o does not own.
func (o *Owned) NamedOf(obj object.Object) (map[string]any, error) {
	if o == nil {
		return nil, nil
	}
	if fields := typed.Named(obj, o.selection); fields != nil {
		return fields, nil
	}
	return Named(object.WithoutStatus(obj))
}

func namedByConverter(obj object.Object) (map[string]any, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	if err != nil {
		return nil, fmt.Errorf("encoding %T: %w", obj, err)
	}
	dropUnset(reflect.ValueOf(obj), fields)
	return fields, nil
}

// dropUnset walks a Go value and its JSON form together.
func dropUnset(v reflect.Value, encoded any) {
	if v = reflect.Indirect(v); !v.IsValid() {
		return
	}
	switch encoded := encoded.(type) {
	case []any:
		if v.Kind() == reflect.Slice && v.Len() == len(encoded) {
			for i, item := range encoded {
				dropUnset(v.Index(i), item)
			}
		}
	case map[string]any:
		switch {
		case reflect.PointerTo(v.Type()).Implements(reflect.TypeFor[json.Marshaler]()):
		case v.Kind() == reflect.Struct:
			dropUnsetFields(v, encoded)
		case v.Kind() == reflect.Map && v.Type().Key().Kind() == reflect.String:
			for key, value := range v.Seq2() {
				dropUnset(value, encoded[key.String()])
			}
		}
	}
}

func dropUnsetFields(v reflect.Value, encoded map[string]any) {
	builtIn := strings.HasPrefix(v.Type().PkgPath(), "k8s.io/api")
	for i := range v.NumField() {
		field, value := v.Type().Field(i), v.Field(i)
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" && field.Anonymous {
			dropUnset(value, encoded)
			continue
		}
		if name == "" {
			name = field.Name
		}
		encodedValue, present := encoded[name]
		if !present {
			continue
		}
		dropUnset(value, encodedValue)
		required := !builtIn && !strings.Contains(options, "omit") && typed.ZeroIsAValue(value, encodedValue)
		if encodedValue == nil || value.IsZero() && !required {
			delete(encoded, name)
		}
	}
}

// Normalize removes from body what only the server sets, and what identifies the
// object rather than describes it.
func Normalize(body map[string]any, kind schema.GroupVersionKind) error {
	for _, name := range [...]string{"apiVersion", "kind", "status"} {
		delete(body, name)
	}
	metadata := object.Section(body, "metadata")
	for name := range metadata {
		switch name {
		case "labels", "annotations", "finalizers", "ownerReferences":
		default:
			delete(metadata, name)
		}
	}
	if len(metadata) == 0 {
		delete(body, "metadata")
	}
	if kind.Group == "" && kind.Kind == "Secret" {
		return foldStringData(body)
	}
	return nil
}

// foldStringData is needed because the server records stringData as owned but
// stores data, so a key dropped from stringData would stay for ever.
func foldStringData(secret map[string]any) error {
	for _, name := range [...]string{"data", "stringData"} {
		pairs, isMap := secret[name].(map[string]any)
		if !isMap && secret[name] != nil {
			return fmt.Errorf("%s is not a map of strings", name)
		}
		for _, key := range slices.Sorted(maps.Keys(pairs)) {
			if _, isText := pairs[key].(string); !isText { // The error leaves out the value, which is secret.
				return fmt.Errorf("%s.%s is not a string; in YAML, put it in quotes", name, key)
			}
		}
	}
	plain, _ := secret["stringData"].(map[string]any)
	for key, value := range plain {
		object.Section(secret, "data")[key] = base64.StdEncoding.EncodeToString([]byte(value.(string)))
	}
	delete(secret, "stringData")
	return nil
}
