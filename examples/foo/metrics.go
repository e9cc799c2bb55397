package foo

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/controller/app"
	"github.com/evenkeel-dev/evenkeel/errors"
)

// Metrics is a Setup that adds three metrics to those that every Manager has.
func Metrics(m *controller.Manager) error {
	monitor := app.MonitorOf(m)
	syncs := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "foo_controller_syncs_total", Help: "Passes over Foos, by result.",
	}, []string{"result"})
	duration := prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "foo_controller_sync_duration_seconds", Help: "How long passes over Foos took.",
	})
	depth := prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "foo_controller_queue_depth", Help: "Foos that wait for a worker.",
	}, func() float64 { return float64(monitor.Queue("foo").Ready) })

	syncs.WithLabelValues("success") // A series that starts at zero shows its first increase.
	syncs.WithLabelValues("error")
	monitor.OnPass(func(pass app.Pass) {
		if pass.Controller == "foo" {
			syncs.WithLabelValues(pass.Result).Inc()
			duration.Observe(pass.Duration.Seconds())
		}
	})
	registry := monitor.Registry()
	return errors.Join(registry.Register(syncs), registry.Register(duration), registry.Register(depth))
}
