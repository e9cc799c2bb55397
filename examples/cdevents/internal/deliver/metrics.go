package deliver

import (
	"context"
	"math"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/controller/app"
	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/examples/cdevents/internal/event"
	"github.com/evenkeel-dev/evenkeel/examples/cdevents/internal/record"
)

// The results of an attempt.
const (
	delivered = "delivered"
	failed    = "failed"
	dropped   = "dropped"
)

type metrics struct{ attempts *prometheus.CounterVec }

func (m *metrics) count(t event.Type, result string) {
	m.attempts.WithLabelValues(string(t), result).Inc()
}

func register(m *controller.Manager, c Config) (*metrics, error) {
	attempts := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "cdevents_deliveries_total", Help: "Attempts to deliver an event, by its type and their result.",
	}, []string{"type", "result"})
	for _, t := range event.Types() {
		for _, result := range []string{delivered, failed, dropped} {
			attempts.WithLabelValues(string(t), result) // A series that starts at zero shows its first increase.
		}
	}

	// The gauges read the cache, so they are right on a standby and after a restart.
	waiting := controller.NewIndex(c.Records, func(cm *corev1.ConfigMap) []bool {
		if !c.waiting(cm) {
			return nil
		}
		return []bool{true}
	})
	gauge := func(name, help string, of func(*corev1.ConfigMap) int) prometheus.Collector {
		return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 {
			ctx, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
			defer cancel()
			records, err := waiting.Lookup(ctx, true)
			if err != nil { // The cache is not filled yet.
				return math.NaN()
			}
			sum := 0
			for _, cm := range records {
				sum += of(cm)
			}
			return float64(sum)
		})
	}
	registry := app.MonitorOf(m).Registry()
	return &metrics{attempts}, errors.Join(
		registry.Register(attempts),
		registry.Register(gauge("cdevents_pending_events", "Events that wait for the sink.", record.Pending)),
		registry.Register(gauge("cdevents_full_outboxes", "Services that are not followed until the sink takes an event.", func(cm *corev1.ConfigMap) int {
			if record.Full(cm, c.MaxPending) {
				return 1
			}
			return 0
		})),
	)
}
