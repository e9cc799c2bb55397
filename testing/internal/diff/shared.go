package diff

import (
	"fmt"
	"reflect"
)

// Shared returns the path of a map, slice or pointer that a and b, which are of
// one type, have in common, or "".
func Shared(a, b any) string {
	return shared(reflect.Indirect(reflect.ValueOf(a)), reflect.Indirect(reflect.ValueOf(b)), "")
}

func shared(a, b reflect.Value, path string) (found string) {
	switch a.Kind() {
	case reflect.Map:
		if !a.IsNil() && a.UnsafePointer() == b.UnsafePointer() {
			return path
		}
	case reflect.Pointer:
		if a.IsNil() || b.IsNil() || a.Type().Elem().Size() == 0 { // All empty values have one address.
			return ""
		} else if a.UnsafePointer() == b.UnsafePointer() {
			return path
		}
		return shared(a.Elem(), b.Elem(), path)
	case reflect.Slice:
		if a.Len() > 0 && a.UnsafePointer() == b.UnsafePointer() {
			return path
		}
		for i := 0; i < min(a.Len(), b.Len()) && found == ""; i++ {
			found = shared(a.Index(i), b.Index(i), fmt.Sprintf("%s[%d]", path, i))
		}
	case reflect.Struct:
		for i := 0; i < a.NumField() && found == ""; i++ {
			if field := a.Type().Field(i); field.IsExported() {
				found = shared(a.Field(i), b.Field(i), path+"."+field.Name)
			}
		}
	}
	return found
}
