package manifest

import (
	"cmp"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	yaml "go.yaml.in/yaml/v3"
	kjson "k8s.io/apimachinery/pkg/util/json"
	kyaml "sigs.k8s.io/yaml"
)

var (
	// separator matches what lies between documents. YAML forbids it inside a scalar.
	separator = regexp.MustCompile(`(?m)^(---|\.\.\.|%YAML[ \t].*)([ \t]+|$)`)
	errorForm = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)
	// The library counts lines from 0 in these errors, and from 1 in all others.
	countsFromZero = regexp.MustCompile(`^did not find expected (key|node content|<document start>|'-' indicator|',' or)`)
)

// parseYAML parses each document twice: with kubectl's parser, whose rules for
// scalars are those of YAML 1.1, and with one that tells positions.
func parseYAML(file, text string) ([]Value, error) {
	var values []Value
	offset := 0
	for _, document := range separator.Split(text, -1) {
		asJSON, kubectlErr := kyaml.YAMLToJSON([]byte(document))
		node, err := parseNode(document)
		v := Value{Node: node, file: file, line: offset + node.Line, offset: offset}
		if err := v.checkKeys(node); err != nil {
			return nil, err
		}
		if err := cmp.Or(kubectlErr, err, kjson.Unmarshal(asJSON, &v.data)); err != nil {
			return nil, yamlError(file, offset, document, err)
		}
		if v.data != nil {
			values = append(values, v)
		}
		offset += strings.Count(document, "\n")
	}
	return values, nil
}

// parseNode returns a null node for a document that is empty or has an error.
func parseNode(document string) (*yaml.Node, error) {
	var root yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(document))
	if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
		return &yaml.Node{}, nil
	} else if err != nil {
		return &yaml.Node{}, err
	}
	// Both parsers stop after the first value, whatever follows it.
	if err := decoder.Decode(new(yaml.Node)); !errors.Is(err, io.EOF) {
		return &yaml.Node{}, cmp.Or(err, errors.New("documents must be separated by --- on a line of its own"))
	}
	return root.Content[0], nil
}

// yamlError turns a line in the document into a line in the file. An error
// without one gets the document's first.
func yamlError(file string, offset int, document string, err error) error {
	match := errorForm.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(match[1]) // 0 if absent
	if line == 0 || countsFromZero.MatchString(match[2]) {
		line++
	}
	line = min(line, 1+strings.Count(strings.TrimSuffix(document, "\n"), "\n"))
	return errorAt(file, offset+line, "invalid YAML: %s; look for a tab, a no-break space, a template, "+
		"a Markdown fence, or a * or - that needs quotes", match[2])
}
