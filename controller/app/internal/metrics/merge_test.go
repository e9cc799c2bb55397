package metrics

import (
	"errors"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

func counted(name, help, controller string, n float64) prometheus.Collector {
	vec := prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{"controller"})
	vec.WithLabelValues(controller).Add(n)
	return vec
}

func faulty(err error) prometheus.Collector {
	return prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		out <- prometheus.NewInvalidMetric(prometheus.NewDesc("faulty", "", nil, nil), err)
	})
}

func registryOf(all ...prometheus.Collector) *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(all...)
	return registry
}

func TestNothingOfOursFailsTheHostsScrape(t *testing.T) {
	for name, c := range map[string]struct {
		ours                   prometheus.Collector
		served, absent, logged string
	}{
		"another help text":    {ours: counted("passes_total", "Ours.", "moved", 2), served: `passes_total{controller="moved"} 2`},
		"the Go runtime":       {ours: collectors.NewGoCollector()},
		"a name like the OS's": {ours: counted("process_orders_total", "", "moved", 2), served: `process_orders_total{controller="moved"} 2`},
		"requests":             {ours: counted(requestsName, "", "moved", 2), absent: requestsName},
		"the same series":      {ours: counted("passes_total", "Ours.", "old", 2), absent: `"old"} 2`, logged: "passes_total"},
		"another type":         {ours: prometheus.NewGauge(prometheus.GaugeOpts{Name: "passes_total"}), absent: "passes_total 0", logged: "passes_total"},
		"a faulty collector":   {ours: faulty(errors.New("no database")), logged: "no database"},
	} {
		t.Run(name, func(t *testing.T) {
			host, logged := registryOf(counted("passes_total", "Theirs.", "old", 1), collectors.NewGoCollector()), ""
			merged := Merge(host, registryOf(c.ours), funcr.New(func(_, line string) { logged += line }, funcr.Options{}))
			text := scrape(t, promhttp.HandlerFor(merged, promhttp.HandlerOpts{}), "# HELP passes_total Theirs.", `passes_total{controller="old"} 1`)
			if !strings.Contains(text, c.served) || c.absent != "" && strings.Contains(text, c.absent) {
				t.Errorf("want %q and not %q in:\n%s", c.served, c.absent, text)
			}
			if !strings.Contains(logged, c.logged) || c.logged == "" && logged != "" {
				t.Errorf("the log has %q, want %q", logged, c.logged)
			}
		})
	}
}

func TestAMergeKeepsTheHostsErrorsAndUnits(t *testing.T) {
	broken := errors.New("no database")
	host := registryOf(faulty(broken), prometheus.NewGauge(prometheus.GaugeOpts{Name: "age_seconds", Unit: "seconds"}))
	families, err := Merge(host, registryOf(counted("passes_total", "", "moved", 1)), logr.Discard()).Gather()
	if !errors.Is(err, broken) || len(families) != 2 || families[0].GetUnit() != "seconds" {
		t.Errorf("got %v and %v", families, err)
	}
}
