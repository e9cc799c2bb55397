package peers_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-logr/logr/funcr"
	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlconfig "sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/controller/app"
)

// scraped is one scrape, by the name of the metric.
type scraped map[string]*dto.MetricFamily

// scrape asks for protobuf, since only that has native histograms.
func scrape(t *testing.T, address string) scraped {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+address+"/metrics", nil)
	noError(t, err)
	req.Close = true
	req.Header.Set("Accept", string(expfmt.NewFormat(expfmt.TypeProtoDelim)))
	resp, err := http.DefaultClient.Do(req)
	noError(t, err)
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(resp.Body)
		t.Fatalf("%s: %s", resp.Status, text)
	}
	families, decoder := scraped{}, expfmt.NewDecoder(resp.Body, expfmt.ResponseFormat(resp.Header))
	for {
		family := &dto.MetricFamily{}
		err := decoder.Decode(family)
		if errors.Is(err, io.EOF) {
			return families
		}
		if noError(t, err); families[family.GetName()] != nil {
			t.Fatalf("%s is served twice", family.GetName())
		}
		families[family.GetName()] = family
	}
}

// series returns those series of a metric that have a label with the given value.
func (s scraped) series(name, value string) []*dto.Metric {
	return slices.DeleteFunc(slices.Clone(s[name].GetMetric()), func(m *dto.Metric) bool {
		return !slices.ContainsFunc(m.GetLabel(), func(l *dto.LabelPair) bool { return l.GetValue() == value })
	})
}

func (s scraped) sum(name, value string) (sum float64) {
	for _, m := range s.series(name, value) {
		sum += m.GetCounter().GetValue() + m.GetGauge().GetValue()
	}
	return sum
}

// shape is what a query depends on, beside the name.
func shape(m *dto.Metric) (parts []any) {
	for _, label := range m.GetLabel() {
		parts = append(parts, label.GetName())
	}
	for _, bucket := range m.GetHistogram().GetBucket() {
		parts = append(parts, bucket.GetUpperBound())
	}
	return append(parts, m.GetHistogram() != nil && m.GetHistogram().Schema != nil)
}

func TestTheHostServesTheMetricsOfMovedAndUnmovedControllers(t *testing.T) {
	cp, scheme := plane.Get(t), runtime.NewScheme()
	namespace := cp.Namespace(t)
	noError(t, errors.Join(AddToScheme(scheme), corev1.AddToScheme(scheme)))
	c, err := client.New(cp.Config(), client.Options{Scheme: scheme})
	noError(t, err)

	var patches atomic.Int32 // Only the moved controller sends any.
	config := rest.CopyConfig(cp.Config())
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(req *http.Request) (*http.Response, error) {
			if req.Method == http.MethodPatch {
				patches.Add(1)
			}
			return next.RoundTrip(req)
		})
	})
	// The manager's own server does not tell which port it got, so the test adds the same one by hand.
	server, err := metricsserver.NewServer(metricsserver.Options{BindAddress: "127.0.0.1:0"}, nil, nil)
	noError(t, err)
	mgr, err := ctrl.NewManager(config, ctrl.Options{
		Scheme: scheme, Metrics: metricsserver.Options{BindAddress: "0"},
		Controller:     ctrlconfig.Controller{SkipNameValidation: new(true)},
		LeaderElection: true, LeaderElectionNamespace: namespace, LeaderElectionID: "metrics",
		Logger: funcr.New(func(_, line string) {
			if strings.Contains(line, "metric") && strings.Contains(line, `"error"=`) {
				t.Error(line)
			}
		}, funcr.Options{}),
	})
	noError(t, err)
	noError(t, errors.Join(mgr.Add(server), addCounter(mgr, "metrics")))
	restoreRegistry(t)
	noError(t, embed(mgr, func(m *controller.Manager) error {
		app.MonitorOf(m).Registry().MustRegister(prometheus.NewCounter(prometheus.CounterOpts{Name: "moved_total"}))
		return publisher("metrics")(m)
	}))
	late := prometheus.NewCounter(prometheus.CounterOpts{Name: "unmoved_total"})
	noError(t, metrics.Registry.Register(late))
	t.Cleanup(func() { metrics.Registry.Unregister(late) })

	// As on a standby, the Manager does not run yet.
	families, err := metrics.Registry.Gather()
	noError(t, err)
	before := scraped{}
	for _, family := range families {
		before[family.GetName()] = family
	}
	if len(before.series("controller_runtime_reconcile_errors_total", "publisher")) != 1 {
		t.Error("the moved controller has no series before it runs")
	}

	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() { done <- mgr.Start(ctx) }()
	t.Cleanup(func() {
		cancel()
		noError(t, <-done)
	})
	noError(t, c.Create(ctx, &Guestbook{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "g"}}))
	address := server.(interface{ GetBindAddr() string }).GetBindAddr
	await(t, "the metrics server", func() bool { return address() != "" })

	const moved, unmoved, requests = "publisher", "counter-metrics", "rest_client_requests_total"
	var got scraped
	await(t, "passes of both controllers, and each patch counted once", func() bool {
		got = scrape(t, address())
		return got.sum("controller_runtime_reconcile_total", moved) > 0 && got.sum("controller_runtime_reconcile_total", unmoved) > 0 &&
			got.sum(requests, http.MethodPatch)-before.sum(requests, http.MethodPatch) == float64(patches.Load())
	})
	compared := 0
	for name := range got {
		theirs, ours := got.series(name, unmoved), got.series(name, moved)
		if len(theirs) == 0 {
			continue
		}
		if compared++; len(ours) == 0 {
			t.Errorf("the moved controller lacks %s", name)
		} else if !slices.Equal(shape(ours[0]), shape(theirs[0])) {
			t.Errorf("%s is %v for the moved controller, and %v for the unmoved one", name, shape(ours[0]), shape(theirs[0]))
		}
	}
	if compared < 15 {
		t.Errorf("the unmoved controller has only %d metrics", compared)
	}
	for _, name := range []string{"moved_total", "unmoved_total", "evenkeel_passes_total", "evenkeel_cache_objects", "go_goroutines"} {
		if got[name] == nil {
			t.Errorf("%s is missing", name)
		}
	}
	if leading := got.sum("leader_election_master_status", "metrics"); leading != 1 {
		t.Errorf("leader_election_master_status is %v", leading)
	}
}
