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

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	root := openObject()
	if t != nil {
		root = withConditions(t, nil)
	}
	s, errs := compile(fmt.Sprint(t, " ", typesSeen.Add(1)), &root, nil)
	if errs != nil {
		panic(errs.ToAggregate()) // withConditions makes only valid schemas
	}
	s.goType = t
	known, _ := byType.LoadOrStore(t, s)
	return known.(*Schema)
}

func openObject() props {
	return props{Type: "object", XPreserveUnknownFields: new(true), Properties: map[string]props{}}
}

// withConditions returns an open object whose properties lead to t's lists of conditions.
func withConditions(t reflect.Type, outer []reflect.Type) props {
	s := openObject()
	if t = indirect(t); t.Kind() != reflect.Struct || slices.Contains(outer, t) {
		return s
	}
	for name, member := range jsonFields(t, nil) {
		if outer == nil && slices.Contains(typeAndObjectMeta(), name) {
			continue
		}
		if member.Kind() == reflect.Slice && member.Elem() == reflect.TypeFor[metav1.Condition]() {
			condition := openObject()
			condition.Properties["type"], condition.Required = props{Type: "string"}, []string{"type"}
			s.Properties[name] = props{
				Type: "array", XListType: new("map"), XListMapKeys: []string{"type"}, Items: &apiextensions.JSONSchemaPropsOrArray{Schema: &condition},
			}
		} else if child := withConditions(member, append(outer, t)); len(child.Properties) > 0 {
			s.Properties[name] = child
		}
	}
	return s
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
