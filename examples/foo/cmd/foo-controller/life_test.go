//go:build unix

package main

import (
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/testing/controlplane"
)

// writesIn leaves out Events and Leases. It fails the test for a missing right.
func writesIn(t *testing.T, requests []controlplane.Request) (writes []string) {
	t.Helper()
	for _, r := range requests {
		if r.Code == http.StatusForbidden {
			t.Errorf("deploy/rbac.yaml does not allow %+v", r)
		}
		if r.IsWrite() && r.Resource != "events" && r.Resource != "leases" {
			writes = append(writes, fmt.Sprint(strings.TrimSuffix(r.Resource+"/"+r.Subresource, "/"), " ", r.Code))
		}
	}
	return writes
}

func TestNewFooCostsThreeWritesAndARestartNoneOnEachRelease(t *testing.T) {
	c := deploy(t)
	requests := c.requests()
	p := c.start(c.account, "--leader-elect", quickStart)
	c.scale(2)
	c.awaitReplicas(2)
	p.stop()
	if got, want := writesIn(t, requests()), []string{"foos 200", "deployments 201", "foos/status 200"}; !slices.Equal(got, want) {
		t.Errorf("a new Foo cost %q, want %q", got, want)
	}

	p = c.start(c.account, "--leader-elect", quickStart)
	c.makeAvailable(2)
	c.kubectl("wait", "--for=condition=Ready", "foo/site", "-n", c.namespace, "--timeout=1m")
	p.stop()

	requests = c.requests()
	p = c.start(c.account, "--leader-elect", quickStart)
	await(t, "a pass", func() bool { return p.metric(`foo_controller_syncs_total{result="success"}`) >= 1 })
	for series, want := range map[string]float64{
		"foo_controller_sync_duration_seconds_count":                         1,
		"foo_controller_queue_depth":                                         0,
		`evenkeel_writes_skipped_total{controller="foo"}`:                    1,
		`evenkeel_objects{condition="Ready",controller="foo",status="True"}`: 1,
	} {
		await(t, fmt.Sprint(series, " ", want), func() bool { return p.metric(series) == want })
	}
	p.stop()
	for _, r := range requests() {
		if r.IsWrite() && r.Resource != "leases" {
			t.Errorf("the restart sent %+v", r)
		}
	}
}

func TestRightsCoverARenameAndADeletionOnEachRelease(t *testing.T) {
	c := deploy(t)
	requests := c.requests()
	p := c.start(c.account, "--leader-elect", quickStart)
	c.scale(1)
	c.awaitReplicas(1)
	c.apply(map[string]any{"deploymentName": "renamed"})
	await(t, "the old Deployment to go", func() bool { return c.number(deployments, "spec", "replicas") == -1 })
	check(t, c.in(foos).Delete(t.Context(), "site", metav1.DeleteOptions{}))
	await(t, "the Foo to go", func() bool { return c.number(foos, "metadata", "generation") == -1 })
	p.stop()
	writesIn(t, requests())
	if !slices.ContainsFunc(requests(), func(r controlplane.Request) bool { return r.Resource == "events" && r.Code == http.StatusCreated }) {
		t.Error("no Event was stored")
	}
}

func TestNamespaceFlagKeepsEveryRequestInThatNamespace(t *testing.T) {
	c := deploy(t)
	requests := c.requests()
	p := c.start(c.account)
	c.scale(1)
	c.awaitReplicas(1)
	p.stop()
	for _, r := range requests() {
		if r.Namespace != c.namespace {
			t.Errorf("it sent %+v", r)
		}
	}
}

