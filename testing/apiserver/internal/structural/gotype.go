package structural

import (
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

// ForType returns a schema that keeps every field. Markers are comments, which
// reflection cannot see, so all that it learns from t, which may be nil, is
// where the lists of metav1.Condition are: those are keyed by type.
func ForType(t reflect.Type) *Schema {
	source := openObject()
	if t != nil {
		addConditions(source, t, nil)
	}
	root := compile(source, nil, new(field.ErrorList))
	root.resource = true
	return &Schema{source: source, root: root}
}

func openObject() *spec.Schema {
	s := object()
	s.AddExtension(preserveUnknown, true)
	return s
}

func addConditions(s *spec.Schema, t reflect.Type, outer []reflect.Type) {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || slices.Contains(outer, t) {
		return
	}
	outer = append(outer, t)
	for f := range t.Fields() {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		if name == "" && f.Anonymous {
			addConditions(s, f.Type, outer)
			continue
		}
		if name == "-" || !f.IsExported() {
			continue
		}
		if name == "" {
			name = f.Name
		}
		if f.Type.Kind() == reflect.Slice && f.Type.Elem() == reflect.TypeFor[metav1.Condition]() {
			s.SetProperty(name, keyedList(withStrings(openObject(), "type").WithRequired("type"), "type"))
			continue
		}
		child := openObject()
		if addConditions(child, f.Type, outer); len(child.Properties) > 0 {
			s.SetProperty(name, *child)
		}
	}
}
