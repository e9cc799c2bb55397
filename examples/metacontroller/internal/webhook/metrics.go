package webhook

import (
	"crypto/tls"
	"errors"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// Metrics are upstream's metrics of hooks, by the hook's name.
type Metrics map[string]*families

type families struct {
	requests           *prometheus.CounterVec
	inFlight           *prometheus.GaugeVec
	duration, dns, tls *prometheus.HistogramVec
}

// NewMetrics registers the metrics of the named hooks.
func NewMetrics(registry prometheus.Registerer, hooks ...string) (Metrics, error) {
	metrics := Metrics{}
	var errs []error
	labels := func(more ...string) []string {
		return append([]string{"controller_type", "controller_name", "url"}, more...)
	}
	for _, hook := range hooks {
		prefix := "metacontroller_" + hook + "_"
		histogram := func(name, help, label string, buckets ...float64) *prometheus.HistogramVec {
			return prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: prefix + name + "_duration_histogram_seconds", Help: help, Buckets: buckets}, labels(label))
		}
		f := &families{
			requests: prometheus.NewCounterVec(prometheus.CounterOpts{Name: prefix + "requests_total", Help: "Calls that the hook answered."}, labels("code", "method")),
			inFlight: prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: prefix + "in_flight_requests", Help: "Calls that wait for the hook."}, labels()),
			duration: histogram("request", "Time until the hook's answer begins.", "method", prometheus.DefBuckets...),
			dns:      histogram("dns", "Time from the start of a call to a step of its DNS look-up.", "event", .005, .01, .025, .05),
			tls:      histogram("tls", "Time from the start of a call to a step of its TLS handshake.", "event", .05, .1, .25, .5),
		}
		metrics[hook] = f
		for _, vec := range f.all() {
			errs = append(errs, registry.Register(vec))
		}
	}
	return metrics, errors.Join(errs...)
}

func (f *families) all() []*prometheus.MetricVec {
	return []*prometheus.MetricVec{f.requests.MetricVec, f.inFlight.MetricVec, f.duration.MetricVec, f.dns.MetricVec, f.tls.MetricVec}
}

// Forget drops the series of a controller that is gone.
func (m Metrics) Forget(kind, name string) {
	for _, f := range m {
		for _, vec := range f.all() {
			vec.DeletePartialMatch(prometheus.Labels{"controller_type": kind, "controller_name": name})
		}
	}
}

// Meter measures the calls of one hook of one controller.
type Meter struct {
	*families
	labels []string
}

// Meter returns the Meter for a hook of the controller with that kind and name.
func (m Metrics) Meter(hook, kind, name string, e Endpoint) Meter {
	return Meter{m[hook], []string{kind, name, e.String()}}
}

func (m Meter) do(client *http.Client, request *http.Request) (*http.Response, error) {
	start := time.Now()
	observe := func(vec *prometheus.HistogramVec, label string) {
		vec.WithLabelValues(slices.Concat(m.labels, []string{label})...).Observe(time.Since(start).Seconds())
	}
	inFlight := m.inFlight.WithLabelValues(m.labels...)
	inFlight.Inc()
	defer inFlight.Dec()
	response, err := client.Do(request.WithContext(httptrace.WithClientTrace(request.Context(), &httptrace.ClientTrace{
		DNSStart:          func(httptrace.DNSStartInfo) { observe(m.dns, "dns_start") },
		DNSDone:           func(httptrace.DNSDoneInfo) { observe(m.dns, "dns_done") },
		TLSHandshakeStart: func() { observe(m.tls, "tls_handshake_start") },
		TLSHandshakeDone:  func(tls.ConnectionState, error) { observe(m.tls, "tls_handshake_done") },
	})))
	if err == nil {
		observe(m.duration, "post")
		m.requests.WithLabelValues(slices.Concat(m.labels, []string{strconv.Itoa(response.StatusCode), "post"})...).Inc()
	}
	return response, err
}
