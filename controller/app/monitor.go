package app

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/controller/app/internal/debugpage"
	"github.com/evenkeel-dev/evenkeel/controller/app/internal/metrics"
	"github.com/evenkeel-dev/evenkeel/internal/loop"
	"github.com/evenkeel-dev/evenkeel/internal/manager"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
	"github.com/evenkeel-dev/evenkeel/queue"
)

const (
	metricsPath = "/metrics"
	healthzPath = "/healthz"
	readyzPath  = "/readyz"
	debugPath   = "/debug/controllers"
)

// Monitor holds the metrics, the probes and the recent passes of one Manager.
// It is safe for concurrent use.
type Monitor struct {
	manager  *manager.Manager
	registry *prometheus.Registry
	mux      *http.ServeMux
	probes   *probes

	_ [0]func() // not comparable, so that a field of any type can be added
}

// MonitorOf returns m's Monitor, which it makes on the first call. It knows of
// the passes and requests from then on, so call it before m runs. It starts no
// goroutine and listens nowhere.
func MonitorOf(m *controller.Manager) *Monitor {
	return inner(m).Monitor(func() any { return newMonitor(inner(m)) }).(*Monitor)
}

func inner(m *controller.Manager) *manager.Manager { return (*manager.Manager)(m) }

func newMonitor(m *manager.Manager) *Monitor {
	mon := &Monitor{manager: m, registry: metrics.NewRegistry(m), mux: http.NewServeMux(), probes: &probes{manager: m}}
	mon.mux.Handle("GET "+metricsPath, metrics.Handler(mon.registry, m.Options().Log))
	mon.mux.Handle("GET "+healthzPath, probe(mon.probes.stuck))
	mon.mux.Handle("GET "+readyzPath, probe(mon.probes.unready))
	mon.mux.Handle("GET "+debugPath, debugpage.New(m))
	return mon
}

// ServeHTTP serves /metrics, /healthz, /readyz and /debug/controllers to anyone.
// Mount it at the paths that you want, and see [Endpoint] for protection.
func (mon *Monitor) ServeHTTP(w http.ResponseWriter, r *http.Request) { mon.mux.ServeHTTP(w, r) }

// Registry returns the registry behind /metrics, for adding metrics to it.
func (mon *Monitor) Registry() *prometheus.Registry { return mon.registry }

// AddReadinessCheck makes /readyz fail for as long as check does. Each probe
// calls it, on a standby too, with the request's context. So check must be quick,
// and safe for concurrent use. Anyone can read the text of its error.
func (mon *Monitor) AddReadinessCheck(check func(context.Context) error) { mon.probes.add(check) }

// Pass tells of a pass that has ended.
type Pass struct {
	Controller      string
	Namespace, Name string
	// Result is "success", "waiting", "skipped", "conflict", "error" for a failure
	// that is retried, or "permanent".
	Result   string
	Err      error
	Duration time.Duration

	_ [0]func() // not comparable, so that a field of any type can be added
}

// OnPass has f called after every pass, on the pass's worker. So f must be
// quick, and safe for concurrent use. A panic in it is logged.
func (mon *Monitor) OnPass(f func(Pass)) {
	mon.manager.Observe(func(r loop.Record) {
		err := pass.Protect(func() error {
			f(Pass{Controller: r.Controller, Namespace: r.Key.Namespace, Name: r.Key.Name, Result: metrics.ResultOf(r), Err: r.Err, Duration: r.Duration})
			return nil
		})
		if err != nil {
			mon.manager.Options().Log.Error(err, "A function given to OnPass panicked", "controller", r.Controller)
		}
	})
}

// Queue returns the counts of the named controller's queue. They are zero
// while it does not run.
func (mon *Monitor) Queue(controller string) queue.Stats {
	for _, c := range mon.manager.Controllers() {
		if c.Config.Name == controller {
			return c.Stats()
		}
	}
	return queue.Stats{}
}
