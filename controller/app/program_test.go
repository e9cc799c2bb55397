package app

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

// kubeconfigText has the contexts "main" and "other".
func kubeconfigText(server string) string {
	return fmt.Sprintf(`{"apiVersion": "v1", "kind": "Config", "current-context": "main",
		"clusters": [{"name": "c", "cluster": {"server": %q}}],
		"contexts": [{"name": "main", "context": {"cluster": "c"}}, {"name": "other", "context": {"cluster": "c", "namespace": "shop"}}]}`, server)
}

// LoadKubeconfig contacts no server, and none of these exists.
func TestClusterComesFromTheFirstSourceThatIsNamed(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	t.Setenv("KUBECONFIG", "")
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	want := func(path, contextName string, parts ...string) {
		t.Helper()
		config, namespace, err := LoadKubeconfig(path, contextName)
		if err != nil {
			wantError(t, err, parts...)
		} else {
			wantParts(t, config.Host+" in "+namespace, parts...)
		}
	}
	want("", "", "found no cluster", "pass --kubeconfig")

	check(t, os.Mkdir(filepath.Join(home, ".kube"), 0o700))
	check(t, os.WriteFile(filepath.Join(home, ".kube", "config"), []byte(kubeconfigText("https://home.invalid")), 0o600))
	want("", "", "home.invalid in default")
	want("", "third", `no context "third"; there are main, other`)

	if _, err := os.Stat(podNamespaceFile); err != nil { // Unless this test runs in a Pod.
		t.Setenv("KUBERNETES_SERVICE_HOST", "pod.invalid")
		t.Setenv("KUBERNETES_SERVICE_PORT", "443")
		want("", "", "cannot use the Pod's service account")
		want("", "other", "home.invalid in shop")
	}

	missing := filepath.Join(home, "missing")
	t.Setenv("KUBECONFIG", missing)
	want("", "", "KUBECONFIG="+missing, "does not exist")
	t.Setenv("KUBECONFIG", missing+string(filepath.ListSeparator)+writeFile(t, "config", kubeconfigText("https://env.invalid")))
	want("", "", "env.invalid")

	want(writeFile(t, "config", kubeconfigText("https://flag.invalid")), "", "flag.invalid")
	want(missing, "", "cannot use the kubeconfig", missing)
}

// runProgram calls during once the program has started, with the URLs at which
// it serves by their first path, and then stops it.
func runProgram(t *testing.T, p Program, args []string, during func(urls map[string]string)) error {
	cluster := apiserver.New(apiserver.Options{})
	defer cluster.Close()
	server := httptest.NewServer(cluster)
	defer server.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()

	urls := map[string]string{}
	p.Name, p.Output = "test", lineWriter(func(line string) {
		var logged struct{ Msg, URL, Paths string }
		if err := json.Unmarshal([]byte(line), &logged); err != nil {
			t.Errorf("not JSON: %s", line)
		}
		switch logged.Msg {
		case "Serving":
			urls[strings.Fields(logged.Paths)[0]] = logged.URL
		case "Started":
			during(urls)
			cancel()
		}
	})
	return p.Run(ctx, append(args, "--logging-format=json", "--kubeconfig", writeFile(t, "config", kubeconfigText(server.URL))))
}

func fetch(t *testing.T, transport *http.Transport, url, token string) (code int, body string) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	check(t, err)
	if req.Close = true; token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	resp, err := transport.RoundTrip(req)
	check(t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	check(t, err)
	return resp.StatusCode, string(text)
}

func TestNothingListensUnlessAnAddressIsGiven(t *testing.T) {
	for _, args := range [][]string{nil, {"--metrics-bind-address=0"}} {
		check(t, runProgram(t, Program{}, args, func(urls map[string]string) {
			if len(urls) > 0 {
				t.Errorf("with %q it serves %v", args, urls)
			}
		}))
	}
}

func TestEachAddressServesOnlyItsOwnPaths(t *testing.T) {
	for profiling, profileCode := range map[string]int{"false": http.StatusNotFound, "true": http.StatusOK} {
		args := []string{"--metrics-bind-address=127.0.0.1:0", "--health-probe-bind-address=127.0.0.1:0", "--profiling=" + profiling}
		check(t, runProgram(t, Program{}, args, func(urls map[string]string) {
			probes, metrics := urls[healthzPath], urls[metricsPath]
			for url, want := range map[string]int{
				probes + healthzPath: http.StatusOK, probes + readyzPath: http.StatusOK,
				probes + metricsPath: http.StatusNotFound, probes + debugPath: http.StatusNotFound, probes + profilePath: http.StatusNotFound,
				metrics + metricsPath: http.StatusOK, metrics + debugPath: http.StatusOK,
				metrics + profilePath: profileCode, metrics + profilePath + "heap": profileCode, metrics + profilePath + "nothing": http.StatusNotFound,
			} {
				if code, body := fetch(t, &http.Transport{}, url, ""); code != want {
					t.Errorf("profiling=%s: %s says %d %.80q, want %d", profiling, url, code, body, want)
				}
			}
		}))
	}
}

func TestAddressInUseEndsTheStartAndNamesItsFlag(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer taken.Close()
	args := []string{"--health-probe-bind-address=127.0.0.1:0", "--metrics-bind-address", taken.Addr().String()}
	wantError(t, runProgram(t, Program{}, args, func(map[string]string) {}), "--metrics-bind-address", taken.Addr().String())
}

func TestFlagsReachTheManager(t *testing.T) {
	var got string
	p := Program{Version: "v1", Configure: func(s *Startup) error {
		config, o := s.RESTConfig, s.Options
		e := o.LeaderElection
		got = fmt.Sprintln(config.UserAgent, config.QPS, config.Burst, o.Workers, o.GracePeriod, o.StartupTimeout, o.Namespaces,
			e.Namespace, e.Name, e.LeaseDuration, e.RenewDeadline, e.RetryPeriod)
		return io.EOF
	}}
	args := strings.Fields(`--context other --kube-api-qps 20 --kube-api-burst 30 --workers 2 --grace-period 5s --startup-timeout 6s --namespace a
		--leader-elect --leader-elect-lease-duration 9s --leader-elect-renew-deadline 4s --leader-elect-retry-period 1s`)
	wantError(t, runProgram(t, p, args, func(map[string]string) {}), "EOF")
	if want := "test/v1 20 30 2 5s 6s [a] shop test 9s 4s 1s\n"; got != want {
		t.Errorf("got  %swant %s", got, want)
	}
}

func TestVerbositySetsWhatIsLogged(t *testing.T) {
	s, err := Program{Name: "a"}.parse(t.Context(), []string{"-v", "2"})
	check(t, err)
	var out strings.Builder
	newLogger(s, &out).V(2).Info("shown")
	newLogger(s, &out).V(3).Info("hidden")
	if !strings.HasSuffix(out.String(), "level=DEBUG msg=shown\n") {
		t.Errorf("got %q", out.String())
	}
}

func TestMistakesInTheProgramAreErrors(t *testing.T) {
	taken := new(flag.FlagSet)
	taken.Int("workers", 0, "")
	for want, p := range map[string]Program{
		"needs a Name":       {},
		"own flag --workers": {Name: "a", Flags: taken},
		"must be a pointer":  {Name: "a", Settings: struct{}{}},
	} {
		wantError(t, p.Run(t.Context(), nil), want)
	}
}

func writeFile(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// lineWriter hands each line of a log to a function.
type lineWriter func(line string)

func (w lineWriter) Write(line []byte) (int, error) {
	w(strings.TrimSpace(string(line)))
	return len(line), nil
}
