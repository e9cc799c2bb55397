// Package metrics exports a Manager's passes, requests and state to Prometheus.
package metrics

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/evenkeel-dev/evenkeel/internal/manager"
)

// NewRegistry returns the metrics of m and of the process. It counts from now on.
func NewRegistry(m *manager.Manager) *prometheus.Registry {
	registry, passes := prometheus.NewRegistry(), newPassMetrics(m)
	m.Observe(passes.observe)
	registry.MustRegister(passes, newStateMetrics(m), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	registry.MustRegister(observeRequests(m))
	return registry
}

// Handler serves registry. One faulty collector of the user's is logged, and hides no other.
func Handler(registry *prometheus.Registry, log logr.Logger) http.Handler {
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError, ErrorLog: errorLog{log}})
}

type errorLog struct{ log logr.Logger }

func (l errorLog) Println(args ...any) {
	l.log.Error(errors.New(strings.TrimSpace(fmt.Sprintln(args...))), "Cannot gather a metric")
}

// newHistogram has native buckets beside the classic ones, with controller-runtime's settings. A
// Prometheus that takes native histograms drops the classic series, so a query needs all alike.
func newHistogram(name, help string, buckets []float64, labels []string) *prometheus.HistogramVec {
	return prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: name, Help: help, Buckets: buckets,
		NativeHistogramBucketFactor: 1.1, NativeHistogramMaxBucketNumber: 100, NativeHistogramMinResetDuration: time.Hour,
	}, labels)
}

const (
	requestsName        = "rest_client_requests_total"
	requestDurationName = "rest_client_request_duration_seconds"
)

// observeRequests uses client-go's names, but not its hooks, which are global.
func observeRequests(m *manager.Manager) (total *prometheus.CounterVec, duration *prometheus.HistogramVec) {
	total = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: requestsName, Help: "Requests to the API server, by status code and method.",
	}, []string{"code", "method", "host"})
	duration = newHistogram(requestDurationName, "How long the API server took to begin its response.",
		[]float64{0.005, 0.025, 0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60}, []string{"verb", "host"})
	m.ObserveRequests(func(req *http.Request, code int, took time.Duration) {
		label := "<error>"
		if code != 0 {
			label = strconv.Itoa(code)
		}
		total.WithLabelValues(label, req.Method, req.URL.Host).Inc()
		duration.WithLabelValues(req.Method, req.URL.Host).Observe(took.Seconds())
	})
	return total, duration
}