func TestMetricsNeedATokenAndTheReadersRoleOnAStandbyToo(t *testing.T) {
	c := deploy(t)
	await(t, "a leader", c.start(c.account, "--leader-elect", quickStart).leads)
	standby := c.start(c.account, "--leader-elect", quickStart, "--metrics-secure")
	c.kubectl("create", "serviceaccount", "scraper", "-n", c.namespace)
	c.kubectl("create", "clusterrolebinding", c.namespace, "--clusterrole=foo-controller-metrics-reader", "--serviceaccount="+c.namespace+":scraper")
	scraper := c.kubectl("create", "token", "scraper", "-n", c.namespace)
	await(t, "the scraper to be let in", func() bool {
		code, body := standby.get("/metrics", scraper)
		return code == http.StatusOK && strings.Contains(body, `leader_election_master_status{name="foo-controller"} 0`)
	})
	for _, tc := range []struct {
		who, path, token string
		want             int
	}{
		{"no token", "/metrics", "", http.StatusUnauthorized},
		{"an unknown token", "/metrics", "made-up", http.StatusUnauthorized},
		{"no right", "/metrics", c.account.BearerToken, http.StatusForbidden},
		{"no token", "/debug/controllers", "", http.StatusUnauthorized},
		{"the right to another path", "/debug/controllers", scraper, http.StatusForbidden},
		{"no token", "/healthz", "", http.StatusOK},
	} {
		if code, body := standby.get(tc.path, tc.token); code != tc.want {
			t.Errorf("%s with %s: %d %s, want %d", tc.path, tc.who, code, body, tc.want)
		}
	}
}

// deafAddress refuses connections. One that stays open keeps the system from
// giving its port to another test's server.
func deafAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	dialed, err := net.Dial("tcp", listener.Addr().String())
	check(t, err)
	t.Cleanup(func() { dialed.Close() })
	accepted, err := listener.Accept()
	check(t, err)
	t.Cleanup(func() { accepted.Close() })
	return listener.Addr().String()
}

func TestObstacleIsReportedOnceAndEndsTheStartUp(t *testing.T) {
	for name, tc := range map[string]struct {
		config func(*testing.T) *rest.Config
		want   []string
	}{
		"missing CRD": {func(t *testing.T) *rest.Config {
			plane.Get(t) // Skips without the binaries.
			bare, err := controlplane.Start(t.Context(), controlplane.Options{})
			check(t, err)
			t.Cleanup(func() { check(t, bare.Stop()) })
			return bare.Config()
		}, []string{"cannot list foos.samplecontroller.example.com", "install the CRD"}},
		"missing right": {func(t *testing.T) *rest.Config {
			config, err := deploy(t).User(t.Context(), "no-rights")
			check(t, err)
			return config
		}, []string{"cannot list foos.samplecontroller.example.com", "RBAC rule", "verbs: [list]"}},
		"unreachable server": {func(t *testing.T) *rest.Config {
			return &rest.Config{Host: "https://" + deafAddress(t)}
		}, []string{"cannot list foos.samplecontroller.example.com", "is running and reachable"}},
	} {
		t.Run(name, func(t *testing.T) {
			config := tc.config(t)
			explains := func(l logLine) bool {
				return l.Level == "ERROR" && !slices.ContainsFunc(tc.want, func(part string) bool { return !strings.Contains(l.Err, part) })
			}

			patient := start(t, config, "--startup-timeout=1h")
			patient.awaitLog(fmt.Sprint(tc.want), explains)
			if code, body := patient.get("/readyz", ""); code == http.StatusOK || !strings.Contains(body, "Foo") {
				t.Errorf("/readyz says %d %s, want a failure that names Foo", code, body)
			}
			patient.stop()

			p := start(t, config, "--startup-timeout=5s") // The obstacle must show by then, on a busy machine too.
			if code := p.exitCode(); code != 1 {
				t.Errorf("exit code %d, want 1", code)
			}
			lines := slices.DeleteFunc(p.log(), func(l logLine) bool { return !explains(l) })
			if len(lines) != 2 || lines[1].Msg != "Exiting" {
				t.Errorf("got %+v, want one report and the reason for exiting", lines)
			}
		})
	}
}

func TestWorkResumesAfterAnOutage(t *testing.T) {
	c := deploy(t)
	p := c.start(c.account, "--leader-elect", "--leader-elect-lease-duration=3s")
	c.scale(1)
	c.awaitReplicas(1)
	c.outage(func() { await(t, "the loss of the Lease", func() bool { return !p.leads() }) })
	c.scale(2)
	c.awaitReplicas(2)
	p.stop()
}

