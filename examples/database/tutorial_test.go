package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const (
	library     = "github.com/evenkeel-dev/evenkeel"
	readersPath = "example.com/database"
)

var (
	generated = []string{"internal/v1alpha1/zz_generated.deepcopy.go", "deploy/cloud.example.com_databases.yaml"}
	notShown  = []string{"behavior_test.go", "tutorial_test.go", "process_test.go", "follow_test.go"}
)

// block is a file of the tutorial, or commands if it has no path.
type block struct{ path, text string }

func tutorial(t *testing.T) (blocks []block) {
	page := readText(t, "../../docs/tutorial.md")
	for _, m := range regexp.MustCompile("(?s)(?:\\*\\*`([^`]+)`\\*\\*\n\n)?```(\\w+)\n(.*?)```").FindAllStringSubmatch(page, -1) {
		if m[1] != "" || m[2] == "sh" {
			blocks = append(blocks, block{m[1], m[3]})
		} else if m[2] != "text" {
			t.Errorf("the tutorial does not say where this goes:\n%s", m[3])
		}
	}
	return blocks
}

func readText(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

func TestTheTutorialShowsEveryFileAsItIs(t *testing.T) {
	known := slices.Concat(generated, notShown)
	for _, b := range tutorial(t) {
		if b.path == "" {
			continue
		}
		known = append(known, b.path)
		want := strings.ReplaceAll(readText(t, b.path), library+"/examples/database", readersPath)
		if diff := cmp.Diff(want, b.text); diff != "" {
			t.Errorf("%s differs (-file +tutorial):\n%s", b.path, diff)
		}
	}
	check(t, filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		source := slices.Contains([]string{".go", ".yaml"}, filepath.Ext(path)) || path == "Dockerfile"
		if err == nil && source && !entry.IsDir() && !slices.Contains(known, filepath.ToSlash(path)) {
			t.Errorf("the tutorial lacks %s", path)
		}
		return err
	}))
}
