package manifest

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	yaml "go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize is the size in bytes of the largest input that is read, 64 MiB.
const MaxSize = 64 << 20

// ReadValue returns the one document in a file that is not an object, such as a
// config file. It is null if the file has only comments.
func ReadValue(path string) (Value, error) {
	data, err := readFile(path)
	if err != nil {
		return Value{}, err
	}
	text, err := decodeText(path, data)
	if err != nil {
		return Value{}, err
	} else if strings.TrimSpace(text) == "" { // What a failed export or template leaves.
		return Value{}, errorAt(path, 1, "the file is empty; if that is meant, write {} in it")
	}
	values, err := parse(path, text)
	switch {
	case err != nil || len(values) == 0:
		return Value{Node: &yaml.Node{}}, err
	case len(values) > 1:
		return Value{}, values[1].errorf("a second document begins here; the file must hold only one")
	}
	return values[0], nil
}

// readFile reads just enough for decodeText to see that a file is too large.
func readFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, MaxSize+1))
}

// decodeText takes UTF-8, or UTF-16 with a byte order mark. Its lines end in "\n".
func decodeText(file string, data []byte) (string, error) {
	if len(data) > MaxSize {
		return "", fmt.Errorf("%s: larger than the limit of %d MiB", file, MaxSize>>20)
	}
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return "", fmt.Errorf("%s: %w", file, err)
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(decoded))
	text = strings.ReplaceAll(text, "\n\ufeff", "\n") // Files that were joined have a mark where each began.
	// What could not be decoded reads as U+FFFD, which must not pass for a value.
	valid := utf8.Valid(data)
	notText := func(r rune) bool { return r == utf8.RuneError && !valid || r < ' ' && r != '\n' && r != '\t' }
	if i := strings.IndexFunc(text, notText); i >= 0 {
		return "", errorAt(file, lineAt(text, i), "found bytes that are not text; save the file as UTF-8")
	}
	return text, nil
}

// parse returns the documents in text, without the empty ones.
func parse(file, text string) ([]Value, error) {
	namedJSON := strings.EqualFold(filepath.Ext(file), ".json")
	if !namedJSON && !strings.HasPrefix(strings.TrimSpace(text), "{") {
		return parseYAML(file, text)
	}
	values, jsonErr := parseJSON(file, text)
	if jsonErr == nil {
		for _, v := range values {
			if err := v.checkKeys(v.Node); err != nil {
				return nil, err
			}
		}
		return values, nil
	}
	// YAML in flow style starts with a brace too, and kubectl ignores extensions.
	values, err := parseYAML(file, text)
	if err != nil && namedJSON {
		return nil, jsonErr
	}
	return values, err
}

func lineAt(text string, offset int) int { return 1 + strings.Count(text[:offset], "\n") }

func errorAt(file string, line int, format string, args ...any) error {
	return Value{file: file, line: line}.errorf(format, args...)
}
