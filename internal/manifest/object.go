package manifest

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	yaml "go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var kindForm = regexp.MustCompile(`^[A-Za-z][-A-Za-z0-9]*$`)

// value is decoded data beside the node that tells where it was written.
type value struct {
	data any
	node *yaml.Node
}

// field returns a mapping's member. One that came through an alias or a merge
// has the position of the mapping.
func (v value) field(name string) value {
	members, _ := v.data.(map[string]any)
	if v.node.Kind == yaml.MappingNode {
		for pair := range slices.Chunk(v.node.Content, 2) {
			if pair[0].Value == name {
				return value{members[name], pair[1]}
			}
		}
	}
	return value{members[name], &yaml.Node{Line: v.node.Line}}
}

// objects returns the objects in one document.
func (s source) objects(v value) ([]Document, error) {
	if err := s.checkKeys(v.node); err != nil {
		return nil, err
	}
	return s.flatten(v)
}

func (s source) flatten(v value) ([]Document, error) {
	members, ok := v.data.(map[string]any)
	if !ok {
		return nil, s.errorf(v.node.Line, "found %s, want an object with apiVersion and kind", describe(v.data))
	}
	if err := s.checkType(v); err != nil {
		return nil, err
	}
	obj := &unstructured.Unstructured{Object: members}
	_, hasItems := members["items"]
	if kind := obj.GetKind(); strings.EqualFold(kind, "List") || hasItems && strings.HasSuffix(kind, "List") {
		return s.items(obj, v.field("items"))
	}
	if err := s.checkMetadata(v.field("metadata")); err != nil {
		return nil, err
	}
	return []Document{{Object: obj, Source: s.at(v.node.Line)}}, nil
}

func (s source) items(list *unstructured.Unstructured, v value) ([]Document, error) {
	items, ok := v.data.([]any)
	if !ok && v.data != nil {
		return nil, s.errorf(v.node.Line, "items is %s, want a list", describe(v.data))
	}
	var docs []Document
	for i, data := range items {
		item := value{data, v.node}
		if v.node.Kind == yaml.SequenceNode {
			item.node = v.node.Content[i]
		}
		// The API server leaves the type out of the items of a typed list.
		kind, typed := strings.CutSuffix(list.GetKind(), "List")
		if m, ok := data.(map[string]any); ok && typed && kind != "" && m["kind"] == nil && m["apiVersion"] == nil {
			m["apiVersion"], m["kind"] = list.GetAPIVersion(), kind
		}
		found, err := s.flatten(item)
		if err != nil {
			return nil, err
		}
		docs = append(docs, found...)
	}
	return docs, nil
}

// checkKeys refuses a repeated key, whose first value the parsers would drop.
func (s source) checkKeys(n *yaml.Node) error {
	if n.Kind == yaml.MappingNode {
		seen := make(map[string]int, len(n.Content)/2)
		for pair := range slices.Chunk(n.Content, 2) {
			key := pair[0]
			if first, ok := seen[key.Value]; ok && key.Tag != "!!merge" {
				hint := ""
				if key.Value == "apiVersion" || key.Value == "kind" {
					hint = "; is a --- missing between two objects?"
				}
				return s.errorf(key.Line, "duplicate key %q, first set on line %d%s", key.Value, first, hint)
			}
			seen[key.Value] = key.Line
		}
	}
	for _, child := range n.Content {
		if err := s.checkKeys(child); err != nil {
			return err
		}
	}
	return nil
}

func (s source) checkType(v value) error {
	for _, name := range []string{"apiVersion", "kind"} {
		field := v.field(name)
		if field.data == nil || field.data == "" {
			return s.errorf(field.node.Line, "the object has no %s", name)
		}
		if err := s.checkString(name, field); err != nil {
			return err
		}
	}
	if kind := v.field("kind"); !kindForm.MatchString(kind.data.(string)) {
		return s.errorf(kind.node.Line, "kind is %+q, want ASCII letters and digits, as in ConfigMap", kind.data)
	}
	version := v.field("apiVersion")
	if gv, err := schema.ParseGroupVersion(version.data.(string)); err != nil || gv.Version == "" {
		return s.errorf(version.node.Line, "apiVersion is %q, want group/version or v1", version.data)
	}
	return nil
}

// checkMetadata refuses values that Unstructured's getters would read as empty.
func (s source) checkMetadata(meta value) error {
	if err := s.checkMapping("metadata", meta); err != nil {
		return err
	}
	for _, name := range []string{"name", "generateName", "namespace"} {
		if err := s.checkString("metadata."+name, meta.field(name)); err != nil {
			return err
		}
	}
	for _, name := range []string{"labels", "annotations"} {
		field := meta.field(name)
		if err := s.checkMapping("metadata."+name, field); err != nil {
			return err
		}
		members, _ := field.data.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(members)) {
			if _, ok := members[key].(string); ok {
				continue
			}
			if err := s.checkString(fmt.Sprintf("metadata.%s[%q]", name, key), field.field(key)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s source) checkString(path string, v value) error {
	if _, ok := v.data.(string); ok || v.data == nil {
		return nil
	}
	return s.errorf(v.node.Line, "%s is %s, want a string; put it in quotes", path, describe(v.data))
}

func (s source) checkMapping(path string, v value) error {
	if _, ok := v.data.(map[string]any); ok || v.data == nil {
		return nil
	}
	return s.errorf(v.node.Line, "%s is %s, want a mapping", path, describe(v.data))
}

func describe(data any) string {
	switch data.(type) {
	case nil:
		return "null"
	case string:
		return "text"
	case bool:
		return "a boolean"
	case []any:
		return "a list"
	case map[string]any:
		return "a mapping"
	}
	return "a number"
}
