package ktest_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

func TestTheExamplePasses(t *testing.T) { ktest.Run(t, mirrorIsRestored) }

func TestTheManualsCodeComesFromTests(t *testing.T) {
	squeeze := func(text []byte) string { return strings.Join(strings.Fields(string(text)), " ") }
	var tests strings.Builder
	for _, pattern := range []string{"*_test.go", "../examples/foo/*_test.go"} {
		files, err := filepath.Glob(pattern)
		noError(t, err)
		for _, file := range files {
			text, err := os.ReadFile(file)
			noError(t, err)
			tests.WriteString(squeeze(text))
		}
	}
	manual, err := os.ReadFile("../docs/testing.md")
	noError(t, err)
	blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllSubmatch(manual, -1)
	if len(blocks) == 0 {
		t.Error("the manual has no code")
	}
	for _, block := range blocks {
		if !strings.Contains(tests.String(), squeeze(block[1])) {
			t.Errorf("no test has this code:\n%s", block[1])
		}
	}
}
