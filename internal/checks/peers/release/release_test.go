package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"
)

const library = `
-- go.mod --
module example.com/lib

go 1.26
-- lib.go --
package lib

import "example.com/lib/internal/inner"

const (
	Limit      = 3
	Half       = 0.5
	Mode  Kind = 1
)

var Default Options

type (
	Kind    int
	Alias   = inner.Aliased
	Defined inner.Base
	Options struct{ Workers int; hidden int }
	Handle  struct{ promoted }
	Doer    interface{ Do() }
	Box[T comparable] struct{ Item T }
	promoted struct{}
)

func (promoted) Close() {}
func (*Box[T]) Put(item T) {}
func Get[T comparable](name string) (t T) { return }
func Leak() *inner.Leaked { return nil }
-- internal/inner/inner.go --
package inner

type Aliased struct{ Field int; Next *Deep }
type Deep struct{ Depth int }
type Base struct{ Size int }
type Leaked struct{}
type Private struct{ Secret int }

func (Aliased) Method() {}
func (*Leaked) Drip() {}
-- extra/extra.go --
package extra

func Extra() {}
`

// write makes a module from a txtar archive, and returns its folder.
func write(t *testing.T, archive string) string {
	t.Helper()
	dir := t.TempDir()
	files, err := txtar.FS(txtar.Parse([]byte(archive)))
	wantError(t, err, "")
	wantError(t, os.CopyFS(dir, files), "")
	return dir
}

// wantError takes "" for no error.
func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Fatalf("got the error %v, want %q", err, want)
	}
}

func TestOnlyAnIncompatibleChangeFails(t *testing.T) {
	record := filepath.Join(t.TempDir(), "api.txt")
	wantError(t, recordAPI(t.Context(), write(t, library), record), "")
	for _, c := range []struct{ old, new, want string }{
		{"func Extra() {}", "func Extra() {}\nfunc More() {}", ""},
		{"Workers int;", "Workers, More int;", ""},
		{"hidden int", "renamed string", ""},
		{"Private struct{ Secret int }", "Renamed struct{}", ""},
		{"Get[T comparable]", "Get[T any]", ""},
		{"func Extra", "func extra", "Extra: removed"},
		{"extra/extra.go", "other/extra.go", "extra: package removed"},
		{"= 3", "= 4", "Limit: value changed"},
		{"Default Options", "Default *Options", "Default: changed"},
		{"Workers int", "Workers int64", "Options.Workers: changed"},
		{"hidden int", "hidden []int", "old is comparable"},
		{"Do() }", "Do(); Undo() }", "Doer.Undo: added"},
		{"Close()", "Shut()", "Close"},
		{"Put(item T)", "Put(item *T)", "Put: changed"},
		{"Item T", "Value T", "Item: removed"},
		{"Box[T comparable]", "Box[T Doer]", "Box: changed"},
		{"(name string)", "(name string, more ...int)", "Get: changed"},
		{"Get[T comparable]", "Get[T Doer]", "Get: type parameters changed"},
		{"Get[T comparable]", "Get[T, U comparable]", "Get: type parameters changed"},
		{"Field int", "field int", "Aliased.Field: removed"},
		{"Method()", "Method(int)", "Method: changed"},
		{"Depth int", "Depth string", "Deep.Depth: changed"},
		{"Size int", "size int", "Defined.Size: removed"},
		{"Drip()", "drip()", "Drip: removed"},
	} {
		t.Run(c.new, func(t *testing.T) {
			if !strings.Contains(library, c.old) {
				t.Fatalf("the library has no %q", c.old)
			}
			wantError(t, checkAPI(t.Context(), write(t, strings.Replace(library, c.old, c.new, 1)), record), c.want)
		})
	}
}

func TestRecordingTakesInAdditionsAndRefusesABreak(t *testing.T) {
	record := filepath.Join(t.TempDir(), "api.txt")
	wantError(t, checkAPI(t.Context(), write(t, library), record), "api.txt")
	wantError(t, recordAPI(t.Context(), write(t, library), record), "")
	wantError(t, recordAPI(t.Context(), write(t, library+"func More() {}"), record), "")
	wantError(t, recordAPI(t.Context(), write(t, library), record), "More: removed")
	wantError(t, checkAPI(t.Context(), write(t, library), record), "More: removed")
}

func TestCodeThatOneSystemLacksFails(t *testing.T) {
	const partial = library + "func use() { tether() }\n-- extra/a.go --\n//go:build SYSTEMS\n\npackage extra\nfunc tether() {}\n"
	for systems, want := range map[string]string{"unix || windows": "", "unix": "for windows", "linux || windows": "for darwin"} {
		wantError(t, checkPlatforms(t.Context(), write(t, strings.Replace(partial, "SYSTEMS", systems, 1))), want)
	}
}

func TestWhatAUserMustNotInheritFails(t *testing.T) {
	const graph, ours = "a k8s.io/client-go@v1\n", modulePath + "/controller"
	wantError(t, checkInherited(graph, []string{ours, "k8s.io/kube-openapi/pkg/util"}), "")
	wantError(t, checkInherited("", nil), "cannot find")
	wantError(t, checkInherited(graph+"a sigs.k8s.io/controller-runtime@v1", []string{ours}), "controller-runtime")
	wantError(t, checkInherited(graph, []string{ours, "github.com/google/go-cmp/cmp"}), "go-cmp/cmp")
	wantError(t, checkInherited(graph, []string{ours, modulePath + "/testing"}), "/testing")
}
