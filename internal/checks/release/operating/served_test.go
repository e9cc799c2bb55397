package operating_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/controller/app"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/leader"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

func TestNoMetricIsGoneOrHasOtherLabels(t *testing.T) {
	var lines []string
	ktest.Run(t, func(t testing.TB, env *ktest.Env) {
		var registry *prometheus.Registry
		env.Start(func(m *controller.Manager) error {
			registry = app.MonitorOf(m).Registry()
			_, err := controller.New(m, controller.Config[*widget.Widget]{
				Name: "widget", For: controller.Watch[*widget.Widget](m, widget.AddToScheme), Conditions: widget.Conditions,
				Reconciler: reconcile.Func[*widget.Widget](func(context.Context, *widget.Widget) error { return nil }),
			})
			return err
		})
		env.Advance(time.Minute)
		ktest.Create(env, widget.New("a"))
		lines = metricsIn(t, registry)
	}, ktest.ManagerOptions(controller.Options{Shards: 2, LeaderElection: &leader.Options{Namespace: "default", Name: "test"}}))
	keeps(t, "metrics", lines)
}

// metricsIn returns a line for each metric, and one for each value of its label "result".
func metricsIn(t testing.TB, registry *prometheus.Registry) (lines []string) {
	families, err := registry.Gather()
	check(t, err)
	var gathered []string
	for _, family := range families {
		name := family.GetName()
		if gathered = append(gathered, name); isPrometheusOwn(name) {
			continue
		}
		for _, metric := range family.GetMetric() {
			var labels []string
			for _, label := range metric.GetLabel() {
				if labels = append(labels, label.GetName()); label.GetName() == "result" {
					lines = append(lines, name+" result="+label.GetValue())
				}
			}
			lines = append(lines, fmt.Sprintf("%s %s {%s}", name, strings.ToLower(family.GetType().String()), strings.Join(labels, ",")))
		}
	}

	described := make(chan *prometheus.Desc)
	go func() {
		defer close(described)
		registry.Describe(described)
	}()
	for desc := range described {
		if name := strings.Split(desc.String(), `"`)[1]; !isPrometheusOwn(name) && !slices.Contains(gathered, name) {
			t.Errorf("%s has no series here, so it cannot be recorded; make this test cause one", name)
		}
	}
	return lines
}

func isPrometheusOwn(metric string) bool {
	return strings.HasPrefix(metric, "go_") || strings.HasPrefix(metric, "process_")
}

// logLines passes on each line of a log in JSON.
type logLines func(message, url, paths string)

func (f logLines) Write(line []byte) (int, error) {
	var logged struct{ Msg, URL, Paths string }
	err := json.Unmarshal(line, &logged)
	f(logged.Msg, logged.URL, logged.Paths)
	return len(line), err
}

func TestNoRouteIsGone(t *testing.T) {
	cluster := apiserver.New(apiserver.Options{})
	server := httptest.NewServer(cluster)
	defer server.Close()
	defer cluster.Close()
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	check(t, os.WriteFile(kubeconfig, fmt.Appendf(nil, `{apiVersion: v1, kind: Config, current-context: a,
  contexts: [{name: a, context: {cluster: a}}], clusters: [{name: a, cluster: {server: %q}}]}`, server.URL), 0o600))

	var routes []string
	for _, address := range []string{"--health-probe-bind-address", "--metrics-bind-address"} {
		args := []string{"--kubeconfig", kubeconfig, "--logging-format=json", address + "=127.0.0.1:0"}
		var base string
		var paths []string
		if address == "--metrics-bind-address" { // The log does not name the profiles.
			args, paths = append(args, "--profiling"), []string{"/debug/pprof/", "/debug/pprof/heap", "/debug/pprof/goroutine"}
		}
		ctx, stop := context.WithCancel(t.Context())
		check(t, app.Program{Name: "test", Output: logLines(func(message, url, served string) {
			switch message {
			case "Serving":
				base, paths = url, append(paths, strings.Fields(served)...)
			case "Started":
				for _, path := range paths {
					if answers(t, base+path) {
						routes = append(routes, address+" GET "+path)
					}
				}
				stop()
			}
		})}.Run(ctx, args))
		stop()
	}
	keeps(t, "routes", routes)
}

func answers(t *testing.T, url string) bool {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get(url)
	if err != nil {
		t.Error(err)
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}
