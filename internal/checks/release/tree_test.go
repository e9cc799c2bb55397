package release

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"strconv"
	"strings"
	"testing"
)

const (
	module = "github.com/evenkeel-dev/evenkeel"
	root   = "../../.."
)

// source is a Go file of the root module, for any operating system.
type source struct {
	*ast.File
	path string
}

func (s source) dir() string  { return path.Dir(s.path) }
func (s source) isTest() bool { return strings.HasSuffix(s.path, "_test.go") }

// imports returns the packages of this module that s imports, by their folders.
func (s source) imports() (dirs []string) {
	for _, spec := range s.Imports {
		imported, _ := strconv.Unquote(spec.Path.Value) // The parser has checked it.
		if dir, ours := strings.CutPrefix(imported, module+"/"); ours {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// walk visits the files of the root module.
func walk(t *testing.T, visit func(name string, text []byte)) {
	t.Helper()
	tree := os.DirFS(root)
	check(t, fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case entry.IsDir():
			if _, err := fs.Stat(tree, name+"/go.mod"); err == nil || strings.HasPrefix(entry.Name(), ".") || name == "bin" {
				return fs.SkipDir
			}
			return nil
		}
		text, err := fs.ReadFile(tree, name)
		visit(name, text)
		return err
	}))
}

// parsed spares each test the parsing of the module. None of them is parallel.
var parsed []source

func sources(t *testing.T) (files []source) {
	t.Helper()
	if parsed != nil {
		return parsed
	}
	walk(t, func(name string, text []byte) {
		if path.Ext(name) == ".go" && !inTestdata(name) {
			file, err := parser.ParseFile(token.NewFileSet(), name, text, parser.SkipObjectResolution)
			check(t, err)
			files = append(files, source{file, name})
		}
	})
	if len(files) == 0 {
		t.Fatal("found no Go files")
	}
	parsed = files
	return files
}

func inTestdata(name string) bool { return strings.Contains("/"+name, "/testdata/") }

// within reports whether dir is parent, or lies in it.
func within(dir, parent string) bool { return strings.HasPrefix(dir+"/", parent+"/") }

// goCommand returns the words that the go command prints. The test cache does
// not see what a child process reads, so the caller must read that too.
func goCommand(t *testing.T, args ...string) []string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir, cmd.Stderr = root, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, &stderr)
	}
	return strings.Fields(string(out))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
