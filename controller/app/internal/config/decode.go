package config

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	yaml "go.yaml.in/yaml/v3"
)

func checkSettingsTarget(target any) error {
	if v := reflect.ValueOf(target); target != nil && (v.Kind() != reflect.Pointer || v.IsNil()) {
		return fmt.Errorf("the Program's Settings must be a pointer that is not nil, and is %T", target)
	}
	return nil
}

// decode fills v as encoding/json would, but its errors have a line, and say
// what is allowed there.
func (e entry) decode(v reflect.Value) error {
	if e.isNull() {
		return nil
	}
	switch target := v.Addr().Interface().(type) {
	case *time.Duration:
		return e.setFlag(value(target, parseDuration))
	case json.Unmarshaler, *any, *[]byte:
		return e.decodeAsJSON(target)
	case encoding.TextUnmarshaler:
		if e.node.Kind != yaml.ScalarNode {
			return e.mismatch("a plain value")
		}
		return e.explain(target.UnmarshalText([]byte(e.node.Value)))
	}
	switch v.Kind() {
	case reflect.Pointer:
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		return e.decode(v.Elem())
	case reflect.Struct:
		return e.decodeStruct(v)
	case reflect.Map:
		return e.decodeMap(v)
	case reflect.Slice:
		items := e.items()
		v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
		for i, item := range items {
			if err := item.decode(v.Index(i)); err != nil {
				return err
			}
		}
		return nil
	}
	return e.decodeScalar(v)
}

func (e entry) explain(err error) error {
	if err != nil {
		return fmt.Errorf("%v: bad value: %w", e, err)
	}
	return nil
}

func (e entry) decodeScalar(v reflect.Value) error {
	text, scalar := e.node.Value, e.node.Kind == yaml.ScalarNode
	switch {
	case v.Kind() == reflect.String:
		if !scalar {
			return e.mismatch("text")
		}
		v.SetString(text) // As written, so that 1.10 and no stay what they are.
	case v.Kind() == reflect.Bool:
		b, err := parseBool(text)
		if err != nil {
			return e.mismatch("true or false")
		}
		v.SetBool(b)
	case v.CanInt():
		n, err := strconv.ParseInt(whole(text), 10, v.Type().Bits())
		if err != nil {
			return e.mismatch("a whole number that fits " + v.Kind().String())
		}
		v.SetInt(n)
	case v.CanUint():
		n, err := strconv.ParseUint(whole(text), 10, v.Type().Bits())
		if err != nil {
			return e.mismatch("a whole number that fits " + v.Kind().String())
		}
		v.SetUint(n)
	case v.CanFloat():
		n, err := strconv.ParseFloat(text, v.Type().Bits())
		if err != nil {
			return e.mismatch("a number")
		}
		v.SetFloat(n)
	default:
		return e.decodeAsJSON(v.Addr().Interface())
	}
	return nil
}

func (e entry) decodeAsJSON(target any) error {
	var data any
	if err := e.node.Decode(&data); err != nil {
		return e.explain(err)
	}
	text, err := json.Marshal(data)
	if err != nil {
		return e.explain(err)
	}
	return e.explain(json.Unmarshal(text, target))
}

func (e entry) decodeMap(v reflect.Value) error {
	members, err := e.members()
	if err != nil {
		return err
	}
	if v.IsNil() {
		v.Set(reflect.MakeMap(v.Type()))
	}
	for _, m := range members {
		key, item := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		name := e.child(m.key, m.line, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: m.key})
		if err := cmp.Or(name.decode(key), m.decode(item)); err != nil {
			return err
		}
		v.SetMapIndex(key, item)
	}
	return nil
}

func (e entry) decodeStruct(v reflect.Value) error {
	members, err := e.members()
	if err != nil {
		return err
	}
	fields := fieldsOf(v)
	for _, m := range members {
		field, ok := fields[m.key]
		if !ok {
			return m.unknown(slices.Sorted(maps.Keys(fields)))
		}
		if err := m.decode(field); err != nil {
			return err
		}
	}
	return nil
}

// fieldsOf returns the fields of a struct by their names in JSON, with those of
// the structs that it embeds by value.
func fieldsOf(v reflect.Value) map[string]reflect.Value {
	own, all := map[string]reflect.Value{}, map[string]reflect.Value{}
	for field, value := range v.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case field.Anonymous && name == "" && value.Kind() == reflect.Struct:
			maps.Copy(all, fieldsOf(value))
		case field.IsExported() && name != "-":
			own[cmp.Or(name, field.Name)] = value
		}
	}
	maps.Copy(all, own)
	return all
}
