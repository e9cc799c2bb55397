// Package typed converts API structs from JSON and to maps, several times faster
// than the general converters. It handles only the plain cases, which are nearly
// all, and gives exactly their result or none: then the caller uses them instead.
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
	// unusual types are left to the general converters.
	unusual form = iota
	text
	boolean
	integer
	pointer
	list
	table
	record
	timestamp
	// custom types convert themselves.
	custom
)

// plan is what has to be known of a type. Plans are shared and never change.
type plan struct {
	goType     reflect.Type
	read, show form
	element    *plan
	fields     []field
	byName     map[string]*field
	// byPointer is set if only a pointer has the method that shows a custom type.
	byPointer bool
}

type field struct {
	name                string
	index               []int
	plan                *plan
	omitEmpty, omitZero bool
	// hasIsZero is set if omitzero asks a method.
	hasIsZero bool
	// builtIn is set for a member of one of Kubernetes' own types.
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

// planner holds the plans under way, since a type can contain itself.
type planner map[reflect.Type]*plan

func has[I any](t reflect.Type) bool { return reflect.PointerTo(t).Implements(reflect.TypeFor[I]()) }

func (b planner) plan(t reflect.Type) *plan {
	if p := b[t]; p != nil {
		return p
	}
	p := &plan{goType: t}
	b[t] = p
	if t == reflect.TypeFor[metav1.Time]() {
		p.read, p.show = timestamp, timestamp
		return p
	}
	plain := b.plainForm(p)
	p.read, p.show = plain, plain
	if has[json.Unmarshaler](t) {
		p.read = custom
	} else if has[encoding.TextUnmarshaler](t) {
		p.read = unusual
	}
	if has[json.Marshaler](t) {
		p.show, p.byPointer = custom, !t.Implements(reflect.TypeFor[json.Marshaler]())
	} else if has[encoding.TextMarshaler](t) || has[interface{ ToUnstructured() any }](t) {
		p.show = unusual
	}
	return p
}

func (b planner) plainForm(p *plan) form {
	switch t := p.goType; t.Kind() {
	case reflect.String:
		if t != reflect.TypeFor[json.Number]() {
			return text
		}
	case reflect.Bool:
		return boolean
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		return integer
	case reflect.Pointer:
		if p.element = b.plan(t.Elem()); t.Elem().Kind() != reflect.Pointer && t.Name() == "" {
			return pointer
		}
	case reflect.Slice:
		if p.element = b.plan(t.Elem()); t.Elem().Kind() != reflect.Uint8 {
			return list
		}
	case reflect.Map:
		if p.element = b.plan(t.Elem()); t.Key().Kind() == reflect.String && !has[encoding.TextUnmarshaler](t.Key()) && !has[encoding.TextMarshaler](t.Key()) {
			return table
		}
	case reflect.Struct:
		if !b.addFields(p, t, nil) {
			return unusual
		}
		p.byName = make(map[string]*field, len(p.fields))
		for i, f := range p.fields {
			p.byName[f.name] = &p.fields[i]
		}
		if len(p.byName) == len(p.fields) { // Otherwise one hides another.
			return record
		}
	default:
	}
	return unusual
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
