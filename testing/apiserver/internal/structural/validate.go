package structural

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
	openapierrors "k8s.io/kube-openapi/pkg/validation/errors"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
)

// Validate checks a whole object. Old is nil on a create. On an update, a
// mistake that old has too is let through, so that an object stays writable
// after its schema was tightened. A required field may stay absent only from a
// value that is unchanged.
func (s *Schema) Validate(object, old map[string]any) field.ErrorList {
	errs := s.validate(object)
	if len(errs) > 0 && old != nil {
		known := map[string]bool{}
		for _, err := range s.validate(old) {
			known[err.Error()] = true
		}
		same := unchanged{}
		same.collect(s.root, object, old, nil)
		errs = slices.DeleteFunc(errs, func(err *field.Error) bool {
			return known[err.Error()] && (err.Type != field.ErrorTypeRequired || same.holds(err.Field))
		})
	}
	slices.SortFunc(errs, func(a, b *field.Error) int { return strings.Compare(a.Error(), b.Error()) })
	return errs
}

// unchanged is the set of paths of the values that an update leaves as they were.
type unchanged map[string]bool

// collect looks into a list only if it is keyed, since other items have no old value.
func (u unchanged) collect(n *node, value, old any, path *field.Path) {
	if reflect.DeepEqual(value, old) {
		u[path.String()] = true
		return
	}
	switch value := value.(type) {
	case map[string]any:
		old, _ := old.(map[string]any)
		for name, member := range value {
			if child := n.child(name); child != nil {
				u.collect(child, member, old[name], path.Child(name))
			}
		}
	case []any:
		old, _ := old.([]any)
		for i := range min(len(value), len(old)) {
			if n.listType == "map" && n.items != nil && reflect.DeepEqual(n.identity(value[i]), n.identity(old[i])) {
				u.collect(n.items, value[i], old[i], path.Index(i))
			}
		}
	}
}

// holds reports whether path lies within an unchanged value.
func (u unchanged) holds(path string) bool {
	for i, c := range path {
		if (c == '.' || c == '[') && u[path[:i]] {
			return true
		}
	}
	return u[(*field.Path)(nil).String()]
}

func (s *Schema) validate(object map[string]any) field.ErrorList {
	return append(validateValue(s.source, object, nil), s.root.validateExtensions(object, nil)...)
}

func validateValue(s *spec.Schema, value any, root *field.Path) (errs field.ErrorList) {
	for _, err := range validate.NewSchemaValidator(s, nil, "", strfmt.Default).Validate(value).Errors {
		v, ok := errors.AsType[*openapierrors.Validation](err)
		if !ok {
			errs = append(errs, field.Invalid(root, "", err.Error()))
			continue
		}
		path := root
		if name := strings.TrimPrefix(v.Name, "."); name != "" {
			path = root.Child(name)
		}
		errs = append(errs, fieldError(v, path))
	}
	return errs
}

func fieldError(v *openapierrors.Validation, path *field.Path) *field.Error {
	value := v.Value
	if value == nil {
		value = ""
	}
	limit, _ := v.Valid.(int64)
	switch v.Code() {
	case openapierrors.RequiredFailCode:
		return field.Required(path, "")
	case openapierrors.EnumFailCode:
		var allowed []string
		for _, option := range v.Values {
			text, ok := option.(string)
			if !ok {
				text = encode(option)
			}
			allowed = append(allowed, text)
		}
		return field.NotSupported(path, v.Value, allowed)
	case openapierrors.TooLongFailCode:
		return field.TooLong(path, "", int(limit))
	case openapierrors.MaxItemsFailCode, openapierrors.TooManyPropertiesCode:
		actual, _ := v.Value.(int64)
		return field.TooMany(path, int(actual), int(limit))
	case openapierrors.InvalidTypeCode:
		return field.TypeInvalid(path, value, v.Error())
	}
	return field.Invalid(path, value, v.Error())
}

// validateExtensions checks what OpenAPI cannot say: that the items of sets
// and keyed lists are unique, and that embedded resources name their kind.
func (n *node) validateExtensions(value any, path *field.Path) (errs field.ErrorList) {
	switch value := value.(type) {
	case map[string]any:
		if n.resource && path != nil {
			for _, name := range []string{"apiVersion", "kind"} {
				if value[name] == nil {
					errs = append(errs, field.Required(path.Child(name), ""))
				}
			}
		}
		for name, v := range value {
			if child := n.child(name); child != nil {
				errs = append(errs, child.validateExtensions(v, path.Child(name))...)
			}
		}
	case []any:
		seen := map[string]int{}
		for i, item := range value {
			if n.listType == "set" || n.listType == "map" {
				identity := n.identity(item)
				key := encode(identity)
				if seen[key]++; seen[key] == 2 {
					errs = append(errs, field.Duplicate(path.Index(i), identity))
				}
			}
			if n.items != nil {
				errs = append(errs, n.items.validateExtensions(item, path.Index(i))...)
			}
		}
	}
	return errs
}

// identity returns the part of a list item that must be unique.
func (n *node) identity(item any) any {
	fields, ok := item.(map[string]any)
	if n.listType != "map" || !ok {
		return item
	}
	keys := map[string]any{}
	for _, name := range n.listKeys {
		if v, ok := fields[name]; ok {
			keys[name] = v
		}
	}
	return keys
}

func encode(value any) string {
	data, _ := json.Marshal(value) // it was decoded from JSON
	return string(data)
}
