package manifest

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	yaml "go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const aString = "a string; put it in quotes"

var kindForm = regexp.MustCompile(`^[A-Za-z][-A-Za-z0-9]*$`)

// objects checks that each value is an object, and replaces a List by its items.
func objects(values []Value) ([]Document, error) {
	var docs []Document
	for _, v := range values {
		fields, ok := v.data.(map[string]any)
		if !ok {
			return nil, v.errorf("want an object with apiVersion and kind")
		} else if err := checkType(v); err != nil {
			return nil, err
		}
		obj := &unstructured.Unstructured{Object: fields}
		found, err := []Document{{Object: obj, Source: v.Position()}}, checkMetadata(v.field("metadata"))
		if _, hasItems := fields["items"]; strings.EqualFold(obj.GetKind(), "List") || hasItems && strings.HasSuffix(obj.GetKind(), "List") {
			found, err = listItems(obj, v.field("items"))
		}
		if err != nil {
			return nil, err
		}
		docs = append(docs, found...)
	}
	return docs, nil
}

func listItems(list *unstructured.Unstructured, v Value) ([]Document, error) {
	if err := want[[]any](v, "a list"); err != nil {
		return nil, err
	}
	data, _ := v.data.([]any)
	items := make([]Value, len(data))
	written := v.Items()
	for i := range items {
		// The API server leaves the type out of the items of a typed list.
		kind, typed := strings.CutSuffix(list.GetKind(), "List")
		if m, ok := data[i].(map[string]any); ok && typed && kind != "" && m["kind"] == nil && m["apiVersion"] == nil {
			m["apiVersion"], m["kind"] = list.GetAPIVersion(), kind
		}
		if items[i] = v; len(written) == len(data) { // They differ if a merge overrode the list.
			items[i] = written[i]
		}
		items[i].data = data[i]
	}
	return objects(items)
}

func checkType(v Value) error {
	apiVersion, kind := v.field("apiVersion"), v.field("kind")
	for _, field := range []Value{apiVersion, kind} {
		if field.data == nil || field.data == "" {
			return field.errorf("the object has no %s", field.Key)
		} else if err := want[string](field, aString); err != nil {
			return err
		}
	}
	if !kindForm.MatchString(kind.data.(string)) {
		return kind.errorf("kind is %+q, want ASCII letters and digits, as in ConfigMap", kind.data)
	}
	if gv, err := schema.ParseGroupVersion(apiVersion.data.(string)); err != nil || gv.Version == "" {
		return apiVersion.errorf("apiVersion is %q, want group/version or v1", apiVersion.data)
	}
	return nil
}

// checkMetadata refuses values that Unstructured's getters would read as empty.
func checkMetadata(meta Value) error {
	return cmp.Or(want[map[string]any](meta, "a mapping"),
		want[string](meta.field("name"), aString), want[string](meta.field("generateName"), aString),
		want[string](meta.field("namespace"), aString),
		checkStringMap(meta.field("labels")), checkStringMap(meta.field("annotations")))
}

func checkStringMap(v Value) error {
	fields, _ := v.data.(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if _, ok := fields[key].(string); !ok && fields[key] != nil {
			return want[string](v.field(key), aString)
		}
	}
	return want[map[string]any](v, "a mapping")
}

// want refuses a value that is neither null nor a T.
func want[T any](v Value, what string) error {
	if _, ok := v.data.(T); ok || v.data == nil {
		return nil
	}
	return v.errorf("%s must be %s", v.Path, what)
}

// field returns a mapping's field, with its data. One that is absent has the
// mapping's line.
func (v Value) field(key string) Value {
	field := v.child(key, &yaml.Node{}, v.line-v.offset)
	for _, written := range v.Fields() {
		if written.Key == key {
			field = written
		}
	}
	fields, _ := v.data.(map[string]any)
	field.data = fields[key]
	return field
}
