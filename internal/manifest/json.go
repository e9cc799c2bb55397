package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	yaml "go.yaml.in/yaml/v3"
	kjson "sigs.k8s.io/json"
)

// parseJSON parses a stream of JSON values. A YAML parser will not do, since it
// refuses some of JSON's escapes.
func parseJSON(file, text string) ([]Value, error) {
	var values []Value
	decoder := kjson.NewDecoderCaseSensitivePreserveInts(strings.NewReader(text))
	nodes := jsonNodes{text: text, tokens: json.NewDecoder(strings.NewReader(text)), line: 1}
	nodes.tokens.UseNumber()
	for {
		var data any
		if err := decoder.Decode(&data); errors.Is(err, io.EOF) {
			return values, nil
		} else if err != nil {
			offset := len(strings.TrimRight(text, " \t\n"))
			if ok, after := kjson.SyntaxErrorOffset(err); ok {
				offset = min(offset, max(int(after)-1, 0))
			}
			return nil, errorAt(file, lineAt(text, offset), "invalid JSON: %w", err)
		}
		node := nodes.next()
		values = append(values, Value{Node: node, data: data, file: file, line: node.Line})
	}
}

// jsonNodes gives JSON values, with their lines, in the form that the YAML parser
// does. It reads only what the decoder has accepted, so it meets no errors.
type jsonNodes struct {
	text   string
	tokens *json.Decoder
	offset int64
	line   int
}

func (j *jsonNodes) next() *yaml.Node {
	token, _ := j.tokens.Token()
	j.line += strings.Count(j.text[j.offset:j.tokens.InputOffset()], "\n")
	j.offset = j.tokens.InputOffset()

	node := &yaml.Node{Kind: yaml.ScalarNode, Line: j.line}
	switch token := token.(type) {
	case nil:
		node.Tag = "!!null"
	case string:
		node.Tag, node.Value = "!!str", token
	case json.Delim:
		if node.Kind = yaml.SequenceNode; token == '{' {
			node.Kind = yaml.MappingNode
		}
		for j.tokens.More() {
			node.Content = append(node.Content, j.next())
		}
		_, _ = j.tokens.Token() // the closing bracket
	default:
		node.Value = fmt.Sprint(token)
	}
	return node
}
