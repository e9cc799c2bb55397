package structural

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

var (
	// byType has the *Schema of each Go type that was asked for.
	byType sync.Map
	// typesSeen tells apart Go types of the same name, such as those local to two tests.
	typesSeen atomic.Int64
)

// ForType returns a schema that keeps every field. Markers are comments, which
// reflection cannot see, so all that it learns from t, which may be nil, is
// where the lists of metav1.Condition are: those are keyed by type.
func ForType(t reflect.Type) *Schema {
	if known, ok := byType.Load(t); ok {
		return known.(*Schema)
	}
	source := openObject()
	if t != nil {
		addConditions(source, t, nil)
	}
	root := compile(source, nil, new(field.ErrorList))
	root.resource = true
	s, _ := byType.LoadOrStore(t, &Schema{id: fmt.Sprint(t, " ", typesSeen.Add(1)), goType: t, source: source, root: root})
	return s.(*Schema)
}

func openObject() *spec.Schema {
	s := object()
	s.AddExtension(preserveUnknown, true)
	return s
}

func addConditions(s *spec.Schema, t reflect.Type, outer []reflect.Type) {
	if t = indirect(t); t.Kind() != reflect.Struct || slices.Contains(outer, t) {
		return
	}
	for name, member := range jsonFields(t, nil) {
		if member.Kind() == reflect.Slice && member.Elem() == reflect.TypeFor[metav1.Condition]() {
			s.SetProperty(name, keyedList(withStrings(openObject(), "type").WithRequired("type"), "type"))
			continue
		}
		child := openObject()
		if addConditions(child, member, append(outer, t)); len(child.Properties) > 0 {
			s.SetProperty(name, *child)
		}
	}
}

func indirect(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t
}

// jsonFields returns the types of a struct's fields by their names in JSON.
// Outer has the structs that embed it.
func jsonFields(t reflect.Type, outer []reflect.Type) map[string]reflect.Type {
	own, all := map[string]reflect.Type{}, map[string]reflect.Type{}
	outer = append(outer, t)
	for f := range t.Fields() {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		if inner := indirect(f.Type); name == "" && f.Anonymous && inner.Kind() == reflect.Struct {
			if !slices.Contains(outer, inner) {
				maps.Copy(all, jsonFields(inner, outer))
			}
		} else if name != "-" && f.IsExported() {
			own[cmp.Or(name, f.Name)] = f.Type
		}
	}
	maps.Copy(all, own)
	return all
}
