package release

import (
	"go/ast"
	"go/token"
	"path"
	"regexp"
	"strings"
	"testing"
)

func TestEveryKeyInOurDomainHasASample(t *testing.T) {
	// A key may be cut short on either side, where the code adds a name to it.
	keys := regexp.MustCompile(`[a-z0-9.-]*evenkeel\.dev[\w./-]*`)
	var sampled []string
	walk(t, func(name string, text []byte) {
		if inTestdata(name) && strings.HasPrefix(path.Base(name), "v1") {
			withoutComments := regexp.MustCompile(`(?m)^\s*#.*`).ReplaceAllString(string(text), "")
			sampled = append(sampled, keys.FindAllString(withoutComments, -1)...)
		}
	})
	hasSample := func(key string) bool {
		for _, sample := range sampled {
			if sample == key || key[0] == '.' && strings.HasSuffix(sample, key) || strings.HasSuffix(key, "/") && strings.Contains(sample, key) {
				return true
			}
		}
		return false
	}

	found := 0
	for _, file := range sources(t) {
		// What the fixture and our own checks store lasts only as long as they run.
		if _, row := place(file.dir()); file.isTest() || within(file.dir(), "testing") || row == 0 {
			continue
		}
		ast.Inspect(file.File, func(node ast.Node) bool {
			if literal, ok := node.(*ast.BasicLit); ok && literal.Kind == token.STRING {
				for _, key := range keys.FindAllString(literal.Value, -1) {
					if found++; !hasSample(key) {
						t.Errorf("%s has the key %s, and no sample does; add a file testdata/v1-NAME.yaml "+
							"and a test that reads it, as docs/compatibility.md describes", file.path, key)
					}
				}
			}
			return true
		})
	}
	if found == 0 {
		t.Error("found no key in the code")
	}
}
