package manifest_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/evenkeel-dev/evenkeel/internal/manifest"
)

func TestAnEmptyCRDFileIsAnErrorEvenBesideAGoodOne(t *testing.T) {
	const crd = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: a}}"
	for _, test := range []struct {
		content                   string
		failsNamed, failsInFolder bool
	}{
		{"", true, true},
		{"\ufeff\r\n---\r\n", true, true},
		{"# Source: chart/templates/optional.yaml\n", true, false},
		{"{apiVersion: v1, kind: List, items: []}", true, false},
		{"{apiVersion: v1, kind: ServiceAccount}", false, false},
	} {
		dir := t.TempDir()
		good, other := filepath.Join(dir, "good.yaml"), filepath.Join(dir, "other.yaml")
		for file, content := range map[string]string{good: crd, other: test.content} {
			if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		expect := func(failure bool, paths ...string) {
			t.Helper()
			if docs, err := manifest.ReadCRDs(paths...); failure && (err == nil || !strings.Contains(err.Error(), other)) || !failure && len(docs) != 1 {
				t.Errorf("%q in %v gives %v, %v", test.content, paths, docs, err)
			}
		}
		expect(test.failsNamed, good, other)
		expect(test.failsInFolder, dir)
	}
}
