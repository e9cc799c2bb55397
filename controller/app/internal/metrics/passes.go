package metrics

import (
	"errors"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/evenkeel-dev/evenkeel/internal/loop"
	"github.com/evenkeel-dev/evenkeel/internal/manager"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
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
		vec := newHistogram(name, help, buckets, append([]string{"controller"}, labels...))
		p.all = append(p.all, vec.MetricVec)
		return vec
	}
	p.passes = counter("evenkeel_passes_total", "Passes, by result.", "result")
	p.skipped = counter("evenkeel_writes_skipped_total", "Writes that were not sent, because nothing differed.")
	p.reconciles = counter("controller_runtime_reconcile_total", "Passes, by controller-runtime's four results.", "result")
	p.errors = counter("controller_runtime_reconcile_errors_total", "Passes that failed.")
	p.terminal = counter("controller_runtime_terminal_reconcile_errors_total", "Passes that failed with a permanent error.")
	p.panics = counter("controller_runtime_reconcile_panics_total", "Passes that panicked.")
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
	name, result := r.Controller, ResultOf(r)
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
	if result == ResultPermanent {
		p.terminal.WithLabelValues(name).Inc()
	}
	if _, ok := errors.AsType[*pass.PanicError](r.Err); ok {
		p.panics.WithLabelValues(name).Inc()
	}
	for _, step := range r.Steps {
		if !step.Write && step.Note == "unchanged" {
			p.skipped.WithLabelValues(name).Inc()
		}
	}
}

// The values of the label "result".
const (
	ResultSuccess   = "success"
	ResultWaiting   = "waiting"
	ResultSkipped   = "skipped"
	ResultConflict  = "conflict"
	ResultError     = "error"
	ResultPermanent = "permanent"
)

// ResultOf says in a word how a pass ended.
func ResultOf(r loop.Record) string {
	switch v := r.Verdict; {
	case v.Failed && v.Retries():
		return ResultError
	case v.Failed:
		return ResultPermanent
	case v.Poll:
		return ResultWaiting
	case v.Conflict:
		return ResultConflict
	case v.Skip:
		return ResultSkipped
	}
	return ResultSuccess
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
		for _, result := range []string{ResultSuccess, ResultWaiting, ResultSkipped, ResultConflict, ResultError, ResultPermanent} {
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
}

func (p *passMetrics) Collect(out chan<- prometheus.Metric) {
	p.mu.Lock()
	p.followControllers()
	p.mu.Unlock()
	for _, vec := range p.all {
		vec.Collect(out)
	}
}
