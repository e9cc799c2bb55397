// Package object looks inside API objects whose Go type is known only at run
// time.
package object

import (
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/evenkeel-dev/evenkeel/internal/typed"
)

// Object is an API object with metadata.
type Object interface {
	metav1.Object
	runtime.Object
}

// Key names an object within its resource.
type Key = types.NamespacedName

// KeyOf returns the key of obj.
func KeyOf(obj metav1.Object) Key {
	return Key{Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

// Name formats key as kubectl does, with no slash for a cluster-scoped object.
func Name(key Key) string {
	if key.Namespace == "" {
		return key.Name
	}
	return key.String()
}

// Copy returns a deep copy of obj.
func Copy(obj Object) Object { return obj.DeepCopyObject().(Object) }

// Fields returns v, which must encode as a JSON object or null, as maps and slices that share
// nothing with it. Null fields are left out, as the API server treats them as absent.
func Fields(v any) (map[string]any, error) {
	if fields := typed.Fields(v); fields != nil {
		return fields, nil
	}
	return fieldsByJSON(v)
}

func fieldsByJSON(v any) (map[string]any, error) {
	fields, err := JSON(v)
	dropNulls(fields)
	return fields, err
}

// JSON is like [Fields], but keeps the nulls.
func JSON(v any) (map[string]any, error) {
	data, err := json.Marshal(v)
	if err != nil {
		return nil, fmt.Errorf("encoding %T: %w", v, err)
	}
	var fields map[string]any
	if err := utiljson.Unmarshal(data, &fields); err != nil {
		return nil, fmt.Errorf("%T does not encode as a JSON object: %w", v, err)
	}
	if fields == nil {
		fields = map[string]any{}
	}
	return fields, nil
}

func dropNulls(v any) {
	switch v := v.(type) {
	case map[string]any:
		for name, value := range v {
			if value == nil {
				delete(v, name)
			}
			dropNulls(value)
		}
	case []any:
		for _, item := range v {
			dropNulls(item)
		}
	}
}

// Section returns the map under name in fields, adding it if it is absent.
func Section(fields map[string]any, name string) map[string]any {
	section, ok := fields[name].(map[string]any)
	if !ok {
		section = map[string]any{}
		fields[name] = section
	}
	return section
}

// FromFields decodes fields into the struct that into points to. An unknown field is an error.
func FromFields(fields map[string]any, into any) error {
	if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(fields, into, true); err != nil {
		return fmt.Errorf("decoding an object: %w", err)
	}
	return nil
}
