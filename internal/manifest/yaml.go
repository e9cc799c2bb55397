package manifest

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	yaml "go.yaml.in/yaml/v3"
	kjson "k8s.io/apimachinery/pkg/util/json"
	kyaml "sigs.k8s.io/yaml"
)

// chunk is the text of one YAML document, and the number of lines before it.
type chunk struct {
	text   []byte
	offset int
}

// parseYAML parses each document twice: with kubectl's parser, whose rules for
// scalars are those of YAML 1.1, and with one that tells positions.
func (s source) parseYAML(text []byte) ([]value, error) {
	var values []value
	for _, c := range splitYAML(text) {
		asJSON, err := kyaml.YAMLToJSON(c.text)
		if err != nil {
			return nil, s.yamlError(c, err)
		}
		var doc yaml.Node
		decoder := yaml.NewDecoder(bytes.NewReader(c.text))
		if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
			continue
		} else if err != nil {
			return nil, s.yamlError(c, err)
		}
		// Both parsers stop after the first value, whatever follows it.
		if err := decoder.Decode(new(yaml.Node)); err == nil {
			return nil, s.errorf(c.offset+1, "documents must be separated by --- on a line of its own")
		} else if !errors.Is(err, io.EOF) {
			return nil, s.yamlError(c, err)
		}
		shiftLines(&doc, c.offset)
		v := value{node: doc.Content[0]}
		if err := kjson.Unmarshal(asJSON, &v.data); err != nil {
			return nil, s.errorf(v.node.Line, "%w", err)
		}
		if v.data != nil {
			values = append(values, v)
		}
	}
	return values, nil
}

// splitYAML cuts text at document markers, which YAML forbids inside scalars.
func splitYAML(text []byte) []chunk {
	var chunks []chunk
	var start, startLine, end, lines int
	cut := func(at, line int) {
		chunks = append(chunks, chunk{text[start:at], startLine})
		start, startLine = at, line
	}
	for line := range bytes.Lines(text) {
		switch {
		case hasMarker(line, "---"):
			cut(end, lines)
		case hasMarker(line, "..."), hasMarker(line, "%YAML"):
			cut(end, lines)
			start, startLine = end+len(line), lines+1
		}
		end += len(line)
		lines++
	}
	cut(end, lines)
	return chunks
}

func hasMarker(line []byte, marker string) bool {
	rest, ok := bytes.CutPrefix(line, []byte(marker))
	return ok && (len(rest) == 0 || rest[0] == ' ' || rest[0] == '\t' || rest[0] == '\n')
}

func shiftLines(n *yaml.Node, by int) {
	n.Line += by
	for _, child := range n.Content {
		shiftLines(child, by)
	}
}

var (
	yamlPosition = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)
	bareTemplate = regexp.MustCompile(`^[^#"']*[:-] +\{\{`)
	bareSign     = regexp.MustCompile(`(: +-|[ \[,]\*) *([,\]#]|$)`)
	// The parser counts lines from 0 in these errors, and from 1 in its scanner's.
	countsFromZero = regexp.MustCompile(`^did not find expected (key|node content|<document start>|'-' indicator|',' or)`)
)

// yamlError turns a parser's line in the document into a line in the file. An
// error without a position gets the document's first line.
func (s source) yamlError(c chunk, err error) error {
	match := yamlPosition.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(match[1]) // 0 if absent
	message := match[2]
	if line == 0 || countsFromZero.MatchString(message) {
		line++
	}
	lines := strings.Split(strings.TrimSuffix(string(c.text), "\n"), "\n")
	line = min(line, len(lines))
	if i := slices.IndexFunc(lines, bareTemplate.MatchString); i >= 0 && strings.HasPrefix(message, "invalid map key") {
		return s.errorf(c.offset+i+1, "invalid YAML: a value begins with {{; put it in quotes or, if this is a template, render it first")
	}
	switch text := lines[line-1]; {
	case strings.HasPrefix(text, "```"):
		message += "; remove the Markdown fence"
	case strings.Contains(lines[max(line-2, 0)]+text, "\u00a0"):
		message += "; replace the no-break space (U+00A0) on this line or the one above"
	case strings.HasPrefix(strings.TrimLeft(text, " "), "\t"):
		message += "; indent with spaces, not tabs"
	case strings.Contains(text, "{{"), strings.HasPrefix(message, "invalid map key"):
		message += "; if this is a template, render it first"
	case bareSign.MatchString(text):
		message += "; if a value is just - or *, put it in quotes"
	}
	return s.errorf(c.offset+line, "invalid YAML: %s", message)
}
