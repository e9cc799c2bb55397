package release

import (
	"go/ast"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// layers lists the packages from the top down. A package imports only from later
// rows, and from its own folder. "/..." takes in all that lies below a folder.
var layers = [][]string{
	{".", "internal/checks/release/...", "internal/checks/soak/..."},
	{"internal/checks/applyoracle"},
	{"examples/..."},
	{"testing/gallery", "internal/checks/typedtest"},
	{"testing"},
	{"testing/internal/rbac", "testing/internal/endstate", "testing/internal/traces"},
	{"testing/internal/..."},
	{"internal/checks/rig", "internal/checks/scale"},
	{"testing/apiserver/...", "testing/controlplane"},
	{"internal/credentials"},
	{"internal/checks/widget"},
	{"controller/app"},
	{"controller/app/internal/config"},
	{"controller/app/internal/debugpage"},
	{"controller/app/internal/metrics"},
	{"controller"},
	{"internal/serve"},
	{"internal/manager"},
	{"internal/loop"},
	{"internal/status", "internal/rebalance", "internal/apply"},
	{"internal/children"},
	{"internal/kind"},
	{"internal/cluster"},
	{"internal/members"},
	{"internal/source"},
	{"finalizer", "leader"},
	{"reconcile"},
	{"internal/pass"},
	{"internal/cache", "internal/elect", "internal/events", "internal/fieldset", "internal/shard"},
	// The queue lies below reconcile, since a pass reaches the caches, which need it.
	{"queue", "internal/api"},
	{"internal/secrets"},
	{"internal/object"},
	{"conditions"},
	{"errors"},
	{"internal/alike", "internal/openapi", "internal/patch", "internal/manifest"},
	{"internal/typed"},
	{"internal/intent", "internal/clip", "internal/idle", "internal/notfound"},
}

// place returns the first entry of layers that matches dir, and its row, or -1.
func place(dir string) (entry string, row int) {
	for row, entries := range layers {
		for _, entry := range entries {
			if parent, tree := strings.CutSuffix(entry, "/..."); dir == entry || tree && within(dir, parent) {
				return entry, row
			}
		}
	}
	return "", -1
}

func TestImportsRunOneWay(t *testing.T) {
	for _, file := range sources(t) {
		entry, row := place(file.dir())
		if row < 0 {
			t.Fatalf("package %s has no layer: add it to layers in internal/checks/release/layout_test.go, "+
				"below all that imports it and above all that it imports", file.dir())
		}
		for _, imported := range file.imports() {
			if other, otherRow := place(imported); !file.isTest() && other != entry && otherRow >= 0 && otherRow <= row {
				t.Errorf("%s imports %s, which is not below it in layers", file.path, imported)
			}
		}
	}
}

func TestExamplesUseOnlyThePublicAPI(t *testing.T) {
	for _, file := range sources(t) {
		for _, imported := range file.imports() {
			// The compiler guards every internal folder but the top one.
			if within(file.dir(), "examples") && within(imported, "internal") {
				t.Errorf("%s imports %s, which no user can; mend the public API instead", file.path, imported)
			}
		}
	}
}

func TestControllerAndBelowLinkNeitherPrometheusNorEveryBuiltInType(t *testing.T) {
	_, top := place("controller")
	args := []string{"list", "-deps"}
	for _, file := range sources(t) {
		if _, row := place(file.dir()); row >= top && !slices.Contains(args, "./"+file.dir()) {
			args = append(args, "./"+file.dir())
		}
	}
	deps := goCommand(t, args...)
	if !slices.Contains(deps, "k8s.io/client-go/rest") {
		t.Fatalf("client-go is not among %v", deps)
	}
	for _, dep := range deps {
		if within(dep, "github.com/prometheus") || dep == "k8s.io/client-go/kubernetes/scheme" {
			t.Errorf("%s is linked into every controller; what needs it belongs in controller/app or above", dep)
		}
	}
}

// One reachable call of reflect's Method keeps every exported method in the binary, which adds a sixth to Foo's.
func TestTheLinkerCanDropUnusedMethods(t *testing.T) {
	sources(t) // For the test cache.
	cmd := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-dumpdep", "-o", os.DevNull, "./examples/foo/cmd/foo-controller")
	cmd.Dir = root
	graph, err := cmd.CombinedOutput()
	check(t, err)
	if !strings.Contains(string(graph), "main.main") {
		t.Fatalf("the linker printed no graph: %.200s", graph)
	}
	for edge := range strings.Lines(string(graph)) {
		if strings.Contains(edge, "<ReflectMethod>") {
			t.Fatalf("a method may be called through reflection: %s", edge)
		}
	}
}

func TestUsersInheritNoHeavyModule(t *testing.T) {
	_, err := os.ReadFile(root + "/go.mod") // For the test cache.
	check(t, err)
	graph := goCommand(t, "mod", "graph")
	needs := func(name string) bool {
		return slices.ContainsFunc(graph, func(node string) bool { return strings.HasPrefix(node, name+"@") })
	}
	if !needs("k8s.io/client-go") {
		t.Fatalf("client-go is not among %v", graph)
	}
	if needs("sigs.k8s.io/controller-runtime") {
		t.Error("the module depends on controller-runtime; what needs it belongs in internal/checks/peers")
	}
}

func TestOnlyTestsLinkTheAPIServersSchemaCode(t *testing.T) {
	sources(t) // For the test cache.
	heavy := []string{"k8s.io/apiextensions-apiserver", "k8s.io/apiserver", "k8s.io/component-base", "github.com/google/cel-go"}
	forPrograms := goCommand(t, "list", "-deps", "./controller/...", "./conditions", "./errors", "./finalizer", "./leader", "./queue", "./reconcile")
	forTests := goCommand(t, "list", "-deps", "./testing/...")
	for _, module := range heavy {
		linked := func(dep string) bool { return within(dep, module) }
		if slices.ContainsFunc(forPrograms, linked) {
			t.Errorf("%s is linked into programs; what needs it belongs below testing", module)
		}
		if !slices.ContainsFunc(forTests, linked) {
			t.Errorf("tests do not link %s either, so this check proves nothing", module)
		}
	}
	if slices.Contains(forTests, "google.golang.org/grpc") {
		t.Error("every test links gRPC; upstream's validation of CRDs brings it in, and more than a hundred other packages")
	}
}

func TestImportingAPackageRunsNoInitFunction(t *testing.T) {
	for _, file := range sources(t) {
		for _, decl := range file.Decls {
			if f, ok := decl.(*ast.FuncDecl); ok && f.Recv == nil && f.Name.Name == "init" && !file.isTest() {
				t.Errorf("%s has an init function; there is no global state, so do that work in a constructor", file.path)
			}
		}
	}
}

func TestTheTopLevelIsFixed(t *testing.T) {
	fixed := []string{
		"conditions", "controller", "errors", "examples", "finalizer", "leader", "queue", "reconcile", "testing",
		"internal", "docs", "doc.go", "docs_test.go", "go.mod", "go.sum", "README.md", "CHANGELOG.md", "LICENSE",
	}
	ignored := func(name string) bool {
		return name == "bin" || strings.HasPrefix(name, ".") || strings.HasSuffix(name, ".test") || strings.HasSuffix(name, ".prof")
	}
	entries, err := os.ReadDir(root)
	check(t, err)
	for _, entry := range entries {
		if name := entry.Name(); !slices.Contains(fixed, name) && !ignored(name) {
			t.Errorf("%s does not belong at the top level; move it into internal, docs or examples", name)
		}
	}
}
