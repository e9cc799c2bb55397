package metrics

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/conditions"
	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/internal/manager"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

// scrape returns the metrics, and wants the given lines among them.
func scrape(t testing.TB, handler http.Handler, lines ...string) string {
	t.Helper()
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/", nil))
	for _, line := range lines {
		if !strings.Contains(response.Body.String(), "\n"+line+"\n") {
			t.Errorf("%s is missing from:\n%s", line, response.Body)
		}
	}
	return response.Body.String()
}

func TestConditionSeriesFollowClaimsAndChangesAndAreBounded(t *testing.T) {
	ktest.Run(t, func(t testing.TB, env *ktest.Env) {
		var handler http.Handler
		env.Start(func(m *controller.Manager) error {
			handler = Handler(NewRegistry((*manager.Manager)(m)), logr.Discard())
			_, err := controller.New(m, controller.Config[*widget.Widget]{
				Name: "widget", For: controller.Watch[*widget.Widget](m, widget.AddToScheme),
				Conditions: widget.Conditions, Claims: func(w *widget.Widget) bool { return w.Name == "mine" },
				Reconciler: reconcile.Func[*widget.Widget](func(_ context.Context, w *widget.Widget) error {
					for i := range 2 * maxConditionTypes {
						if name := fmt.Sprint("Type", i); !conditions.IsTrue(w.Status.Conditions, name) {
							w.Status.Conditions = append(w.Status.Conditions, metav1.Condition{Type: name, Status: metav1.ConditionTrue, Reason: "Set", LastTransitionTime: metav1.Now()})
						}
					}
					if w.Spec.Color == "invisible" {
						return errors.Permanent(errors.New("no"))
					}
					return nil
				}),
			})
			return err
		})
		ktest.Create(env, widget.New("mine"))
		ktest.Create(env, widget.New("theirs"))
		const ready = `evenkeel_objects{condition="Ready",controller="widget",status=`
		scrape(t, handler, ready+`"True"} 1`, ready+`"False"} 0`, ready+`"Unknown"} 0`)
		ktest.Edit(env, "mine", func(w *widget.Widget) { w.Spec.Color = "invisible" })
		text := scrape(t, handler, ready+`"True"} 0`, ready+`"False"} 1`)
		if n := strings.Count(text, "evenkeel_objects{"); n != 3*maxConditionTypes {
			t.Errorf("%d series, want %d", n, 3*maxConditionTypes)
		}
	})
}

func TestAFaultyCollectorIsLoggedAndHidesNoOther(t *testing.T) {
	registry, logged := prometheus.NewRegistry(), ""
	registry.MustRegister(prometheus.NewCounter(prometheus.CounterOpts{Name: "sound_total"}), prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		out <- prometheus.NewInvalidMetric(prometheus.NewDesc("faulty", "", nil, nil), errors.New("no database"))
	}))
	scrape(t, Handler(registry, funcr.New(func(_, line string) { logged += line }, funcr.Options{})), "sound_total 0")
	if !strings.Contains(logged, "Cannot gather a metric") || !strings.Contains(logged, "no database") {
		t.Errorf("the log has %q", logged)
	}
}
