package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/internal/manager"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

// asInPod leaves the cluster to the kubeconfig that each test gives.
func asInPod(t *testing.T) { t.Setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1") }

func TestInAPodTheDefaultIsToElect(t *testing.T) {
	asInPod(t)
	kubeconfig := writeFile(t, "config", kubeconfigText("https://127.0.0.1:0"))
	lease := func(ctx context.Context, file, args string) error {
		return Program{Name: "test", Output: io.Discard, Configure: func(s *Startup) error {
			if e := s.Options.LeaderElection; e != nil {
				return errors.New("<" + e.Namespace + "/" + e.Name + ">")
			}
			return errors.New("<none>")
		}}.Run(ctx, append(strings.Fields(args), "--kubeconfig", kubeconfig, "--config", writeFile(t, "c.yaml", cmp.Or(file, "{}"))))
	}
	for _, c := range []struct{ file, args, want string }{
		{"", "", "<default/test>"},
		{"workers: 2", "--namespace=a --context=other", "<shop/test>"},
		{"leader-elect:", "", "<default/test>"},
		{"", "--leader-elect-resource-name=x", "<default/x>"},
		{"", "--shards=2", "<default/test>"},
		{"", "--leader-elect=false", "<none>"},
		{"leader-elect: false", "", "<none>"},
		{"leader-elect: false", "--leader-elect", "<default/test>"},
		{"leader-elect: false", "--shards=2", "shards need Leases"},
	} {
		wantError(t, lease(t.Context(), c.file, c.args), c.want)
	}
	wantError(t, lease(manager.OutsidePod(t.Context()), "", ""), "<none>")
	err := Program{Name: "My Program", Output: io.Discard}.Run(t.Context(), []string{"--kubeconfig", kubeconfig}, func(*controller.Manager) error { return io.EOF })
	wantError(t, err, "--leader-elect-resource-name")
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	wantError(t, lease(t.Context(), "", ""), "<none>")
}

// pod is a running Program with the tasks a and b, on an in-memory server.
type pod struct {
	server  *apiserver.Server
	refuses atomic.Pointer[func(*http.Request) bool]
	working atomic.Bool
	monitor atomic.Pointer[Monitor]
	stop    context.CancelFunc
	done    chan struct{}
	err     error

	mu  sync.Mutex
	log []string
}

// inPods runs body on virtual time. Its start takes the requests to refuse, which may be nil.
func inPods(t *testing.T, body func(t *testing.T, start func(args string, refuses func(*http.Request) bool) *pod)) {
	asInPod(t)
	kubeconfig := writeFile(t, "config", kubeconfigText("https://127.0.0.1:0"))
	synctest.Test(t, func(t *testing.T) {
		server := apiserver.New(apiserver.Options{})
		t.Cleanup(server.Close)
		body(t, func(args string, refuses func(*http.Request) bool) *pod {
			ctx, stop := context.WithCancel(t.Context())
			p := &pod{server: server, stop: stop, done: make(chan struct{})}
			p.refuse(refuses)
			program := Program{Name: "test", Output: p, Configure: func(s *Startup) error {
				s.RESTConfig = server.Config()
				s.RESTConfig.Transport = p
				return nil
			}}
			go func() {
				defer close(p.done)
				p.err = program.Run(ctx, append(strings.Fields(args), "--kubeconfig", kubeconfig), p.setup)
			}()
			t.Cleanup(func() { <-p.done })
			return p
		})
	})
}

func (p *pod) setup(m *controller.Manager) error {
	controller.Watch[*corev1.ConfigMap](m, corev1.AddToScheme)
	p.monitor.Store(MonitorOf(m))
	work := func(ctx context.Context) error {
		p.working.Store(true)
		<-ctx.Done()
		p.working.Store(false)
		return nil
	}
	return errors.Join(m.AddTask(controller.Task{Name: "a", Run: work}), m.AddTask(controller.Task{Name: "b", Run: work}))
}

func (p *pod) refuse(match func(*http.Request) bool) { p.refuses.Store(&match) }

func (p *pod) RoundTrip(r *http.Request) (*http.Response, error) {
	if match := *p.refuses.Load(); match == nil || !match(r) {
		return p.server.RoundTrip(r)
	}
	response := httptest.NewRecorder()
	response.Header().Set("Content-Type", "application/json")
	response.WriteHeader(http.StatusForbidden)
	fmt.Fprint(response, `{"kind":"Status","apiVersion":"v1","reason":"Forbidden","code":403,"message":"cannot use resource \"leases\""}`)
	return response.Result(), nil
}

func (p *pod) Write(line []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.log = append(p.log, string(line))
	return len(line), nil
}

func (p *pod) logged(text string) []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.log), func(line string) bool { return !strings.Contains(line, text) })
}

func (p *pod) ready() bool {
	response := httptest.NewRecorder()
	p.monitor.Load().ServeHTTP(response, httptest.NewRequest(http.MethodGet, readyzPath, nil))
	return response.Code == http.StatusOK
}

