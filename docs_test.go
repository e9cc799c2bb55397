package evenkeel_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// files returns the contents of the files with the given ending, by path.
func files(t *testing.T, ending string) map[string]string {
	t.Helper()
	found := map[string]string{}
	err := filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ending {
			return err
		}
		text, err := os.ReadFile(path)
		found[path] = string(text)
		return err
	})
	if err != nil || len(found) == 0 {
		t.Fatalf("found %d %s files: %v", len(found), ending, err)
	}
	return found
}

func TestTheCodeInTheDocsComesFromCompiledFiles(t *testing.T) {
	squeeze := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	var sources strings.Builder
	for _, text := range files(t, ".go") {
		sources.WriteString(squeeze(text))
	}
	for page, text := range files(t, ".md") {
		for _, block := range regexp.MustCompile("(?s)```go\r?\n(.*?)```").FindAllStringSubmatch(text, -1) {
			if !strings.Contains(sources.String(), squeeze(block[1])) {
				t.Errorf("%s has code that no Go file has:\n%s", page, block[1])
			}
		}
	}
}

func TestTheLinksInTheDocsLeadSomewhere(t *testing.T) {
	for page, text := range files(t, ".md") {
		for _, link := range regexp.MustCompile(`\]\(([^)#: ]+)[)#]`).FindAllStringSubmatch(text, -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), link[1])); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
}
