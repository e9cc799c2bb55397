package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	yaml "go.yaml.in/yaml/v3"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

// parseJSON parses a stream of JSON values. A YAML parser will not do, since it
// refuses some of JSON's escapes.
func (s source) parseJSON(text []byte) ([]value, error) {
	var values []value
	decoder := json.NewDecoder(bytes.NewReader(text))
	positions := outliner{text: text, tokens: json.NewDecoder(bytes.NewReader(text)), line: 1}
	positions.tokens.UseNumber()
	for {
		var raw json.RawMessage
		start := int(decoder.InputOffset())
		if err := decoder.Decode(&raw); errors.Is(err, io.EOF) {
			return values, nil
		} else if err != nil {
			offset := len(bytes.TrimRight(text, " \t\n"))
			if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text[start:], &raw)); ok {
				offset = min(offset, start+max(int(syntax.Offset)-1, 0))
			}
			return nil, s.errorf(lineAt(text, offset), "invalid JSON: %w", err)
		}
		var v value
		var err error
		if v.node, err = positions.next(); err == nil {
			err = kjson.Unmarshal(raw, &v.data)
		}
		if err != nil {
			return nil, s.errorf(positions.line, "invalid JSON: %w", err)
		}
		values = append(values, v)
	}
}

// outliner gives the keys and lines of JSON values in the form that the YAML
// parser does. It runs behind the decoder, which has limited their depth.
type outliner struct {
	text   []byte
	tokens *json.Decoder
	offset int64
	line   int
}

func (o *outliner) next() (*yaml.Node, error) {
	token, err := o.tokens.Token()
	if err != nil {
		return nil, err
	}
	end := o.tokens.InputOffset()
	o.line += bytes.Count(o.text[o.offset:end], []byte("\n"))
	o.offset = end

	node := &yaml.Node{Kind: yaml.ScalarNode, Line: o.line}
	switch token {
	case json.Delim('{'):
		node.Kind = yaml.MappingNode
	case json.Delim('['):
		node.Kind = yaml.SequenceNode
	case nil:
		node.Tag = "!!null"
		return node, nil
	default:
		if _, ok := token.(string); ok {
			node.Tag = "!!str"
		}
		node.Value = fmt.Sprint(token)
		return node, nil
	}
	for o.tokens.More() {
		child, err := o.next()
		if err != nil {
			return nil, err
		}
		node.Content = append(node.Content, child)
	}
	_, err = o.tokens.Token() // the closing bracket
	return node, err
}