func forLeases(r *http.Request) bool { return strings.Contains(r.URL.Path, "/leases") }
func anyRequest(*http.Request) bool  { return true }

func TestOfTwoPodsWithDefaultFlagsOneWorks(t *testing.T) {
	inPods(t, func(t *testing.T, start func(string, func(*http.Request) bool) *pod) {
		old := start("", nil)
		time.Sleep(5 * time.Second)
		next := start("", nil)
		time.Sleep(time.Minute)
		if !old.working.Load() || next.working.Load() || !next.ready() {
			t.Errorf("the old one works: %v; the new one works: %v, and is ready: %v", old.working.Load(), next.working.Load(), next.ready())
		}
		old.stop()
		time.Sleep(time.Second)
		if !next.working.Load() {
			t.Error("the new one has not taken over")
		}
	})
}

func TestAStandbyThatCouldNotTakeOverIsNeverReadyAndExits(t *testing.T) {
	inPods(t, func(t *testing.T, start func(string, func(*http.Request) bool) *pod) {
		start("", nil)
		time.Sleep(5 * time.Second)
		p := start("", func(r *http.Request) bool { return forLeases(r) && r.Method == http.MethodPut })
		time.Sleep(5 * time.Second)
		if p.ready() || len(p.logged("RBAC rule")) != 1 {
			t.Fatalf("ready: %v, with the log %q", p.ready(), p.logged(""))
		}
		began := time.Now()
		<-p.done
		wantError(t, p.err, "cannot update Lease default/test", "in namespace default", "verbs: [get, watch, create, update]", "--leader-elect=false")
		if took := time.Since(began); took > 10*time.Second {
			t.Errorf("it took another %v", took)
		}
	})
}

func TestAStartWithNoPermissionsNamesAllThatAreMissing(t *testing.T) {
	inPods(t, func(t *testing.T, start func(string, func(*http.Request) bool) *pod) {
		p := start("--startup-timeout=30s", anyRequest)
		<-p.done
		wantError(t, p.err, "gave up starting after 30s", "cannot get Lease default/test")
	})
}

func TestAPassingRefusalOrALaterOneDoesNotEndTheProgram(t *testing.T) {
	for _, args := range []string{"", "--shards=2"} {
		for lasts, refuses := range map[time.Duration]func(*http.Request) bool{8 * time.Second: forLeases, time.Minute: anyRequest} {
			inPods(t, func(t *testing.T, start func(string, func(*http.Request) bool) *pod) {
				p := start(args, refuses)
				wantWork := func(want bool, after time.Duration) {
					t.Helper()
					if time.Sleep(after); p.working.Load() != want {
						t.Fatalf("with %q, working is %v, and the log %q", args, !want, p.logged(""))
					}
				}
				wantWork(false, lasts)
				p.refuse(nil)
				wantWork(true, 45*time.Second)
				p.refuse(forLeases)
				wantWork(false, 3*time.Minute)
				p.refuse(nil)
				wantWork(true, time.Minute)
			})
		}
	}
}

func TestAStopWhileTheLeaseIsRefusedIsClean(t *testing.T) {
	inPods(t, func(t *testing.T, start func(string, func(*http.Request) bool) *pod) {
		p := start("", forLeases)
		time.Sleep(time.Second)
		p.stop()
		<-p.done
		check(t, p.err)
	})
}

func TestAStandbyThatDiffersFromTheLeaderSaysSoOnce(t *testing.T) {
	var many []string
	for i := range 60 {
		many = append(many, fmt.Sprintf("n%02d", i))
	}
	for _, c := range []struct{ leader, standby, want string }{
		{"--namespace=a,b", "--namespace=b,a --controllers=b,a", ""},
		{"--namespace=a", "--namespace=b", "the leader's namespaces are a, and this replica's are b"},
		{"", "--namespace=b", "the leader's namespaces are (all), and this replica's are b"},
		{"--controllers=a", "", "the leader's controllers are a, and this replica's are a,b"},
		{"--namespace=" + strings.Join(many[:59], ","), "--namespace=" + strings.Join(slices.Delete(many, 58, 59), ","), "and 9 more"},
		{"--shards=2", "--shards=2", ""},
		{"--shards=2 --namespace=a", "--shards=2 --namespace=b", "the leader's namespaces are a, and this replica's are b"},
	} {
		inPods(t, func(t *testing.T, start func(string, func(*http.Request) bool) *pod) {
			first := start(c.leader, nil)
			time.Sleep(10 * time.Second)
			second := start(c.standby, nil)
			time.Sleep(30 * time.Second)
			lines := second.logged("differs")
			if len(lines) != min(len(c.want), 1) || len(first.logged("differs")) > 0 {
				t.Fatalf("%+v: the standby logged %q, and the leader %q", c, lines, first.logged("differs"))
			}
			for _, line := range lines {
				wantParts(t, line, c.want, "--leader-elect-resource-name")
			}
		})
	}
}
