//go:build unix

package main

import (
	"bytes"
	"context"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/examples/internal/cmdtest"
	"github.com/evenkeel-dev/evenkeel/testing/controlplane"
)

// asProgram makes the test binary the program, which saves building that.
const asProgram = "DATABASE_TEST_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
	}
	os.Unsetenv("KUBERNETES_SERVICE_HOST") // The tests may run in a Pod, where the default is to elect.
	goleak.VerifyTestMain(m)
}

func TestTheDeployedProgramDoesWhatTheTutorialSaysOnEachRelease(t *testing.T) {
	plane := controlplane.Shared{Options: controlplane.Options{CRDs: []string{"deploy"}, Controllers: []string{"garbagecollector"}}}
	t.Cleanup(plane.Stop)
	cp := plane.Get(t)
	client := kubernetes.NewForConfigOrDie(cp.Config())
	sh := newShell(t, ".", cmdtest.Kubeconfig(t, cp.Config(), "default"))
	if out := sh.run(commands(t, "kubectl apply -f deploy\n")[0]); strings.Contains(out, "PodSecurity") {
		t.Fatalf("the Pod would be refused:\n%s", out)
	}

	deployment, err := client.AppsV1().Deployments("database-system").Get(t.Context(), "database-controller", metav1.GetOptions{})
	check(t, err)
	pod, dir := deployment.Spec.Template.Spec, t.TempDir()
	account := rest.AnonymousClientConfig(cp.Config())
	account.BearerToken = sh.run("kubectl -n database-system create token " + pod.ServiceAccountName)
	args := strings.NewReplacer("=:8081", "=127.0.0.1:0", "=/cloud", "="+dir).Replace(strings.Join(pod.Containers[0].Args, "\n"))
	program := exec.Command(os.Args[0], strings.Split(args, "\n")...)
	program.Env = append(os.Environ(), asProgram+"=1", "KUBERNETES_SERVICE_HOST=127.0.0.1", "KUBECONFIG="+cmdtest.Kubeconfig(t, account, deployment.Namespace))
	_, stop := start(t, program)

	tryShop(t, sh, dir)
	check(t, stop())
	requests, err := cp.Requests("system:serviceaccount:database-system:" + pod.ServiceAccountName)
	check(t, err)
	leads := false
	for _, r := range requests {
		leads = leads || r.Resource == "leases" && r.IsWrite()
		if r.Code == http.StatusForbidden {
			t.Errorf("a request was forbidden: %+v", r)
		}
	}
	if !leads {
		t.Error("the program took no Lease")
	}
}

// tryShop runs the tutorial's commands for the Database shop.
func tryShop(t *testing.T, sh shell, cloudDir string) {
	files := func() int {
		entries, err := os.ReadDir(cloudDir)
		check(t, err)
		return len(entries)
	}
	out := sh.run(strings.Join(commands(t, "kubectl apply -f example.yaml"), "\n"))
	if !strings.Contains(out, ".db.example.com:5432") || files() != 1 {
		t.Errorf("the cloud has %d files after:\n%s", files(), out)
	}
	sh.run(commands(t, "kubectl delete")[0])
	if files() != 0 {
		t.Error("the Database went before its file")
	}
	await(t, "the Secret to go", func() bool { return sh.run("kubectl get secrets -o name") == "" })
}

// commands returns the lines of the tutorial's block that begins with prefix.
func commands(t *testing.T, prefix string) []string {
	for _, b := range tutorial(t) {
		if b.path == "" && strings.HasPrefix(b.text, prefix) {
			return strings.Split(strings.TrimSpace(b.text), "\n")
		}
	}
	t.Fatalf("the tutorial has no commands that begin with %q", prefix)
	return nil
}

type shell struct {
	t   *testing.T
	dir string
	env []string
}

func newShell(t *testing.T, dir, kubeconfig string) shell {
	path := filepath.Dir(cmdtest.FindKubectl(t)) + ":" + os.Getenv("PATH")
	return shell{t, dir, append(os.Environ(), "PATH="+path, "KUBECONFIG="+kubeconfig, "KUBECACHEDIR="+t.TempDir())}
}

func (s shell) command(script string) *exec.Cmd {
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = s.dir, s.env
	return cmd
}

func (s shell) run(script string) string {
	s.t.Helper()
	out, err := s.command(script).CombinedOutput()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// start runs cmd until stop, which sends Ctrl-C as a terminal would, and waits.
func start(t *testing.T, cmd *exec.Cmd) (output func() string, stop func() error) {
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	check(t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Setpgid: true}
	check(t, cmd.Start())
	output = func() string {
		data, err := os.ReadFile(log.Name())
		check(t, err)
		return string(bytes.TrimSpace(data))
	}
	stop = sync.OnceValue(func() error {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGINT) // It may have exited, which Wait tells.
		return cmd.Wait()
	})
	t.Cleanup(func() {
		if _ = stop(); t.Failed() { // A test that cares has looked at the error.
			t.Logf("the output of %v:\n%s", cmd.Args, output())
		}
	})
	return output, stop
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	if wait.PollUntilContextTimeout(t.Context(), 100*time.Millisecond, 5*time.Minute, true, func(context.Context) (bool, error) { return done(), nil }) != nil {
		t.Fatalf("gave up waiting for %s", what)
	}
}
