package ktest_test

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/controller/app"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

func TestAProgramWorksAtOnceThoughTheTestRunsInAPod(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	if err := os.WriteFile(kubeconfig, []byte(`{apiVersion: v1, kind: Config, current-context: a,
  contexts: [{name: a, context: {cluster: a}}], clusters: [{name: a, cluster: {server: "https://127.0.0.1:0"}}]}`), 0o600); err != nil {
		t.Fatal(err)
	}
	ktest.Run(t, func(t testing.TB, env *ktest.Env) {
		worked := make(chan struct{}, 1)
		env.StartProgram(func(ctx context.Context, config *rest.Config) error {
			program := app.Program{Name: "test", Output: io.Discard, Configure: func(s *app.Startup) error {
				s.RESTConfig = config
				return nil
			}}
			return program.Run(ctx, []string{"--kubeconfig", kubeconfig}, func(m *controller.Manager) error {
				return m.AddTask(controller.Task{Name: "task", Run: func(context.Context) error {
					worked <- struct{}{}
					return nil
				}})
			})
		})
		equal(t, "runs of the task", len(worked), 1)
		equal(t, "writes", len(env.Writes()), 0)
	}, ktest.Without(ktest.Idempotence))
}
