package switched_test

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var upstream = flag.Bool("upstream", false, "run controller-runtime's own suites on the in-memory server; this downloads Ginkgo")

// ginkgoSwitch is the switch as the docs show it, with kubebuilder's name for the environment.
const ginkgoSwitch = `
	served, err := apiserver.Serve(apiserver.Options{})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(served.Stop)
	testEnv.Config, testEnv.UseExistingCluster = served.Config(), new(true)
`

func TestControllerRuntimesOwnSuitesPass(t *testing.T) {
	if !*upstream {
		t.Skip("needs -upstream")
	}
	const evenkeel = "github.com/evenkeel-dev/evenkeel"
	folderOf := func(module string) string {
		return strings.TrimSpace(goIn(t, ".", "list", "-m", "-f", "{{.Dir}}", module))
	}
	scratch := t.TempDir()
	check(t, os.CopyFS(scratch, os.DirFS(folderOf("sigs.k8s.io/controller-runtime"))))
	goIn(t, scratch, "mod", "edit", "-require", evenkeel+"@v0.0.0", "-replace", evenkeel+"="+folderOf(evenkeel))

	for _, suite := range []string{"pkg/client", "pkg/cache", "pkg/controller/controllerutil"} {
		t.Run(filepath.Base(suite), func(t *testing.T) {
			file := filepath.Join(scratch, suite, filepath.Base(suite)+"_suite_test.go")
			insertBefore(t, file, "\tcfg, err = testenv.Start()", strings.ReplaceAll(ginkgoSwitch, "testEnv", "testenv"))
			insertBefore(t, file, `"sigs.k8s.io/controller-runtime/pkg/envtest"`, `"`+evenkeel+`/testing/apiserver"`+"\n")
			out := goIn(t, scratch, "test", "-mod=mod", "-vet=off", "-count=1", "-v", "./"+suite, "-ginkgo.no-color")
			counts := regexp.MustCompile(`SUCCESS! -- [1-9]\d* Passed \| 0 Failed.*`).FindString(out)
			if counts == "" {
				t.Fatalf("no spec ran:\n%s", out)
			}
			t.Log(counts)
		})
	}
}

func insertBefore(t *testing.T, file, anchor, text string) {
	t.Helper()
	source, err := os.ReadFile(file)
	check(t, err)
	before, after, found := strings.Cut(string(source), anchor)
	if !found {
		t.Fatalf("%s lacks %q", file, anchor)
	}
	check(t, os.WriteFile(file, []byte(before+text+anchor+after), 0o600))
}

// goIn runs the go command where envtest can find no binaries.
func goIn(t *testing.T, folder string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir, cmd.Env = folder, append(os.Environ(), "KUBEBUILDER_ASSETS="+t.TempDir())
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("go %s: %v\n%s", strings.Join(args, " "), err, out)
	}
	return string(out)
}
