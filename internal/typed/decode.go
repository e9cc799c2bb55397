package typed

import (
	"encoding/json"
	"reflect"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// Decode does what apimachinery's json.Unmarshal does, for a pointer to a zero
// value. If it reports false, that value is spoilt, and the data may or may not
// be at fault.
func Decode(data []byte, into any) bool {
	v, s := reflect.ValueOf(into).Elem(), scanner{data: data}
	return s.value(planOf(v.Type()), v) && s.peek() == 0 && s.at == len(data)
}

func (s *scanner) value(p *plan, v reflect.Value) bool {
	if p.read == unusual || p.read == custom {
		raw, ok := s.raw()
		if ok && p.read == custom {
			return v.Addr().Interface().(json.Unmarshaler).UnmarshalJSON(raw) == nil
		}
		return ok && utiljson.Unmarshal(raw, v.Addr().Interface()) == nil
	}
	// A member that comes twice is merged by rules that are not worth having here.
	if (p.read == pointer || p.read == list || p.read == table) && !v.IsNil() {
		return false
	}
	if s.word("null") {
		return p.read != timestamp || v.IsZero()
	}
	switch p.read {
	case text:
		content, ok := s.text()
		v.SetString(string(content))
		return ok
	case boolean:
		v.SetBool(s.word("true"))
		return v.Bool() || s.word("false")
	case integer:
		n, ok := s.integer()
		v.SetInt(n)
		return ok && !v.OverflowInt(n)
	case timestamp:
		content, ok := s.text()
		parsed, err := time.Parse(time.RFC3339, string(content))
		v.Addr().Interface().(*metav1.Time).Time = parsed.Local()
		return ok && err == nil
	case pointer:
		v.Set(reflect.New(p.element.goType))
		return s.value(p.element, v.Elem())
	case list:
		return s.list(p, v)
	case table:
		return s.table(p, v)
	default:
		return s.record(p, v)
	}
}

func (s *scanner) record(p *plan, v reflect.Value) bool {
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

func (s *scanner) list(p *plan, v reflect.Value) bool {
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

func (s *scanner) table(p *plan, v reflect.Value) bool {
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
