//go:build unix

package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/examples/internal/cmdtest"
	"github.com/evenkeel-dev/evenkeel/testing/controlplane"
)

const (
	deployDir      = "../../deploy"
	home           = "cdevents-system"
	serviceAccount = "system:serviceaccount:" + home + ":cdevents-controller"
)

var (
	// Kubernetes' own controllers run the rollouts. The tests play the kubelet.
	plane  = controlplane.Shared{Options: controlplane.Options{Controllers: []string{"deployment", "replicaset", "garbagecollector"}}}
	binary string
)

func TestMain(m *testing.M) {
	os.Unsetenv("KUBERNETES_SERVICE_HOST") // The tests may run in a Pod, where the default is to elect.
	os.Exit(cmdtest.WithBinary(plane.StopAfter(m), "cdevents-controller", &binary).Run())
}

// cluster is a real API server with deploy/ applied.
type cluster struct {
	*controlplane.ControlPlane
	t      testing.TB
	client *kubernetes.Clientset
	// admin and account are kubeconfig files. The second has the service account's token.
	admin, account string
}

func deploy(t testing.TB, cp *controlplane.ControlPlane) *cluster {
	t.Helper()
	c := &cluster{ControlPlane: cp, t: t, client: kubernetes.NewForConfigOrDie(cp.Config()), admin: kubeconfig(t, cp.Config())}
	if out := c.kubectl("apply", "-k", deployDir); strings.Contains(out, "Warning") {
		t.Fatalf("the server has objections, such as those of the restricted Pod Security Standard:\n%s", out)
	}
	account := rest.AnonymousClientConfig(cp.Config())
	account.BearerToken = c.kubectl("create", "token", "cdevents-controller")
	c.account = kubeconfig(t, account)
	// The next test must meet a first start, and no Lease of a killed leader.
	t.Cleanup(func() {
		ctx, all := context.Background(), metav1.ListOptions{}
		check(t, c.client.CoreV1().ConfigMaps(home).DeleteCollection(ctx, metav1.DeleteOptions{}, all))
		check(t, c.client.CoordinationV1().Leases(home).DeleteCollection(ctx, metav1.DeleteOptions{}, all))
	})
	return c
}

func (c *cluster) kubectl(args ...string) string {
	c.t.Helper()
	return cmdtest.Kubectl(c.t, c.admin, "", args...)
}

// kubeconfig writes a file whose namespace is that of the controller's Pods.
func kubeconfig(t testing.TB, config *rest.Config) string { return cmdtest.Kubeconfig(t, config, home) }

// process is a running cdevents-controller.
type process struct {
	*exec.Cmd
	t   testing.TB
	dir string
}

// start runs the binary with the service account's rights, and more variables.
func (c *cluster) start(env []string, args ...string) *process {
	c.t.Helper()
	p := &process{Cmd: exec.Command(binary, append([]string{"--kubeconfig", c.account}, args...)...), t: c.t, dir: c.t.TempDir()}
	stdout, err := os.Create(filepath.Join(p.dir, "stdout"))
	check(c.t, err)
	defer stdout.Close()
	stderr, err := os.Create(filepath.Join(p.dir, "stderr"))
	check(c.t, err)
	defer stderr.Close()
	p.Stdout, p.Stderr, p.Env = stdout, stderr, append(os.Environ(), env...)
	check(c.t, p.Start())
	c.t.Cleanup(func() {
		p.kill()
		if log := p.read("stderr"); c.t.Failed() {
			c.t.Logf("the log of %v ends:\n%s", args, log[max(0, len(log)-8000):])
		}
	})
	return p
}

func (p *process) read(stream string) string {
	text, err := os.ReadFile(filepath.Join(p.dir, stream))
	check(p.t, err)
	return string(text)
}

// metric returns the value of a series, or -1. The process must log JSON.
func (p *process) metric(series string) float64 {
	p.t.Helper()
	address := regexp.MustCompile(`"url":"(http://127[^"]+)"`).FindStringSubmatch(p.read("stderr"))
	if address == nil {
		return -1
	}
	response, err := http.Get(address[1] + "/metrics")
	check(p.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	check(p.t, err)
	value := -1.0
	if _, rest, found := strings.Cut(string(text), "\n"+series+" "); found {
		_, err = fmt.Sscan(rest, &value)
		check(p.t, err)
	}
	return value
}

func (p *process) kill() {
	_ = p.Process.Kill() // It may have exited.
	_ = p.Wait()
}

func (p *process) stop() {
	p.t.Helper()
	check(p.t, p.Process.Signal(os.Interrupt))
	check(p.t, p.Wait())
}

// write returns the path of a new config file.
func write(t testing.TB, text string) string {
	path := filepath.Join(t.TempDir(), "config.yaml")
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func await(t testing.TB, what string, limit time.Duration, done func() bool) {
	t.Helper()
	if wait.PollUntilContextTimeout(t.Context(), limit/2000, limit, true, func(context.Context) (bool, error) { return done(), nil }) != nil {
		t.Fatalf("gave up waiting for %s", what)
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
