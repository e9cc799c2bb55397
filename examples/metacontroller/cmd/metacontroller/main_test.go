//go:build unix

package main

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// applications installs the page's controller, with its hook at url.
func (c *cluster) applications(url string) {
	c.Helper()
	manifest := string(must(os.ReadFile(root + "hooks/application/controller.yaml"))(c))
	c.kubectl(strings.ReplaceAll(manifest, "http://application-hook.metacontroller", url), "apply", "-f", "-")
	must(0, c.plane.InstallCRDs(c.Context(), root+"hooks/application/controller.yaml"))(c) // Waits until it is served.
}

func TestTheProgramServesThePagesControllerWithProbesMetricsAndAStandbyOnEachRelease(t *testing.T) {
	if _, err := exec.LookPath("python3"); err != nil && os.Getenv("CI") == "" {
		t.Skip("this test needs python3")
	}
	t.Cleanup(plane.Stop) // The page's objects have fixed names, so a second run needs a new cluster.
	c := install(t, plane.Get(t))
	hook := start(t, "python3", root+"hooks/application/hook.py").find(`Listening on (\S+)\n`)
	elect := []string{"--leader-election", "--leader-election-namespace=metacontroller", "--zap-log-level=4", "--discovery-interval=20s"}
	leader := c.host(append(elect, "--workers=3", "--health-probe-bind-address=127.0.0.1:0", "--metrics-address=127.0.0.1:0", "--pprof-address=127.0.0.1:0")...)
	c.applications(hook)
	c.kubectl("", "wait", "--for=condition=Ready", "cc/application", "--timeout=1m")
	c.kubectl("", "apply", "-f", root+"hooks/application/example.yaml")
	c.kubectl("", "wait", "--for=jsonpath={.status.observedGeneration}=1", "application/shop", "--timeout=1m")

	probes, metrics, profiles := leader.url("health-probe-bind-address"), leader.url("metrics-address"), leader.url("pprof-address")
	for url, want := range map[string]int{
		probes + "/healthz": http.StatusOK, probes + "/readyz": http.StatusOK, profiles + "/debug/pprof/heap": http.StatusOK, profiles + "/debug/controllers": http.StatusOK,
		metrics + "/debug/controllers": http.StatusNotFound, probes + "/metrics": http.StatusNotFound,
	} {
		if code, body := get(t, url); code != want {
			t.Errorf("%s: %d, want %d\n%s", url, code, want, body)
		}
	}
	_, scraped := get(t, metrics+"/metrics")
	const controller = `controller_name="application",controller_type="CompositeController"`
	for _, series := range []string{
		fmt.Sprintf(`metacontroller_sync_requests_total{code="200",%s,method="post",url="%s/sync"}`, controller, hook),
		`metacontroller_sync_request_duration_histogram_seconds_count{` + controller,
		`metacontroller_sync_in_flight_requests{` + controller,
		`workqueue_adds_total{controller="CompositeController-application",name="CompositeController-application"}`,
		`controller_runtime_max_concurrent_reconciles{controller="CompositeController-application"} 3`,
		`leader_election_master_status{name="metacontroller"} 1`,
	} {
		if !strings.Contains(scraped, series) {
			t.Errorf("the metrics lack %s", series)
		}
	}

	standby := c.host(elect...)
	standby.find(`"msg":"(Started)"`)
	if code := leader.stop(); code != 0 {
		t.Errorf("exit code = %d after SIGTERM", code)
	}
	c.kubectl("", "patch", "application/shop", "--type=merge", "-p", `{"spec": {"replicas": 5}}`)
	c.kubectl("", "wait", "--for=jsonpath={.spec.replicas}=5", "deployment/shop", "--timeout=1m")
	if strings.Contains(standby.output(), "Serving") {
		t.Error("it listens outside a Pod, though no flag asks for that")
	}
}

func TestTheHooksManifestsAreAccepted(t *testing.T) {
	c := install(t, plane.Get(t))
	for _, hook := range []string{"application", "summary", "database"} {
		if out := c.kubectl("", "apply", "--dry-run=server", "-k", root+"hooks/"+hook); !strings.Contains(out, "service/"+hook+"-hook") {
			t.Errorf("%s has no Service:\n%s", hook, out)
		}
	}
}

func TestAMistakeEndsTheProgramWithItsCause(t *testing.T) {
	for arg, code := range map[string]int{"--workers=0": 2, "--kubeconfig=" + t.TempDir() + "/none": 1} {
		p := start(t, binary, arg)
		p.find("(workers must be|/none)")
		if _ = p.cmd.Wait(); p.stop() != code {
			t.Errorf("%s: exit code %d, want %d", arg, p.stop(), code)
		}
	}
}
