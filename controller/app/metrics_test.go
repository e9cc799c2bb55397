package app

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/queue"
)

var noRetry = queue.Backoff{Base: time.Hour}

func TestPassesAreCountedByResult(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, controller.Options{})
		r.add(Config{Backoff: noRetry, Timeout: time.Second, Conditions: widget.Conditions}, func(ctx context.Context, w *Widget) error {
			switch w.Name {
			case "panics":
				panic("boom")
			case "slow":
				<-ctx.Done()
			}
			return map[string]error{
				"fails": errors.New("no"), "hopeless": errors.Permanent(errors.New("never")),
				"waits": errors.Waiting("Soon", "soon"), "paused": errors.Skip,
			}[w.Name]
		})
		r.run()
		r.wantMetrics(map[string]float64{`controller_runtime_reconcile_errors_total{controller="widget"}`: 0})
		r.create("fine", "fails", "hopeless", "waits", "paused", "panics", "slow")
		time.Sleep(time.Second)
		r.wantMetrics(map[string]float64{
			`evenkeel_passes_total{controller="widget",result="success"}`:                    1,
			`evenkeel_passes_total{controller="widget",result="error"}`:                      3,
			`evenkeel_passes_total{controller="widget",result="permanent"}`:                  1,
			`evenkeel_passes_total{controller="widget",result="waiting"}`:                    1,
			`evenkeel_passes_total{controller="widget",result="skipped"}`:                    1,
			`controller_runtime_reconcile_total{controller="widget",result="success"}`:       2,
			`controller_runtime_reconcile_total{controller="widget",result="error"}`:         4,
			`controller_runtime_reconcile_total{controller="widget",result="requeue_after"}`: 1,
			`controller_runtime_reconcile_errors_total{controller="widget"}`:                 4,
			`controller_runtime_terminal_reconcile_errors_total{controller="widget"}`:        1,
			`controller_runtime_reconcile_panics_total{controller="widget"}`:                 1,
			`controller_runtime_reconcile_timeouts_total{controller="widget"}`:               1,
			`controller_runtime_reconcile_time_seconds_sum{controller="widget"}`:             1,
			`workqueue_adds_total{controller="widget",name="widget"}`:                        7,
			`workqueue_retries_total{controller="widget",name="widget"}`:                     4,
			`evenkeel_queue_delayed{controller="widget"}`:                                    4,
			`evenkeel_objects{condition="Ready",controller="widget",status="True"}`:          1,
			`evenkeel_objects{condition="Ready",controller="widget",status="False"}`:         5,
			`evenkeel_objects{condition="Ready",controller="widget",status="Unknown"}`:       1,
			`evenkeel_cache_objects{group="test.example.com",kind="Widget",version="v1"}`:    7,
			`evenkeel_cache_synced{group="test.example.com",kind="Widget",version="v1"}`:     1,
		})
		host := strings.TrimPrefix(strings.TrimPrefix(r.server.Config().Host, "https://"), "http://")
		r.wantMetrics(map[string]float64{fmt.Sprintf(`rest_client_requests_total{code="200",host=%q,method="PATCH"}`, host): 6})
	})
}

func TestQueueMetricsShowABacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, controller.Options{})
		r.add(Config{Workers: 1}, func(context.Context, *Widget) error {
			time.Sleep(10 * time.Second)
			return nil
		})
		r.run()
		r.create("a", "b", "c")
		time.Sleep(4 * time.Second)
		r.wantMetrics(map[string]float64{
			`workqueue_depth{controller="widget",name="widget",priority=""}`:                 2,
			`workqueue_longest_running_processor_seconds{controller="widget",name="widget"}`: 4,
			`workqueue_unfinished_work_seconds{controller="widget",name="widget"}`:           4,
			`controller_runtime_active_workers{controller="widget"}`:                         1,
			`controller_runtime_max_concurrent_reconciles{controller="widget"}`:              1,
		})
		if got := MonitorOf(r.m).Queue("widget").Ready; got != 2 {
			t.Errorf("Queue says that %d are ready, want 2", got)
		}
		time.Sleep(time.Minute)
		r.wantMetrics(map[string]float64{`workqueue_queue_duration_seconds_sum{controller="widget",name="widget"}`: 10 + 20})
	})
}

func TestApplyThatSendsNothingCountsAsSkipped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, controller.Options{})
		c := r.add(Config{}, applyChild(r))
		r.run()
		r.create("a")
		r.wantMetrics(map[string]float64{`evenkeel_writes_skipped_total{controller="widget"}`: 0})
		c.Enqueue("default", "a")
		r.wantMetrics(map[string]float64{`evenkeel_writes_skipped_total{controller="widget"}`: 1})
	})
}

func applyChild(r *rig) func(context.Context, *Widget) error {
	children := controller.Watch[*corev1.ConfigMap](r.m, corev1.AddToScheme)
	return func(ctx context.Context, w *Widget) error {
		_, _, err := children.Apply(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: w.Name}, Data: map[string]string{"color": w.Spec.Color}})
		return err
	}
}

func TestSeriesComeAndGoWithTheirController(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, controller.Options{})
		r.run()
		c := r.add(Config{Conditions: widget.Conditions}, succeed)
		r.create("a")
		r.wantMetrics(map[string]float64{`evenkeel_passes_total{controller="widget",result="success"}`: 1})
		check(t, c.Remove(t.Context()))
		if _, text := r.get(metricsPath); strings.Contains(text, `controller="widget"`) {
			t.Errorf("a removed controller has series:\n%s", text)
		}
		r.want(debugPath, http.StatusOK, `"objects": []`)
	})
}

// hostileProvider fails whatever relies on client-go's global queue metrics.
type hostileProvider struct{ workqueue.MetricsProvider }

func TestTwoManagersEachReportTheirOwnFigures(t *testing.T) {
	workqueue.SetProvider(hostileProvider{})
	synctest.Test(t, func(t *testing.T) {
		rigs := []*rig{newRig(t, controller.Options{}), newRig(t, controller.Options{})}
		for i, r := range rigs {
			r.add(Config{}, succeed)
			own := prometheus.NewCounter(prometheus.CounterOpts{Name: "own_total"})
			check(t, MonitorOf(r.m).Registry().Register(own))
			MonitorOf(r.m).OnPass(func(Pass) { panic("does no harm") })
			MonitorOf(r.m).OnPass(func(Pass) { own.Inc() })
			r.run()
			r.create([]string{"a", "b"}[:i+1]...)
		}
		for i, r := range rigs {
			r.wantMetrics(map[string]float64{`workqueue_adds_total{controller="widget",name="widget"}`: float64(i + 1), "own_total": float64(i + 1)})
		}
	})
}
