// Package typed converts API structs from JSON and to maps, several times faster than
// apimachinery's general converters. It handles only the simple cases, which are nearly
// all. It gives exactly their result or none, and then the caller falls back on them.
package typed

import (
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// form is how values of a type are converted in one direction.
type form uint8

const (
	// unsupported types are left to the general converters.
	unsupported form = iota
	stringForm
	boolForm
	intForm
	pointerForm
	sliceForm
	mapForm
	structForm
	timeForm
	// customForm types have their own UnmarshalJSON or MarshalJSON.
	customForm
)

// plan caches what reflection says about a type. Plans are shared and never change.
type plan struct {
	goType         reflect.Type
	decode, encode form
	element        *plan
	fields         []field
	byName         map[string]*field
	// byPointer is set if MarshalJSON has a pointer receiver.
	byPointer bool
}

type field struct {
	name                string
	index               []int
	plan                *plan
	omitEmpty, omitZero bool
	// hasIsZero is set if the type has an IsZero method, which omitzero calls.
	hasIsZero bool
	// builtIn is set for a field of one of Kubernetes' own types.
	builtIn bool
}

var plans sync.Map // by reflect.Type

func planOf(t reflect.Type) *plan {
	if known, ok := plans.Load(t); ok {
		return known.(*plan)
	}
	p := planner{}.plan(t)
	plans.Store(t, p)
	return p
}

// planner holds the plans that are being built, since a type can be recursive.
type planner map[reflect.Type]*plan

func has[I any](t reflect.Type) bool { return reflect.PointerTo(t).Implements(reflect.TypeFor[I]()) }

func (b planner) plan(t reflect.Type) *plan {
	if p := b[t]; p != nil {
		return p
	}
	p := &plan{goType: t}
	b[t] = p
	if t == reflect.TypeFor[metav1.Time]() {
		p.decode, p.encode = timeForm, timeForm
		return p
	}
	plain := b.plainForm(p)
	p.decode, p.encode = plain, plain
	if has[json.Unmarshaler](t) {
		p.decode = customForm
	} else if has[encoding.TextUnmarshaler](t) {
		p.decode = unsupported
	}
	if has[json.Marshaler](t) {
		p.encode, p.byPointer = customForm, !t.Implements(reflect.TypeFor[json.Marshaler]())
	} else if has[encoding.TextMarshaler](t) || has[interface{ ToUnstructured() any }](t) {
		p.encode = unsupported
	}
	return p
}

func (b planner) plainForm(p *plan) form {
	switch t := p.goType; t.Kind() {
	case reflect.String:
		if t != reflect.TypeFor[json.Number]() {
			return stringForm
		}
	case reflect.Bool:
		return boolForm
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		return intForm
	case reflect.Pointer:
		if p.element = b.plan(t.Elem()); t.Elem().Kind() != reflect.Pointer && t.Name() == "" {
			return pointerForm
		}
	case reflect.Slice:
		if p.element = b.plan(t.Elem()); t.Elem().Kind() != reflect.Uint8 {
			return sliceForm
		}
	case reflect.Map:
		if p.element = b.plan(t.Elem()); t.Key().Kind() == reflect.String && !has[encoding.TextUnmarshaler](t.Key()) && !has[encoding.TextMarshaler](t.Key()) {
			return mapForm
		}
	case reflect.Struct:
		if !b.addFields(p, t, nil) {
			return unsupported
		}
		p.byName = make(map[string]*field, len(p.fields))
		for i, f := range p.fields {
			p.byName[f.name] = &p.fields[i]
		}
		if len(p.byName) == len(p.fields) { // Otherwise two fields have one JSON name.
			return structForm
		}
	default:
	}
	return unsupported
}

func (b planner) addFields(p *plan, t reflect.Type, path []int) (plain bool) {
	for i := range t.NumField() {
		f, index := t.Field(i), append(slices.Clip(path), i)
		tag := f.Tag.Get("json")
		name, rest, _ := strings.Cut(tag, ",")
		options := strings.Split(rest, ",")
		switch {
		case tag == "-":
		case !f.IsExported(), slices.Contains(options, "string"), !plainName(name):
			return false
		case f.Anonymous && name == "":
			if f.Type.Kind() != reflect.Struct || has[json.Marshaler](f.Type) || has[json.Unmarshaler](f.Type) || !b.addFields(p, f.Type, index) {
				return false
			}
		case name == "":
			return false
		default:
			p.fields = append(p.fields, field{
				name: name, index: index, plan: b.plan(f.Type),
				omitEmpty: slices.Contains(options, "omitempty"), omitZero: slices.Contains(options, "omitzero"),
				hasIsZero: has[zeroer](f.Type) || f.Type.Implements(reflect.TypeFor[zeroer]()),
				builtIn:   strings.HasPrefix(t.PkgPath(), "k8s.io/api"),
			})
		}
	}
	return true
}

type zeroer interface{ IsZero() bool }

func plainName(name string) bool {
	return !strings.ContainsFunc(name, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("-_.$/", r)
	})
}

func (f *field) of(v reflect.Value) reflect.Value {
	for _, i := range f.index {
		v = v.Field(i)
	}
	return v
}
