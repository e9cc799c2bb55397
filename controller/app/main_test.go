package app

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/go-logr/logr"
	"go.uber.org/goleak"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

func TestMain(m *testing.M) {
	os.Unsetenv("KUBERNETES_SERVICE_HOST") // The tests may run in a Pod, where the default is to elect.
	goleak.VerifyTestMain(m)
}

type (
	Widget = widget.Widget
	Config = controller.Config[*Widget]
)

func quiet() logr.Logger { return logr.FromSlogHandler(slog.DiscardHandler) }

// rig is a Manager on an in-memory server. It is for use in a synctest bubble.
type rig struct {
	t       *testing.T
	server  *apiserver.Server
	m       *controller.Manager
	widgets dynamic.ResourceInterface
	// refused, if set, is a part of the paths that get 403.
	refused atomic.Pointer[string]
}

func newRig(t *testing.T, options controller.Options) *rig {
	r := &rig{t: t, server: apiserver.New(apiserver.Options{})}
	t.Cleanup(r.server.Close)
	check(t, r.server.InstallCRDs("../../internal/checks/widget/crds.yaml"))
	r.widgets = dynamic.NewForConfigOrDie(r.server.Config()).Resource(widget.GroupVersion.WithResource("widgets")).Namespace("default")
	config := r.server.Config()
	config.Transport, options.Logger = r, quiet()
	var err error
	r.m, err = controller.NewManager(config, options)
	check(t, err)
	MonitorOf(r.m)
	return r
}

func (r *rig) RoundTrip(req *http.Request) (*http.Response, error) {
	if part := r.refused.Load(); part != nil && strings.Contains(req.URL.Path, *part) {
		if req.Body != nil {
			req.Body.Close()
		}
		response := httptest.NewRecorder()
		http.Error(response, "user somebody may not", http.StatusForbidden)
		return response.Result(), nil
	}
	return r.server.RoundTrip(req)
}

func (r *rig) add(config Config, f reconcile.Func[*Widget]) *controller.Controller[*Widget] {
	config.Name, config.For, config.Reconciler = "widget", controller.Watch[*Widget](r.m, widget.AddToScheme), f
	c, err := controller.New(r.m, config)
	check(r.t, err)
	return c
}

func (r *rig) run() {
	done := make(chan error)
	go func() { done <- r.m.Run(r.t.Context()) }()
	r.t.Cleanup(func() { check(r.t, <-done) })
	synctest.Wait()
}

func (r *rig) create(names ...string) {
	for _, name := range names {
		_, err := r.widgets.Create(r.t.Context(), &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": widget.GroupVersion.String(), "kind": "Widget",
			"metadata": map[string]any{"name": name}, "spec": map[string]any{"color": "confidential"},
		}}, metav1.CreateOptions{})
		check(r.t, err)
		synctest.Wait()
	}
}

func (r *rig) get(target string) (code int, body string) {
	synctest.Wait()
	response := httptest.NewRecorder()
	MonitorOf(r.m).ServeHTTP(response, httptest.NewRequest(http.MethodGet, target, nil))
	return response.Code, response.Body.String()
}

func (r *rig) want(target string, wantCode int, parts ...string) {
	r.t.Helper()
	code, body := r.get(target)
	if code != wantCode {
		r.t.Errorf("%s: status %d, want %d: %s", target, code, wantCode, body)
	}
	wantParts(r.t, body, parts...)
}

// wantMetrics takes -1 for a series that must be absent.
func (r *rig) wantMetrics(want map[string]float64) {
	r.t.Helper()
	_, text := r.get(metricsPath)
	for series, want := range want {
		got := -1.0
		if _, rest, ok := strings.Cut(text, "\n"+series+" "); ok {
			number, _, _ := strings.Cut(rest, "\n")
			got, _ = strconv.ParseFloat(number, 64)
		}
		if got != want {
			r.t.Errorf("%s is %v, want %v", series, got, want)
		}
	}
}

func succeed(context.Context, *Widget) error { return nil }

func wantParts(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Errorf("no error, want one with %q", parts)
		return
	}
	wantParts(t, err.Error(), parts...)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
