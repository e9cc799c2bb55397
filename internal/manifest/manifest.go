// Package manifest reads Kubernetes objects from YAML and JSON files.
//
// Values get the types that kubectl gives them, so an unquoted "yes" is a
// boolean and 0644 is octal. Where kubectl would silently drop input, as with a
// key that appears twice, this package returns an error. An error about a
// file's content starts with "file:line".
package manifest

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// MaxSize is the size in bytes of the largest input that is read, 64 MiB.
const MaxSize = 64 << 20

// Document is one object and the place where it was written.
type Document struct {
	Object *unstructured.Unstructured
	// Source is "file:line", for messages.
	Source string
}

// Read returns the objects in the given files and folders, in order. From a
// folder it takes the .yaml, .yml and .json files, sorted by name, except for
// hidden files and a kustomization. It does not enter subfolders.
func Read(paths ...string) ([]Document, error) {
	var docs []Document
	for _, path := range paths {
		files, err := expand(path)
		if err != nil {
			return nil, fmt.Errorf("read manifests: %w", err)
		}
		for _, file := range files {
			data, err := readFile(file)
			if err != nil {
				return nil, fmt.Errorf("read manifests: %w", err)
			}
			found, err := Parse(file, data)
			if err != nil {
				return nil, err
			}
			docs = append(docs, found...)
		}
	}
	return docs, nil
}

// Parse returns the objects in data: YAML documents or a stream of JSON values,
// in UTF-8 or UTF-16. A List gives its items, and an empty document gives
// nothing. The name appears in errors and in each Source.
func Parse(name string, data []byte) ([]Document, error) {
	if len(data) > MaxSize {
		return nil, fmt.Errorf("%s: larger than the limit of %d MiB; split it into several files", name, MaxSize>>20)
	}
	src := source(name)
	text, err := src.decodeText(data)
	if err != nil {
		return nil, err
	}
	values, err := src.parse(text)
	if err != nil {
		return nil, err
	}
	var docs []Document
	for _, v := range values {
		found, err := src.objects(v)
		if err != nil {
			return nil, err
		}
		docs = append(docs, found...)
	}
	return docs, nil
}

// source is the name of the input that is being parsed.
type source string

func (s source) at(line int) string { return fmt.Sprintf("%s:%d", s, line) }

func (s source) errorf(line int, format string, args ...any) error {
	return fmt.Errorf("%s: %w", s.at(line), fmt.Errorf(format, args...))
}

func (s source) parse(text []byte) ([]value, error) {
	namedJSON := strings.EqualFold(filepath.Ext(string(s)), ".json")
	if !namedJSON && !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		return s.parseYAML(text)
	}
	values, jsonErr := s.parseJSON(text)
	if jsonErr == nil {
		return values, nil
	}
	// YAML in flow style starts with a brace too, and kubectl ignores extensions.
	values, err := s.parseYAML(text)
	if err != nil && namedJSON {
		return nil, jsonErr
	}
	return values, err
}

func expand(path string) ([]string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return []string{path}, nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	var files []string
	for _, entry := range entries {
		if !isManifestName(entry.Name()) {
			continue
		}
		file := filepath.Join(path, entry.Name())
		info, err := os.Stat(file) // follows links, unlike entry.IsDir
		if err != nil {
			return nil, err
		}
		if !info.IsDir() {
			files = append(files, file)
		}
	}
	return files, nil
}

func isManifestName(name string) bool {
	name = strings.ToLower(name)
	// Editors and macOS leave hidden companions that keep the extension.
	if strings.HasPrefix(name, ".") || name == "kustomization.yaml" || name == "kustomization.yml" {
		return false
	}
	ext := filepath.Ext(name)
	return ext == ".yaml" || ext == ".yml" || ext == ".json"
}

// readFile reads just enough for Parse to see that a file is too large.
func readFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, MaxSize+1))
}
