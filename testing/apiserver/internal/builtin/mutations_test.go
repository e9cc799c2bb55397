package builtin_test

import (
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"math"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// mutation is one change at one place of a JSON object.
type mutation struct {
	path   []any // field names and list indexes
	what   string
	change func(old any) any // a nil result removes the field or the item
}

func (m mutation) String() string {
	var b strings.Builder
	for _, step := range m.path {
		if i, ok := step.(int); ok {
			fmt.Fprintf(&b, "[%d]", i)
		} else {
			fmt.Fprintf(&b, ".%s", step)
		}
	}
	return b.String() + " " + m.what
}

func (m mutation) apply(obj map[string]any) map[string]any {
	return rewrite(obj, m.path, m.change).(map[string]any)
}

// rewrite copies what lies on the path, and shares the rest.
func rewrite(value any, path []any, change func(any) any) any {
	if len(path) == 0 {
		return change(value)
	}
	if i, ok := path[0].(int); ok {
		list, _ := value.([]any)
		if i >= len(list) {
			return value
		}
		list = slices.Clone(list)
		list[i] = rewrite(list[i], path[1:], change)
		return slices.DeleteFunc(list, func(item any) bool { return item == nil })
	}
	old, _ := value.(map[string]any)
	fields, name := map[string]any{}, path[0].(string)
	maps.Copy(fields, old)
	if fields[name] = rewrite(fields[name], path[1:], change); fields[name] == nil {
		delete(fields, name)
	}
	return fields
}

// mutator derives mutations from the Go type of an object.
type mutator struct {
	t      *testing.T
	donors map[reflect.Type]any           // a valid value of each type, from the samples
	enums  map[string]map[string][]string // by package and type
}

func newMutator(t *testing.T, samples []sample) *mutator {
	m := &mutator{t: t, donors: map[reflect.Type]any{}, enums: map[string]map[string][]string{}}
	for _, s := range samples {
		walk(s.goType, s.Object, nil, func(typ reflect.Type, value any, _ []any) {
			if m.donors[typ] == nil && value != nil {
				m.donors[typ] = value
			}
		})
	}
	return m
}

// walk visits every value, and with nil every field that a struct lacks.
func walk(typ reflect.Type, value any, path []any, visit func(reflect.Type, any, []any)) {
	if typ.Kind() == reflect.Pointer {
		typ = typ.Elem()
	}
	visit(typ, value, path)
	below := func(step any) []any { return append(slices.Clip(path), step) }
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			walk(typ.Elem(), item, below(i), visit)
		}
	case map[string]any:
		if typ.Kind() == reflect.Map {
			for _, key := range slices.Sorted(maps.Keys(value)) {
				walk(typ.Elem(), value[key], below(key), visit)
			}
			return
		}
		for _, f := range reflect.VisibleFields(typ) {
			name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
			if name != "" && inlined(typ, f) {
				walk(f.Type, value[name], below(name), visit)
			}
		}
	}
}

// inlined reports whether JSON has f directly in typ.
func inlined(typ reflect.Type, f reflect.StructField) bool {
	for i := 1; i < len(f.Index); i++ {
		if name, _, _ := strings.Cut(typ.FieldByIndex(f.Index[:i]).Tag.Get("json"), ","); name != "" {
			return false
		}
	}
	return true
}

// mutations returns all for obj. A field that the items of a list lack is added to the first only,
// since the 30 sources that each volume lacks would outnumber all else.
func (m *mutator) mutations(typ reflect.Type, obj map[string]any) (all []mutation) {
	added := map[string]bool{}
	walk(typ, obj, nil, func(typ reflect.Type, value any, path []any) {
		add := func(what string, change func(any) any) { all = append(all, mutation{path, what, change}) }
		if value != nil {
			add("removed", func(any) any { return nil })
		} else if place := fmt.Sprint(slices.DeleteFunc(slices.Clone(path), isIndex)); added[place] {
			return
		} else {
			added[place] = true
		}
		seen := map[string]bool{encode(value): true}
		for _, v := range m.values(typ, value == nil) {
			if text := encode(v); !seen[text] {
				seen[text] = true
				add("= "+text, func(any) any { return runtime.DeepCopyJSONValue(v) })
			}
		}
		if list, _ := value.([]any); len(list) > 0 {
			add("with its first item twice", func(old any) any { list, _ := old.([]any); return slices.Concat(list, list[:min(1, len(list))]) })
			if len(list) > 1 {
				add("reversed", func(old any) any {
					list, _ := old.([]any)
					list = slices.Clone(list)
					slices.Reverse(list)
					return list
				})
			}
		}
		if typ.Kind() == reflect.Map {
			for _, key := range append([]string{"other", "example.org/other", "Bad key!"}, m.enum(typ.Key())...) {
				if fields, _ := value.(map[string]any); fields[key] == nil {
					all = append(all, mutation{append(slices.Clip(path), key), "added", func(any) any { return m.values(typ.Elem(), true)[0] }})
				}
			}
		}
	})
	return slices.DeleteFunc(all, func(m mutation) bool { return len(m.path) == 0 })
}