func (c *cluster) outage(meanwhile func()) {
	check(c.t, c.StopAPIServer())
	defer func() { check(c.t, c.StartAPIServer(c.t.Context())) }()
	meanwhile()
}

// stopInAPass sends SIGTERM while a write of the first pass is held up.
func stopInAPass(c *cluster) (p *process, release func()) {
	var writes journal
	link, hold := c.proxy("only", &writes), make(chan struct{})
	link.hold.Store(&hold)
	p = c.start(link.config, "--grace-period=1h")
	c.scale(1)
	await(c.t, "a write", func() bool { return len(writes.all()) > 0 })
	p.signal(syscall.SIGTERM)
	p.awaitMessage("Stopping")
	return p, func() { close(hold) }
}

func TestSIGTERMLetsThePassFinish(t *testing.T) {
	c := deploy(t)
	p, release := stopInAPass(c)
	if code, body := p.get("/healthz", ""); code != http.StatusOK {
		t.Errorf("while it drains, /healthz says %d %s", code, body)
	}
	release()
	if code := p.exitCode(); code != 0 {
		t.Errorf("exit code %d, want 0", code)
	}
	if got := c.number(foos, "status", "observedGeneration"); got != 1 {
		t.Errorf("observedGeneration is %d, so the pass did not save", got)
	}
}

func TestSecondSignalExitsAtOnce(t *testing.T) {
	p, _ := stopInAPass(deploy(t))
	p.signal(syscall.SIGINT)
	if code := p.exitCode(); code != 130 {
		t.Errorf("exit code %d, want 130", code)
	}
}

func TestClientGoLogsInTheProgramsFormatAndNeverAToken(t *testing.T) {
	c := deploy(t)
	p := c.start(c.account, "-v", "10", "--metrics-secure")
	p.awaitMessage("Started")
	p.get("/metrics", "a-scrapers-token")
	p.stop()
	p.awaitMessage("Config loaded from file") // klog's, and log checks the format.
	if err := exec.Command("grep", "-qF", "-e", "a-scrapers-token", "-e", c.account.BearerToken, p.logFile).Run(); err == nil {
		t.Error("a token is in the log")
	}
}

func TestExitCodesOfTheCommandLine(t *testing.T) {
	for _, tc := range []struct {
		arg, want string
		code      int
	}{
		{"--help", "--leader-elect", 0},
		{"--version", "foo-controller devel", 0},
		{"--workers=0", `--workers: bad value "0"`, 2},
		{"--controllers=bar", `unknown controller \"bar\"; there are foo`, 2},
		{"--context=other", `no context \"other\"; there are test`, 1},
	} {
		// None of these gets as far as a request.
		cmd := exec.Command(binary, "--kubeconfig", kubeconfig(t, &rest.Config{Host: "https://127.0.0.1:0"}), tc.arg)
		out, _ := cmd.CombinedOutput()
		if code := cmd.ProcessState.ExitCode(); code != tc.code || !strings.Contains(string(out), tc.want) {
			t.Errorf("%s: exit code %d and %s, want %d and %s", tc.arg, code, out, tc.code, tc.want)
		}
	}
}

func TestBinaryTakesTheArgumentsOfItsDeployment(t *testing.T) {
	c := deploy(t)
	args := strings.Fields(c.kubectl("get", "deployment", "foo-controller", "-n", "foo-system", "-o", "jsonpath={.spec.template.spec.containers[0].args[*]}"))
	// A later flag wins, which keeps the test on loopback.
	p := c.start(c.account, append(args, quickStart, "--metrics-bind-address=127.0.0.1:0", "--health-probe-bind-address=127.0.0.1:0")...)
	await(t, "a leader", p.leads)
	if code, body := p.get("/readyz", ""); code != http.StatusOK {
		t.Errorf("/readyz says %d %s", code, body)
	}
}

func TestBinaryDoesNotLinkEveryBuiltInKind(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", ".").Output()
	check(t, err)
	for _, heavy := range []string{"k8s.io/client-go/kubernetes", "net/http/pprof"} {
		if strings.Contains(string(out), heavy) {
			t.Errorf("the binary imports %s", heavy)
		}
	}
}
