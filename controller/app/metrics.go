package app

import (
	"errors"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/evenkeel-dev/evenkeel/internal/loop"
	"github.com/evenkeel-dev/evenkeel/internal/manager"
)

// passMetrics counts finished passes. Every name that does not begin with
// "evenkeel" has the labels and buckets that controller-runtime gives it.
type passMetrics struct {
	manager *manager.Manager

	passes, skipped, reconciles *prometheus.CounterVec
	errors, terminal, panics    *prometheus.CounterVec
	adds, retries               *prometheus.CounterVec
	duration, waited, worked    *prometheus.HistogramVec
	all                         []*prometheus.MetricVec
	// timeouts is read from the controllers, since a hung pass never finishes.
	timeouts *prometheus.Desc

	mu sync.Mutex
	// known are the controllers that have series.
	known map[string]bool
}

func newPassMetrics(m *manager.Manager) *passMetrics {
	p := &passMetrics{manager: m, known: map[string]bool{}}
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		vec := prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, append([]string{"controller"}, labels...))
		p.all = append(p.all, vec.MetricVec)
		return vec
	}
	histogram := func(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
		vec := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, append([]string{"controller"}, labels...))
		p.all = append(p.all, vec.MetricVec)
		return vec
	}
	p.passes = counter("evenkeel_passes_total", "Passes, by result.", "result")
	p.skipped = counter("evenkeel_writes_skipped_total", "Writes that were not sent, because nothing differed.")
	p.reconciles = counter("controller_runtime_reconcile_total", "Passes, by controller-runtime's four results.", "result")
	p.errors = counter("controller_runtime_reconcile_errors_total", "Passes that failed.")
	p.terminal = counter("controller_runtime_terminal_reconcile_errors_total", "Passes that failed with a permanent error.")
	p.panics = counter("controller_runtime_reconcile_panics_total", "Passes that panicked.")
	p.timeouts = prometheus.NewDesc("controller_runtime_reconcile_timeouts_total", "Passes that ran past their deadline.", []string{"controller"}, nil)
	p.adds = counter("workqueue_adds_total", "Keys that went through the queue, counted when their pass ends.", "name")
	p.retries = counter("workqueue_retries_total", "Passes that set a timer other than the resync.", "name")
	p.duration = histogram("controller_runtime_reconcile_time_seconds", "How long passes took.", []float64{
		0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.6, 0.7, 0.8, 0.9, 1,
		1.25, 1.5, 1.75, 2, 2.5, 3, 3.5, 4, 4.5, 5, 6, 7, 8, 9, 10, 15, 20, 25, 30, 40, 50, 60,
	})
	decades := prometheus.ExponentialBuckets(10e-9, 10, 12)
	p.waited = histogram("workqueue_queue_duration_seconds", "How long keys waited for a worker.", decades, "name")
	p.worked = histogram("workqueue_work_duration_seconds", "How long keys were held by a worker.", decades, "name")
	return p
}

func (p *passMetrics) observe(r loop.Record) {
	name, result := r.Controller, resultOf(r)
	p.mu.Lock()
	if !p.known[name] {
		p.followControllers()
	}
	p.mu.Unlock()

	p.passes.WithLabelValues(name, result).Inc()
	p.reconciles.WithLabelValues(name, runtimeResultOf(r)).Inc()
	p.adds.WithLabelValues(name, name).Inc()
	p.duration.WithLabelValues(name).Observe(r.Duration.Seconds())
	p.worked.WithLabelValues(name, name).Observe(r.Duration.Seconds())
	p.waited.WithLabelValues(name, name).Observe(r.Waited.Seconds())
	if r.Next.Why != "" && r.Next.Why != loop.Resync {
		p.retries.WithLabelValues(name, name).Inc()
	}
	if r.Verdict.Failed {
		p.errors.WithLabelValues(name).Inc()
	}
	if result == resultPermanent {
		p.terminal.WithLabelValues(name).Inc()
	}
	if _, ok := errors.AsType[*loop.PanicError](r.Err); ok {
		p.panics.WithLabelValues(name).Inc()
	}
	for _, step := range r.Steps {
		if !step.Write && step.Note == "unchanged" {
			p.skipped.WithLabelValues(name).Inc()
		}
	}
}

func runtimeResultOf(r loop.Record) string {
	switch {
	case r.Verdict.Failed:
		return "error"
	case r.Next.Why == loop.Retry, r.Next.Why == loop.OwnWrite, r.Next.Why == loop.AgainAtOnce:
		return "requeue"
	case r.Next.Why == loop.Poll, r.Next.Why == loop.Again:
		return "requeue_after"
	}
	return "success"
}

// followControllers starts the series of new controllers at zero, so that
// rate() sees their first error, and drops those of removed ones. It needs p.mu.
func (p *passMetrics) followControllers() {
	controllers := p.manager.Controllers()
	for name := range p.known {
		if !slices.ContainsFunc(controllers, func(c *manager.Controller) bool { return c.Config.Name == name }) {
			delete(p.known, name)
			for _, vec := range p.all {
				vec.DeletePartialMatch(prometheus.Labels{"controller": name})
			}
		}
	}
	for _, c := range controllers {
		name := c.Config.Name
		if p.known[name] {
			continue
		}
		p.known[name] = true
		for _, result := range []string{resultSuccess, resultWaiting, resultSkipped, resultConflict, resultError, resultPermanent} {
			p.passes.WithLabelValues(name, result)
		}
		for _, result := range []string{"success", "error", "requeue", "requeue_after"} {
			p.reconciles.WithLabelValues(name, result)
		}
		for _, vec := range []*prometheus.CounterVec{p.skipped, p.errors, p.terminal, p.panics} {
			vec.WithLabelValues(name)
		}
		p.adds.WithLabelValues(name, name)
		p.retries.WithLabelValues(name, name)
		p.duration.WithLabelValues(name)
		p.waited.WithLabelValues(name, name)
		p.worked.WithLabelValues(name, name)
	}
}

func (p *passMetrics) Describe(out chan<- *prometheus.Desc) {
	for _, vec := range p.all {
		vec.Describe(out)
	}
	out <- p.timeouts
}

func (p *passMetrics) Collect(out chan<- prometheus.Metric) {
	p.mu.Lock()
	p.followControllers()
	p.mu.Unlock()
	for _, vec := range p.all {
		vec.Collect(out)
	}
	for _, c := range p.manager.Controllers() {
		out <- prometheus.MustNewConstMetric(p.timeouts, prometheus.CounterValue, float64(c.Timeouts()), c.Config.Name)
	}
}

// requestMetrics has client-go's names, without its hooks, which are global.
type requestMetrics struct {
	total    *prometheus.CounterVec
	duration *prometheus.HistogramVec
}

func newRequestMetrics() requestMetrics {
	return requestMetrics{
		total: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "rest_client_requests_total", Help: "Requests to the API server, by status code and method.",
		}, []string{"code", "method", "host"}),
		duration: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "rest_client_request_duration_seconds", Help: "How long the API server took to begin its response.",
			Buckets: []float64{0.005, 0.025, 0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60},
		}, []string{"verb", "host"}),
	}
}

func (r requestMetrics) observe(req *http.Request, code int, took time.Duration) {
	label := "<error>"
	if code != 0 {
		label = strconv.Itoa(code)
	}
	r.total.WithLabelValues(label, req.Method, req.URL.Host).Inc()
	r.duration.WithLabelValues(req.Method, req.URL.Host).Observe(took.Seconds())
}
