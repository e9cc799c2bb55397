// Package alike saves memory by letting cached objects share their equal parts. Objects
// of one kind differ little: the Pods of a ReplicaSet all have the same spec.
package alike

import (
	"maps"
	"reflect"
	"sync"
)

// Share points each string, pointer, slice and map in obj at the equal one in the
// same place of like. Both are pointers to one type of struct. No one else may
// have obj yet, and no one may modify either afterwards.
func Share(obj, like any) {
	a, b := reflect.ValueOf(obj).Elem(), reflect.ValueOf(like).Elem()
	(&walk{}).share(planOf(a.Type()), a, b)
}

// plan caches what reflection says about a type.
type plan struct {
	kind    reflect.Kind
	element *plan
	// fields is nil for a struct that has unexported ones, which is only compared.
	fields []*plan
	// flat is set if == works on every value of the type.
	flat bool
}

var plans sync.Map // by reflect.Type

func planOf(t reflect.Type) *plan {
	if known, ok := plans.Load(t); ok {
		return known.(*plan)
	}
	p := newPlan(t, map[reflect.Type]*plan{})
	plans.Store(t, p)
	return p
}

func newPlan(t reflect.Type, begun map[reflect.Type]*plan) *plan {
	if p := begun[t]; p != nil {
		return p
	}
	p := &plan{kind: t.Kind(), flat: isFlat(t)}
	begun[t] = p
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		p.element = newPlan(t.Elem(), begun)
	case reflect.Struct:
		p.fields = []*plan{}
		for f := range t.Fields() {
			if !f.IsExported() {
				p.fields = nil
				break
			}
			p.fields = append(p.fields, newPlan(f.Type, begun))
		}
	default:
	}
	return p
}

func isFlat(t reflect.Type) bool {
	if t.Kind() == reflect.Struct {
		for f := range t.Fields() {
			if !isFlat(f.Type) {
				return false
			}
		}
	}
	return t.Comparable() && t.Kind() != reflect.Interface && t.Kind() != reflect.Array
}

type walk struct {
	// labels are the string maps of obj that like could not supply. A workload has equal
	// ones as its labels, its selector and its template's labels, so they can share one.
	labels [4]map[string]string
	kept   int
}

// share reports whether a equals b, and points the equal parts of a at b's. a must be settable.
func (w *walk) share(p *plan, a, b reflect.Value) (equal bool) {
	switch p.kind {
	case reflect.Struct:
		if p.fields == nil {
			return p.flat && a.Equal(b)
		}
		equal = true
		for i, field := range p.fields {
			equal = w.share(field, a.Field(i), b.Field(i)) && equal
		}
		return equal
	case reflect.String:
		if equal = a.String() == b.String(); equal && a.Len() > 0 {
			a.SetString(b.String())
		}
		return equal
	case reflect.Bool:
		return a.Bool() == b.Bool()
	case reflect.Int, reflect.Int32, reflect.Int64:
		return a.Int() == b.Int()
	case reflect.Pointer, reflect.Slice, reflect.Map, reflect.Interface:
		if a.IsNil() || b.IsNil() {
			return a.IsNil() && b.IsNil()
		}
		if equal = w.shareWithin(p, a, b); equal {
			a.Set(b)
		}
		return equal
	default:
		return p.flat && a.Equal(b)
	}
}

func (w *walk) shareWithin(p *plan, a, b reflect.Value) (equal bool) {
	switch {
	case p.kind == reflect.Pointer:
		return w.share(p.element, a.Elem(), b.Elem())
	case p.kind == reflect.Slice && p.element.kind == reflect.Uint8:
		return string(a.Bytes()) == string(b.Bytes())
	case p.kind == reflect.Slice:
		equal = a.Len() == b.Len()
		for i := range min(a.Len(), b.Len()) {
			equal = w.share(p.element, a.Index(i), b.Index(i)) && equal
		}
		return equal
	}
	switch ours := a.Interface().(type) {
	case map[string]string:
		theirs, ok := b.Interface().(map[string]string)
		if equal = ok && maps.Equal(ours, theirs); !equal {
			a.Set(reflect.ValueOf(w.earlier(ours)))
		}
		return equal
	case map[string]any:
		return shareJSON(ours, b.Interface())
	}
	return reflect.DeepEqual(a.Interface(), b.Interface())
}

// earlier returns an equal map from elsewhere in the same object, or labels.
func (w *walk) earlier(labels map[string]string) map[string]string {
	for _, kept := range w.labels[:w.kept] {
		if maps.Equal(kept, labels) {
			return kept
		}
	}
	if w.kept < len(w.labels) {
		w.labels[w.kept] = labels
		w.kept++
	}
	return labels
}

// shareJSON is share for the contents of an unstructured object.
func shareJSON(a, b any) (equal bool) {
	switch a := a.(type) {
	case map[string]any:
		b, ok := b.(map[string]any)
		equal = ok && len(a) == len(b)
		for name, value := range a {
			if theirs, present := b[name]; present && shareJSON(value, theirs) {
				a[name] = theirs
			} else {
				equal = false
			}
		}
		return equal
	case []any:
		b, ok := b.([]any)
		equal = ok && len(a) == len(b)
		for i := range min(len(a), len(b)) {
			if shareJSON(a[i], b[i]) {
				a[i] = b[i]
			} else {
				equal = false
			}
		}
		return equal
	case nil, string, bool, int64, float64:
		return a == b
	}
	return false
}
