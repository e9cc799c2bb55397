// Package manifest reads YAML and JSON files, and says where each value in them
// was written. [Read] gives Kubernetes objects, and [ReadValue] a config file.
//
// Objects get the types that kubectl gives them, so an unquoted "yes" is a
// boolean and 0644 is octal. Where kubectl would silently drop input, as with a
// key that appears twice, this package returns an error. An error about a
// file's content starts with "file:line".
package manifest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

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
		found, err := read(path, Parse)
		if err != nil {
			return nil, err
		}
		docs = append(docs, found...)
	}
	return docs, nil
}

// read returns what parse makes of each file at one path.
func read(path string, parse func(file string, data []byte) ([]Document, error)) ([]Document, error) {
	files, err := expand(path)
	if err != nil {
		return nil, fmt.Errorf("read manifests: %w", err)
	}
	var docs []Document
	for _, file := range files {
		data, err := readFile(file)
		if err != nil {
			return nil, fmt.Errorf("read manifests: %w", err)
		}
		found, err := parse(file, data)
		if err != nil {
			return nil, err
		}
		docs = append(docs, found...)
	}
	return docs, nil
}

// Parse returns the objects in data, which holds YAML documents or a stream of
// JSON values. A List gives its items, and an empty document gives nothing. The
// name appears in errors and in each Source.
func Parse(name string, data []byte) ([]Document, error) {
	text, err := decodeText(name, data)
	if err != nil {
		return nil, err
	}
	values, err := parse(name, text)
	if err != nil {
		return nil, err
	}
	return objects(values)
}

// expand returns the manifests in a folder, or else the path itself.
func expand(path string) ([]string, error) {
	if !isDir(path) {
		return []string{path}, nil
	}
	var files []string
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		if file := filepath.Join(path, entry.Name()); isManifestName(entry.Name()) && !isDir(file) {
			files = append(files, file)
		}
	}
	return files, err
}

// isDir follows links. It leaves any error to the read that comes next.
func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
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
