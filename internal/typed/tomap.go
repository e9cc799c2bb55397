package typed

import (
	"encoding/base64"
	"encoding/json"
	"reflect"
	"time"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// Fields returns what object.Fields does for a struct or a pointer to one, or nil.
func Fields(value any) map[string]any { return toMap{}.root(value, nil) }

// Selection is a tree of field names. An empty one selects all.
type Selection map[string]Selection

// Named returns what fieldset.Named does, or nil. It may leave out what is not
// selected.
func Named(value any, selected Selection) map[string]any {
	return toMap{named: true}.root(value, selected)
}

type toMap struct {
	// named leaves out the zero values that were never set.
	named bool
	depth int
}

// failed is the result for a value that needs the general converters.
type failed struct{}

func (s toMap) root(value any, selected Selection) map[string]any {
	v := reflect.ValueOf(value)
	if !v.IsValid() {
		return nil
	}
	p := planOf(v.Type())
	if p.encode == customForm || p.encode == pointerForm && p.element.encode == customForm {
		return nil // It would be encoded only to find that it is not a scalar.
	}
	fields, _ := s.value(p, v, selected).(map[string]any)
	return fields
}

func (s toMap) value(p *plan, v reflect.Value, selected Selection) any {
	if s.depth++; s.depth > maxDepth {
		return failed{}
	}
	switch p.encode {
	case stringForm:
		return validString(v.String())
	case boolForm:
		return v.Bool()
	case intForm:
		return v.Int()
	case timeForm:
		if !v.CanAddr() {
			return s.custom(p, v)
		} else if t := v.Addr().Interface().(*metav1.Time); !t.IsZero() {
			return t.UTC().Format(time.RFC3339)
		}
		return nil
	case customForm:
		return s.custom(p, v)
	case structForm:
		return s.structValue(p, v, selected)
	case unsupported:
		if p.goType != reflect.TypeFor[[]byte]() {
			return failed{}
		}
	default:
	}
	switch {
	case v.IsNil():
		return nil
	case p.encode == pointerForm:
		return s.value(p.element, v.Elem(), selected)
	case p.encode == sliceForm:
		return s.sliceValue(p, v)
	case p.encode == mapForm:
		return s.mapValue(p, v)
	}
	return base64.StdEncoding.EncodeToString(v.Bytes())
}

func validString(text string) any {
	if !utf8.ValidString(text) {
		return failed{}
	}
	return text
}

func (s toMap) custom(p *plan, v reflect.Value) any {
	if v.CanAddr() {
		v = v.Addr()
	} else if p.byPointer {
		return failed{}
	}
	var encoded any
	data, err := v.Interface().(json.Marshaler).MarshalJSON()
	if err != nil || utiljson.Unmarshal(data, &encoded) != nil {
		return failed{}
	}
	switch encoded := encoded.(type) {
	case string:
		return validString(encoded)
	case nil, bool, int64:
		return encoded
	}
	return failed{}
}

func (s toMap) sliceValue(p *plan, v reflect.Value) any {
	items := make([]any, v.Len())
	for i := range items {
		if items[i] = s.value(p.element, v.Index(i), nil); items[i] == (failed{}) {
			return failed{}
		}
	}
	return items
}

func (s toMap) mapValue(p *plan, v reflect.Value) any {
	fields := make(map[string]any, v.Len())
	add := func(name string, encoded any) bool {
		if encoded != nil || s.named {
			fields[name] = encoded
		}
		return encoded != (failed{}) && utf8.ValidString(name)
	}
	if plain, ok := v.Interface().(map[string]string); ok {
		for name, value := range plain {
			if !add(name, validString(value)) {
				return failed{}
			}
		}
		return fields
	}
	for key, element := range v.Seq2() {
		if !add(key.String(), s.value(p.element, element, nil)) {
			return failed{}
		}
	}
	return fields
}

func (s toMap) structValue(p *plan, v reflect.Value, selected Selection) any {
	fields := map[string]any{}
	for i := range p.fields {
		f := &p.fields[i]
		value := f.of(v)
		omitted := f.omitEmpty && isEmpty(value)
		if omitted && (!s.named || f.plan.encode != sliceForm) {
			continue
		}
		var within Selection
		if len(selected) > 0 {
			if within = selected[f.name]; within == nil {
				continue
			}
		}
		if s.named && (omitted || !f.omitEmpty && !f.omitZero) {
			if blank, ok := BlankOf(value, omitted, f.builtIn && v.NumField() == 1); ok {
				fields[f.name] = blank
				continue
			} else if omitted {
				continue
			}
		}
		unset := (s.named || f.omitZero) && value.IsZero()
		if f.omitZero && f.hasIsZero {
			if !value.CanAddr() || f.plan.encode != timeForm {
				return failed{}
			} else if value.Addr().Interface().(zeroer).IsZero() {
				continue
			}
		} else if f.omitZero && unset {
			continue
		}
		if unset = unset && s.named; unset && (f.builtIn || f.omitEmpty || f.omitZero) {
			continue
		}
		encoded := s.value(f.plan, value, within)
		if encoded == (failed{}) {
			return encoded
		}
		if encoded != nil && (!unset || ZeroIsAValue(value, encoded)) {
			fields[f.name] = encoded
		}
	}
	return fields
}

func isEmpty(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.String, reflect.Slice, reflect.Map, reflect.Array:
		return v.Len() == 0
	case reflect.Struct:
		return false
	default:
		return v.IsZero()
	}
}