func isIndex(step any) bool {
	_, ok := step.(int)
	return ok
}

// values returns what to try in a field. The first is the most ordinary.
func (m *mutator) values(typ reflect.Type, absent bool) []any {
	switch typ {
	case reflect.TypeFor[intstr.IntOrString]():
		return []any{int64(2), int64(0), int64(-1), int64(70000), "other", "Bad value!", "0%", "50%", "200%"}
	case reflect.TypeFor[resource.Quantity]():
		return []any{"2", "0", "-1", "0.0001", "100Ti"}
	case reflect.TypeFor[metav1.Time]():
		return []any{"2001-01-01T00:00:00Z", "2099-01-01T00:00:00Z"}
	case reflect.TypeFor[[]byte]():
		return []any{"b3RoZXI=", ""}
	}
	switch typ.Kind() {
	case reflect.Pointer:
		return m.values(typ.Elem(), absent)
	case reflect.Bool:
		return []any{true, false}
	case reflect.Int32:
		return []any{int64(2), int64(0), int64(-1), int64(math.MaxInt32)}
	case reflect.Int64:
		return []any{int64(2), int64(0), int64(-1), int64(math.MaxInt64)}
	case reflect.String:
		values := []any{"other", "", "Bad value!"}
		constants := m.enum(typ)
		for _, constant := range constants {
			values = append(values, constant)
		}
		if len(constants) == 0 {
			values = append(values, "/a/../b", strings.Repeat("x", 254))
		}
		return values
	case reflect.Slice:
		if !absent {
			return []any{[]any{}}
		}
		var lists []any
		for _, item := range m.values(typ.Elem(), true) {
			lists = append(lists, []any{item})
		}
		return lists
	case reflect.Struct:
		if absent {
			return []any{m.filled(typ), map[string]any{}}
		}
	}
	return []any{map[string]any{}}
}

// filled returns a struct from a sample, or else one with all its plain fields set.
func (m *mutator) filled(typ reflect.Type) any {
	if donor := m.donors[typ]; donor != nil {
		return donor
	}
	fields := map[string]any{}
	walk(typ, fields, nil, func(field reflect.Type, _ any, path []any) {
		if len(path) == 1 && !slices.Contains([]reflect.Kind{reflect.Struct, reflect.Slice, reflect.Map}, field.Kind()) {
			fields[path[0].(string)] = m.values(field, true)[0]
		}
	})
	return fields
}

// enum returns the first dozen constants of a string type. Reflection does not see
// constants, so they come from the source of the type's package.
func (m *mutator) enum(typ reflect.Type) []string {
	pkg := typ.PkgPath()
	if pkg != "" && m.enums[pkg] == nil {
		m.enums[pkg] = map[string][]string{}
		dir, err := exec.Command("go", "list", "-find", "-f", "{{.Dir}}", pkg).Output()
		check(m.t, err)
		files, err := filepath.Glob(filepath.Join(strings.TrimSpace(string(dir)), "types.go"))
		check(m.t, err)
		for _, name := range files {
			file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
			check(m.t, err)
			for node := range ast.Preorder(file) {
				if spec, ok := node.(*ast.ValueSpec); ok && spec.Type != nil && len(spec.Values) == 1 {
					if literal, ok := spec.Values[0].(*ast.BasicLit); ok && literal.Kind == token.STRING {
						value, _ := strconv.Unquote(literal.Value)
						m.enums[pkg][fmt.Sprint(spec.Type)] = append(m.enums[pkg][fmt.Sprint(spec.Type)], value)
					}
				}
			}
		}
	}
	constants := m.enums[pkg][typ.Name()]
	return constants[:min(len(constants), 12)]
}

func encode(value any) string {
	data, _ := json.Marshal(value) // JSON data always encodes
	return string(data)
}
