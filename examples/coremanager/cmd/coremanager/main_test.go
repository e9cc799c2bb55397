package main

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/examples/coremanager"
	"github.com/evenkeel-dev/evenkeel/examples/internal/cmdtest"
	"github.com/evenkeel-dev/evenkeel/testing/controlplane"
)

const (
	deployDir      = "../../deploy"
	serviceAccount = "system:serviceaccount:coremanager-system:coremanager"
)

func TestMain(m *testing.M) {
	os.Unsetenv("KUBERNETES_SERVICE_HOST") // The tests may run in a Pod, where the default is to elect.
	goleak.VerifyTestMain(m)
}

func TestAMistakeInTheSettingsIsNamed(t *testing.T) {
	nowhere := kubeconfig(t, &rest.Config{Host: "https://127.0.0.1:0"})
	for config, want := range map[string]string{
		"controllers: [nodes]":                               `unknown controller "nodes"; there are endpoints, endpoints/leftovers`,
		"settings: {grace: 1s}":                              "node-monitor-grace-period",
		"settings: {node-monitor-grace-period: 0s}":          "file.yaml:1: settings.node-monitor-grace-period is 0s; it must be above 0",
		"settings: {node-eviction-rate: -1}":                 "node-eviction-rate is -1",
		"settings: {unhealthy-zone-threshold: 55}":           "at most 1",
		"settings: {max-endpoints-per-slice: 0}":             "from 1 to 1000",
		"settings: {service-account-private-key-file: nope}": "service-account-private-key-file: open nope",
		"settings: {root-ca-file: main.go}":                  "root-ca-file: main.go",
	} {
		err := run(t.Context(), io.Discard, "--kubeconfig", nowhere, "--config", file(t, config), "--startup-timeout=1ms")
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("with %s: %v, want %q", config, err, want)
		}
	}
}

func run(ctx context.Context, logs io.Writer, args ...string) error {
	settings := coremanager.DefaultSettings()
	p := program(settings)
	p.Output = logs
	return p.Run(ctx, args, settings.Setup)
}

// deploy applies deploy/, and runs the program until the test ends as its Pod
// would: with the service account's token, and with config.yaml after edit.
func deploy(t *testing.T, cp *controlplane.ControlPlane, edit *strings.Replacer) {
	admin := kubeconfig(t, cp.Config())
	if out := cmdtest.Kubectl(t, admin, "", "apply", "-k", deployDir); strings.Contains(out, "Warning") {
		t.Fatalf("the server has objections, such as those of the restricted Pod Security Standard:\n%s", out)
	}
	account := rest.AnonymousClientConfig(cp.Config())
	account.BearerToken = cmdtest.Kubectl(t, admin, "", "create", "token", "coremanager", "-n", "coremanager-system")
	config, err := os.ReadFile(filepath.Join(deployDir, "config.yaml"))
	check(t, err)
	args := []string{"--kubeconfig", kubeconfig(t, account), "--config", file(t, edit.Replace(string(config)))}

	var logs strings.Builder
	var running sync.WaitGroup
	running.Go(func() {
		if err := run(t.Context(), &logs, args...); err != nil || t.Failed() {
			t.Errorf("the program returned %v, and logged:\n%s", err, &logs)
		}
	})
	t.Cleanup(running.Wait)
}

// kubeconfig writes a file whose namespace is that of the program's Pods.
func kubeconfig(t *testing.T, config *rest.Config) string {
	return cmdtest.Kubeconfig(t, config, "coremanager-system")
}

func file(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file.yaml")
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
