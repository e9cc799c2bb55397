//go:build unix

package main

import (
	"context"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/examples/internal/cmdtest"
	"github.com/evenkeel-dev/evenkeel/testing/controlplane"
)

const (
	root           = "../../"
	serviceAccount = "system:serviceaccount:metacontroller:metacontroller"
)

var (
	plane controlplane.Shared
	// binary builds the program, once.
	binary string
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(cmdtest.WithBinary(plane.StopAfter(m), name, &binary))
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func await(t testing.TB, what string, done func() bool) {
	t.Helper()
	if wait.PollUntilContextTimeout(t.Context(), 20*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return done(), nil }) != nil {
		t.Fatalf("gave up waiting for %s", what)
	}
}

// cluster is a real API server with deploy/ applied.
type cluster struct {
	testing.TB
	plane *controlplane.ControlPlane
	// These are kubeconfig files.
	admin, account string
}

func install(t testing.TB, plane *controlplane.ControlPlane) *cluster {
	t.Helper()
	c := &cluster{TB: t, plane: plane, admin: cmdtest.Kubeconfig(t, plane.Config(), "")}
	c.kubectl("", "apply", "-k", root+"deploy")
	must(0, plane.InstallCRDs(t.Context(), root+"deploy/crds.yaml"))(t) // Waits until they are served.
	account := rest.AnonymousClientConfig(plane.Config())
	account.BearerToken = c.kubectl("", "create", "token", name, "-n", name)
	c.account = cmdtest.Kubeconfig(t, account, "")
	return c
}

// kubectl fails on a warning too, such as one of the restricted Pod Security Standard.
func (c *cluster) kubectl(input string, args ...string) string {
	c.Helper()
	return cmdtest.Kubectl(c, c.admin, input, append(args, "--warnings-as-errors")...)
}

// process is a program whose output goes to a file.
type process struct {
	testing.TB
	cmd *exec.Cmd
	log string
}

func start(t testing.TB, path string, args ...string) *process {
	t.Helper()
	p := &process{t, exec.Command(path, args...), filepath.Join(t.TempDir(), "log")}
	log := must(os.Create(p.log))(t)
	defer log.Close()
	// Even where the tests run in a Pod, it must listen only where they say.
	p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = append(os.Environ(), "KUBERNETES_SERVICE_HOST=", "HOST=", "PORT=0"), log, log
	must(0, p.cmd.Start())(t)
	t.Cleanup(func() {
		if p.stop(); t.Failed() {
			t.Logf("%s said:\n%s", path, p.output())
		}
	})
	return p
}

// host starts the program with its service account's rights.
func (c *cluster) host(args ...string) *process {
	c.Helper()
	return start(c, binary, append(args, "--kubeconfig", c.account)...)
}

func (p *process) output() string { return string(must(os.ReadFile(p.log))(p)) }

// find waits for the output to match, and returns the first group.
func (p *process) find(pattern string) string {
	p.Helper()
	var match []string
	await(p, pattern, func() bool {
		match = regexp.MustCompile(pattern).FindStringSubmatch(p.output())
		return match != nil
	})
	return match[1]
}

func (p *process) url(flag string) string { return p.find(`"flag":"` + flag + `","url":"([^"]+)"`) }

func (p *process) stop() (exitCode int) {
	if p.cmd.ProcessState == nil {
		_ = p.cmd.Process.Signal(syscall.SIGTERM) // It may have ended.
		_ = p.cmd.Wait()                          // The state has the result.
	}
	return p.cmd.ProcessState.ExitCode()
}

func get(t testing.TB, url string) (code int, body string) {
	t.Helper()
	request := must(http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil))(t)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body))(t))
}
