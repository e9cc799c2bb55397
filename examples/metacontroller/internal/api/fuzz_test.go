package api

import (
	"slices"
	"strings"
	"testing"
)

func FuzzASpecThatIsAcceptedCanBeActedOn(f *testing.F) {
	f.Add(`{"parentResource": {"revisionHistory": {"fieldPaths": ["spec.template"]}}, "childResources": [{"updateStrategy": {"method": "RollingInPlace"}}]}`)
	f.Add(`{"resources": [{"apiVersion": "v1", "resource": "pods"}], "attachments": [{"updateStrategy": {"method": "RollingRecreate"}}, null]}`)
	f.Add(`{"parentResource": {"revisionHistory": {"fieldPaths": ["a,b"]}}, "attachments": [{"updateStrategy": {"method": "inplace"}}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		for kind, methods := range map[string][]Method{
			CompositeKind: {"", OnDelete, Recreate, InPlace, RollingRecreate, RollingInPlace},
			DecoratorKind: {"", OnDelete, Recreate, InPlace},
		} {
			spec, err := ParseSpec(kind, []byte(text))
			if err != nil {
				continue
			}
			for _, child := range spec.Children {
				if !slices.Contains(methods, child.UpdateStrategy.Method) {
					t.Errorf("a %s has the method %q", kind, child.UpdateStrategy.Method)
				}
			}
			if spec.Decorator {
				continue
			}
			// A revision stores its paths with commas between them.
			if paths := spec.Parents[0].RevisionHistory.FieldPaths; !slices.Equal(strings.FieldsFunc(strings.Join(paths, ","), func(r rune) bool { return r == ',' }), paths) {
				t.Errorf("the paths %q cannot be stored", paths)
			}
		}
	})
}
