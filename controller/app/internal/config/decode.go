package config

import (
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	yaml "go.yaml.in/yaml/v3"

	"github.com/evenkeel-dev/evenkeel/internal/manifest"
)

func checkSettingsTarget(target any) error {
	if v := reflect.ValueOf(target); target != nil && (v.Kind() != reflect.Pointer || v.IsNil()) {
		return fmt.Errorf("the Program's Settings must be a pointer that is not nil, and is %T", target)
	}
	return nil
}

// decode fills the program's Settings, or a part of them. No library will do:
// yaml ignores json tags, and json has no lines and takes no "30s" for a Duration.
func decode(from manifest.Value, into reflect.Value) error {
	if from.IsNull() {
		return nil
	}
	switch target := into.Addr().Interface().(type) {
	case *time.Duration:
		return setFlag(from, value(target, parseDuration))
	case json.Unmarshaler, *[]byte:
		return badValue(from, decodeAsJSON(from.Node, target))
	case encoding.TextUnmarshaler:
		if from.Node.Kind != yaml.ScalarNode {
			return mismatch(from, "a plain value")
		}
		return badValue(from, target.UnmarshalText([]byte(from.Node.Value)))
	}
	switch into.Kind() {
	case reflect.Interface, reflect.Array:
		return badValue(from, decodeAsJSON(from.Node, into.Addr().Interface()))
	case reflect.Pointer:
		if into.IsNil() {
			into.Set(reflect.New(into.Type().Elem()))
		}
		return decode(from, into.Elem())
	case reflect.Struct:
		fields := fieldsOf(into)
		return eachField(from, func(field manifest.Value) error {
			if !fields[field.Key].IsValid() {
				return unknownKey(field, slices.Sorted(maps.Keys(fields)))
			}
			return decode(field, fields[field.Key])
		})
	case reflect.Map:
		if into.IsNil() {
			into.Set(reflect.MakeMap(into.Type()))
		}
		return eachField(from, func(field manifest.Value) error {
			key, item := reflect.New(into.Type().Key()).Elem(), reflect.New(into.Type().Elem()).Elem()
			name := field
			name.Node = &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: field.Key}
			err := cmp.Or(decode(name, key), decode(field, item))
			into.SetMapIndex(key, item)
			return err
		})
	case reflect.Slice:
		items := from.Items()
		into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
		for i, item := range items {
			if err := decode(item, into.Index(i)); err != nil {
				return err
			}
		}
		return nil
	}
	return setScalar(from, func(text string) error { return parseScalar(text, into) })
}

func parseScalar(text string, into reflect.Value) error {
	switch {
	case into.Kind() == reflect.String:
		into.SetString(text)
		return nil
	case into.Kind() == reflect.Bool:
		b, err := parseBool(text)
		into.SetBool(b)
		return err
	case into.CanInt():
		if n, err := strconv.ParseInt(whole(text), 10, into.Type().Bits()); err == nil {
			into.SetInt(n)
			return nil
		}
	case into.CanUint():
		if n, err := strconv.ParseUint(whole(text), 10, into.Type().Bits()); err == nil {
			into.SetUint(n)
			return nil
		}
	case into.CanFloat():
		if n, err := strconv.ParseFloat(text, into.Type().Bits()); err == nil {
			into.SetFloat(n)
			return nil
		}
		return errors.New("want a number")
	default:
		return fmt.Errorf("a file cannot set a field of type %v", into.Type())
	}
	return fmt.Errorf("want a whole number that fits %v", into.Kind())
}

func decodeAsJSON(node *yaml.Node, target any) error {
	var data any
	if err := node.Decode(&data); err != nil {
		return err
	}
	text, err := json.Marshal(data)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, target)
}

// badValue does not quote the value, since a type of the program's may hold a secret.
func badValue(v manifest.Value, err error) error {
	if err != nil {
		return fmt.Errorf("%v: bad value: %w", v, err)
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
