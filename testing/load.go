package ktest

import (
	"github.com/evenkeel-dev/evenkeel/internal/manifest"
)

// Load creates the objects in YAML or JSON files and folders, in order, as
// [Create] would, and settles. An error names the file and the line. A field
// that the kind does not have is an error, as it is for kubectl.
func (e *Env) Load(paths ...string) {
	e.t.Helper()
	documents, err := manifest.Read(paths...)
	e.must(err)
	e.Together(func() {
		e.t.Helper()
		e.load(documents)
	})
}

func (e *Env) load(documents []manifest.Document) {
	e.t.Helper()
	for _, document := range documents {
		gvk := document.Object.GroupVersionKind()
		for goType, known := range e.types.kinds {
			if known == gvk {
				e.serve(goType, gvk)
			}
		}
		kind, ok := e.lookUp(gvk)
		if !ok {
			e.t.Fatalf("ktest: %s: the server has no kind %s in %s; pass its CRD to ktest.CRDs", document.Source, gvk.Kind, gvk.GroupVersion())
		}
		if gvk.Group == "" && gvk.Kind == "Namespace" && len(document.Object.GetLabels())+len(document.Object.GetAnnotations()) == 0 {
			e.ensureNamespace(document.Object.GetName())
		} else if _, err := e.create(kind, document.Object); err != nil {
			e.t.Fatalf("ktest: %s: %v", document.Source, err)
		}
	}
}
