package typed

import (
	"encoding/json"
	"reflect"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// Decode does what apimachinery's json.Unmarshal does, for a pointer to a zero value. If it reports
// false, the value may be partly filled, and the data is not necessarily invalid.
func Decode(data []byte, into any) bool {
	v, s := reflect.ValueOf(into).Elem(), scanner{data: data}
	return s.value(planOf(v.Type()), v) && s.peek() == 0 && s.at == len(data)
}

func (s *scanner) value(p *plan, v reflect.Value) bool {
	if p.decode == unsupported || p.decode == customForm {
		raw, ok := s.raw()
		if ok && p.decode == customForm {
			return v.Addr().Interface().(json.Unmarshaler).UnmarshalJSON(raw) == nil
		}
		return ok && utiljson.Unmarshal(raw, v.Addr().Interface()) == nil
	}
	// A duplicate field is merged by rules that are left to the general decoder.
	if (p.decode == pointerForm || p.decode == sliceForm || p.decode == mapForm) && !v.IsNil() {
		return false
	}
	if s.word("null") {
		return p.decode != timeForm || v.IsZero()
	}
	switch p.decode {
	case stringForm:
		content, ok := s.text()
		v.SetString(string(content))
		return ok
	case boolForm:
		v.SetBool(s.word("true"))
		return v.Bool() || s.word("false")
	case intForm:
		n, ok := s.integer()
		v.SetInt(n)
		return ok && !v.OverflowInt(n)
	case timeForm:
		content, ok := s.text()
		parsed, err := time.Parse(time.RFC3339, string(content))
		v.Addr().Interface().(*metav1.Time).Time = parsed.Local()
		return ok && err == nil
	case pointerForm:
		v.Set(reflect.New(p.element.goType))
		return s.value(p.element, v.Elem())
	case sliceForm:
		return s.sliceValue(p, v)
	case mapForm:
		return s.mapValue(p, v)
	default:
		return s.structValue(p, v)
	}
}

func (s *scanner) structValue(p *plan, v reflect.Value) bool {
	return s.each('{', '}', func() bool {
		name, ok := s.text()
		if !ok || !s.take(':') {
			return false
		}
		if f := p.byName[string(name)]; f != nil {
			return s.value(f.plan, f.of(v))
		}
		return s.skip()
	})
}

func (s *scanner) sliceValue(p *plan, v reflect.Value) bool {
	ok := s.each('[', ']', func() bool {
		n := v.Len()
		v.Grow(1)
		v.SetLen(n + 1)
		return s.value(p.element, v.Index(n))
	})
	if v.IsNil() {
		v.Set(reflect.MakeSlice(p.goType, 0, 0))
	}
	return ok
}

func (s *scanner) mapValue(p *plan, v reflect.Value) bool {
	v.Set(reflect.MakeMap(p.goType))
	key, element := reflect.New(p.goType.Key()).Elem(), reflect.New(p.element.goType).Elem()
	return s.each('{', '}', func() bool {
		name, ok := s.text()
		if element.SetZero(); !ok || !s.take(':') || !s.value(p.element, element) {
			return false
		}
		key.SetString(string(name))
		v.SetMapIndex(key, element)
		return true
	})
}
