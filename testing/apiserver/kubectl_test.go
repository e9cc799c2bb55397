package apiserver_test

import (
	"bufio"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

func findKubectl(t *testing.T) string {
	for _, name := range []string{filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), "kubectl"), "kubectl"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	if os.Getenv("CI") != "" {
		t.Fatal("kubectl is neither in KUBEBUILDER_ASSETS nor on PATH")
	}
	t.Skip("kubectl is neither in KUBEBUILDER_ASSETS nor on PATH")
	return ""
}

func TestKubectlWorksOverASocket(t *testing.T) {
	program, home := findKubectl(t), t.TempDir()
	server := apiserver.New(apiserver.Options{})
	socket := httptest.NewServer(server)
	defer socket.Close()
	defer server.Close()
	c := connect(t, server.Config(), "default")
	command := func(args string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), program, strings.Fields("--server "+socket.URL+" "+args)...)
		cmd.Env = []string{"HOME=" + home, "KUBECONFIG=" + filepath.Join(home, "none")}
		return cmd
	}
	// Wanted is the whole output, warnings included, up to spacing.
	kubectl := func(args, input, want string) {
		t.Helper()
		cmd := command(args)
		cmd.Stdin = strings.NewReader("---\n" + input)
		out, err := cmd.CombinedOutput()
		got := strings.Join(strings.Fields(string(out)), " ")
		if suffix, fails := strings.CutPrefix(want, "error: ..."); fails != (err != nil) || !fails && got != want || !strings.HasSuffix(got, suffix) {
			t.Errorf("kubectl %s: %v\n got: %s\nwant: %s", args, err, got, want)
		}
	}

	kubectl("apply -f "+widgetCRD, "", "serviceaccount/not-a-crd created customresourcedefinition.apiextensions.k8s.io/widgets.example.com created")
	kubectl("wait --for=condition=Established crd/widgets.example.com", "", "customresourcedefinition.apiextensions.k8s.io/widgets.example.com condition met")
	both := func(color, replicas string) string {
		return widget("name: w", "spec: {color: "+color+"}") + "\n---\n" + deployment("name: d", "replicas: "+replicas)
	}
	kubectl("apply -f -", both("red", "1"), "widget.example.com/w created deployment.apps/d created")
	kubectl("apply -f -", both("blue", "2"), "widget.example.com/w configured deployment.apps/d configured")
	kubectl("apply --server-side -f -", both("green", "3"), "widget.example.com/w serverside-applied deployment.apps/d serverside-applied")
	kubectl("apply -f -", widget("name: x", "spec: {typo: 1}"), `error: ...unknown field "spec.typo"`)
	kubectl("apply -f -", "{apiVersion: v1, kind: List, items: ["+configMap("name: m", "")+"]}", "configmap/m created")
	kubectl("scale widget/w --replicas=4", "", "widget.example.com/w scaled")
	kubectl("get deploy d -o jsonpath={.spec.replicas}", "", "3")

	kubectl("explain widget.spec.ports.protocol", "", "GROUP: example.com KIND: Widget VERSION: v1 FIELD: protocol <string> DESCRIPTION: <empty>")
	kubectl("explain deploy.spec.replicas", "", "GROUP: apps KIND: Deployment VERSION: v1 FIELD: replicas <integer> DESCRIPTION: <empty>")

	watcher := command("get wd --watch --no-headers")
	out, err := watcher.StdoutPipe()
	check(t, err)
	check(t, watcher.Start())
	lines := bufio.NewScanner(out)
	lines.Scan()
	c.merge(widgets+"/w/status", "{status: {conditions: [{type: Ready, status: 'True'}]}}").is(200)
	lines.Scan()
	equal(t, "watched row", strings.Fields(lines.Text()), []string{"w", "green", "4", "True"})
	check(t, watcher.Process.Kill())
	_ = watcher.Wait() // it was killed

	kubectl("wait --for=condition=Ready widget/w", "", "widget.example.com/w condition met")
	kubectl("get wd", "", "NAME COLOR REPLICAS READY w green 4 True")
	kubectl("delete widget w --cascade=foreground -o name", "", "widget.example.com/w")
	c.get(widgets + "/w").is(404)
}
