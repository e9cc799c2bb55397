package manifest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	yaml "go.yaml.in/yaml/v3"
)

// Value is a document or a part of one, and the place where it was written.
type Value struct {
	// Node is the value as it was written. It is never an alias.
	Node *yaml.Node
	// Path leads here from the top of the document, as in "spec.ports[0].name".
	// Key is its last part, for a field.
	Path, Key string

	data   any // as kubectl reads it
	file   string
	line   int
	offset int // lines of the file that come before the Node's line 1
}

// Position returns "file:line". A field has the line of its key.
func (v Value) Position() string { return fmt.Sprintf("%s:%d", v.file, v.line) }

// String returns "file:line: path", to begin a message with.
func (v Value) String() string { return strings.TrimSuffix(v.Position()+": "+v.Path, ": ") }

// IsNull reports whether the value is null or left out.
func (v Value) IsNull() bool { return v.Node.ShortTag() == "!!null" && len(v.Node.Content) == 0 }

// Fields returns those of a mapping, with the ones that "<<" merges in. Any other
// value has none.
func (v Value) Fields() []Value {
	if v.Node.Kind != yaml.MappingNode {
		return nil
	}
	var fields, merged []Value
	for pair := range slices.Chunk(v.Node.Content, 2) {
		field := v.child(pair[0].Value, pair[1], pair[0].Line)
		if pair[0].Tag != "!!merge" {
			fields = append(fields, field)
			continue
		}
		for _, source := range field.Items() {
			source.Path = v.Path
			merged = append(merged, source.Fields()...)
		}
	}
	for _, field := range merged {
		if !slices.ContainsFunc(fields, func(other Value) bool { return other.Key == field.Key }) {
			fields = append(fields, field)
		}
	}
	return fields
}

// Items returns those of a list. Any other value is a list of one.
func (v Value) Items() []Value {
	if v.Node.Kind != yaml.SequenceNode {
		return []Value{v}
	}
	items := make([]Value, len(v.Node.Content))
	for i, node := range v.Node.Content {
		items[i] = v.child("", node, node.Line)
		items[i].Path = fmt.Sprintf("%s[%d]", v.Path, i)
	}
	return items
}

func (v Value) child(key string, node *yaml.Node, line int) Value {
	path := strings.TrimPrefix(v.Path+"."+key, ".")
	return Value{Node: cmp.Or(node.Alias, node), Path: path, Key: key, file: v.file, line: v.offset + line, offset: v.offset}
}

func (v Value) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", v.Position(), fmt.Errorf(format, args...))
}

// checkKeys refuses a repeated key in n, whose first value the parsers would
// drop, and the kind of key that an unquoted template makes.
func (v Value) checkKeys(n *yaml.Node) error {
	seen := map[string]int{}
	for i, child := range n.Content {
		if n.Kind == yaml.MappingNode && i%2 == 0 && child.Tag != "!!merge" {
			line := v.offset + child.Line
			if len(child.Content) > 0 {
				return errorAt(v.file, line, "a key is not text; if a value begins with {{, put it in quotes or render the template")
			} else if first, ok := seen[child.Value]; ok && (child.Value == "apiVersion" || child.Value == "kind") {
				return errorAt(v.file, line, "duplicate key %q, first set on line %d; is a --- missing between two objects?", child.Value, first)
			} else if ok {
				return errorAt(v.file, line, "duplicate key %q, first set on line %d", child.Value, first)
			}
			seen[child.Value] = line
		}
		if err := v.checkKeys(child); err != nil {
			return err
		}
	}
	return nil
}
