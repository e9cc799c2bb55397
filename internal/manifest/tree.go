package manifest

import (
	"bytes"
	"fmt"

	yaml "go.yaml.in/yaml/v3"
)

// ReadTree returns the one document in a YAML or JSON file that is not an
// object, such as a config file. It returns nil if there are only comments.
func ReadTree(path string) (*yaml.Node, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
	if len(data) > MaxSize {
		return nil, fmt.Errorf("%s: larger than the limit of %d MiB", path, MaxSize>>20)
	}
	src := source(path)
	text, err := src.decodeText(data)
	if err != nil {
		return nil, err
	}
	if len(bytes.TrimSpace(text)) == 0 { // What a failed export or template leaves.
		return nil, src.errorf(1, "the file is empty; if that is meant, write {} in it")
	}
	values, err := src.parse(text)
	switch {
	case err != nil || len(values) == 0:
		return nil, err
	case len(values) > 1:
		return nil, src.errorf(values[1].node.Line, "a second document begins here; the file must hold only one")
	}
	return values[0].node, src.checkKeys(values[0].node)
}
