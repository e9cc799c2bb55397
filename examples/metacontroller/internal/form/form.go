// Package form compares a child with what a hook wants it to be, and merges the two.
//
// Kind.Apply cannot stand in for it. The protocol merges lists by key in custom
// resources too and lets unknown fields pass, and Recreate and rollouts must know
// whether a child differs without writing to it.
package form

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	kjson "sigs.k8s.io/json"
)

// Form is what a hook wants of one child, spelled as the server would store it.
// A null in it means that a plain value must be absent.
type Form struct {
	unstructured.Unstructured
	// status counts only when the child is created.
	status any
}

// Parse takes over one child of an answer. It drops what only the server or this
// package sets, so a hook may send back the object that it was given.
func Parse(fields map[string]any) (*Form, error) {
	f := &Form{Unstructured: unstructured.Unstructured{Object: fields}, status: Clean(fields["status"])}
	delete(fields, "status")
	metadata, _ := fields["metadata"].(map[string]any)
	maps.DeleteFunc(metadata, func(name string, _ any) bool {
		switch name {
		case "name", "namespace", "labels", "annotations", "finalizers", "ownerReferences":
			return false
		}
		return true
	})
	if err := decode(metadata, &metav1.ObjectMeta{}); err != nil {
		return nil, fmt.Errorf("its metadata: %w", err)
	}
	fields["metadata"] = Clean(metadata)
	if f.GetAPIVersion() == "" || f.GetKind() == "" || f.GetName() == "" {
		return nil, errors.New("it needs apiVersion, kind and metadata.name, as strings")
	}
	for _, name := range [...]string{upstreamRecord, fieldsRecord, rewritesRecord} {
		unstructured.RemoveNestedField(fields, "metadata", "annotations", name)
	}
	wholeNumbers(fields)
	if err := f.respell(); err != nil {
		return nil, fmt.Errorf("%s %s: %w", f.GetKind(), f.GetName(), err)
	}
	return f, nil
}

// respell passes a built-in kind through its Go type, as the server will.
func (f *Form) respell() error {
	typed, err := scheme.Scheme.New(f.GroupVersionKind())
	if runtime.IsNotRegisteredError(err) {
		return nil
	}
	if err := decode(f.Object, typed); err != nil {
		return err
	}
	stored, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	if err != nil {
		return err
	}
	respell(f.Object, stored)
	if f.GetAPIVersion() == "v1" && f.GetKind() == "Secret" {
		plain, _ := f.Object["stringData"].(map[string]any)
		for key, value := range plain {
			text, _ := value.(string)
			section(f.Object, "data")[key] = base64.StdEncoding.EncodeToString([]byte(text))
		}
		delete(f.Object, "stringData")
	}
	return nil
}

// respell keeps what the Go type does not know, since the server may be newer.
func respell(want, stored any) any {
	switch want := want.(type) {
	case map[string]any:
		stored, _ := stored.(map[string]any)
		for name, value := range want {
			members, isMap := value.(map[string]any)
			switch {
			case value == nil:
			case stored[name] != nil:
				want[name] = respell(value, stored[name])
			case isMap && len(members) == 0:
				delete(want, name)
			case reflect.ValueOf(value).IsZero():
				want[name] = nil
			}
		}
	case []any:
		if stored, _ := stored.([]any); len(stored) == len(want) {
			for i := range want {
				want[i] = respell(want[i], stored[i])
			}
		}
	default:
		if text, ok := stored.(string); ok { // Such as a quantity or a time.
			return text
		}
	}
	return want
}

func decode(fields map[string]any, into any) error {
	data, err := json.Marshal(fields)
	if err != nil {
		return err
	}
	err = kjson.UnmarshalCaseSensitivePreserveInts(data, into)
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return err
	}
	found, _, _ := strings.Cut(mismatch.Value, " ") // The value itself may follow.
	err = fmt.Errorf("%s cannot hold a JSON %s", mismatch.Field, found)
	// Field leaves out the keys of a map.
	if key := lastKey.FindSubmatch(data[:min(mismatch.Offset, int64(len(data)))]); key != nil && !strings.HasSuffix(mismatch.Field, string(key[1])) {
		err = fmt.Errorf("%w at %q", err, key[1])
	}
	return err
}

// lastKey finds the member whose number or boolean ends a piece of JSON.
var lastKey = regexp.MustCompile(`"([^"]+)":[-+.\w]+$`)

// Clean returns a copy of a JSON value as a server would give it back: with no
// null members, and 1 for 1.0.
func Clean(value any) any {
	switch value := value.(type) {
	case map[string]any:
		clean := make(map[string]any, len(value))
		for name, member := range value {
			if member != nil {
				clean[name] = Clean(member)
			}
		}
		return clean
	case []any:
		clean := make([]any, len(value))
		for i, item := range value {
			clean[i] = Clean(item)
		}
		return clean
	}
	return wholeNumbers(value)
}

func wholeNumbers(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for name, member := range value {
			value[name] = wholeNumbers(member)
		}
	case []any:
		for i, item := range value {
			value[i] = wholeNumbers(item)
		}
	case float64:
		if value == math.Trunc(value) && math.Abs(value) < math.MaxInt64 {
			return int64(value)
		}
	}
	return value
}

// section returns the object at name, which it adds if need be.
func section(fields map[string]any, name string) map[string]any {
	members, ok := fields[name].(map[string]any)
	if !ok {
		members = map[string]any{}
		fields[name] = members
	}
	return members
}

// New returns the object to create, or to apply.
func (f *Form) New() *unstructured.Unstructured {
	obj := &unstructured.Unstructured{Object: Clean(f.Object).(map[string]any)}
	if f.status != nil {
		obj.Object["status"] = Clean(f.status)
	}
	Record{fields: encodeShape(shapeOf(f.Object))}.Store(obj)
	return obj
}

// Difference is what would have to change for a child to take a Form.
type Difference struct {
	// Paths are the fields that differ, sorted.
	Paths []string
	// Drops is set if the hook has stopped naming one of them.
	Drops bool
	// Applied is set if upstream's server-side mode wrote last. It keeps no record of
	// what admission rewrote, so the difference may be none.
	Applied bool
	// Merged is the child with those changes, and shares memory with it.
	Merged map[string]any
}

// Compare finds what differs in live. manager is the name under which upstream
// may have applied it.
func (f *Form) Compare(live *unstructured.Unstructured, manager string) Difference {
	last, recorded := lastShape(live)
	if !recorded {
		last = appliedShape(live, manager)
	}
	m := merger{rewrites: rewritesOf(live), lenient: !recorded}
	merged := &unstructured.Unstructured{Object: m.object("", live.Object, last, f.Object)}
	if len(m.changes) > 0 {
		merged = merged.DeepCopy()
		Record{encodeShape(shapeOf(f.Object)), live.GetAnnotations()[rewritesRecord]}.Store(merged)
	}
	return Difference{m.paths(), m.drops, !recorded && last != nil, merged.Object}
}
