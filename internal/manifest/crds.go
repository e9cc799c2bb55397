package manifest

import (
	"fmt"
	"slices"
	"strings"
)

// ReadCRDs returns the CustomResourceDefinitions that [Read] finds, and ignores other
// objects. It fails if there are paths but no CRD, if a path gives no object at all, or
// if a file in a folder is empty: that is what a failed generator or download leaves.
func ReadCRDs(paths ...string) ([]Document, error) {
	var crds []Document
	for _, path := range paths {
		docs, err := read(path, refuseEmpty)
		if err != nil {
			return nil, err
		} else if len(docs) == 0 {
			return nil, noCRDIn(path)
		}
		crds = append(crds, slices.DeleteFunc(docs, func(d Document) bool {
			gvk := d.Object.GroupVersionKind()
			return gvk.Group != "apiextensions.k8s.io" || gvk.Kind != "CustomResourceDefinition"
		})...)
	}
	if len(crds) == 0 && len(paths) > 0 {
		return nil, noCRDIn(paths...)
	}
	for _, d := range crds {
		if version := d.Object.GroupVersionKind().Version; version != "v1" {
			return nil, fmt.Errorf("%s: the CRD is %s, and only apiextensions.k8s.io/v1 is served", d.Source, version)
		}
		if d.Object.GetName() == "" {
			return nil, fmt.Errorf("%s: the CRD has no metadata.name", d.Source)
		}
	}
	return crds, nil
}

// refuseEmpty is Parse, but for a file with not even a comment.
func refuseEmpty(file string, data []byte) ([]Document, error) {
	docs, err := Parse(file, data)
	if err != nil || len(docs) > 0 {
		return docs, err
	}
	if text, _ := decodeText(file, data); strings.Trim(text, " \t\n-") == "" { // Parse has decoded it too.
		return nil, errorAt(file, 1, "the file is empty, so it has no CustomResourceDefinition")
	}
	return nil, nil
}

func noCRDIn(paths ...string) error {
	var hint string
	if slices.ContainsFunc(paths, isDir) {
		hint = " (subfolders are not read)"
	}
	return fmt.Errorf("no CustomResourceDefinition in %s%s", strings.Join(paths, ", "), hint)
}
