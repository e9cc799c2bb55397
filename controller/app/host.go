package app

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/evenkeel-dev/evenkeel/controller/app/internal/metrics"
)

// HostRegistry is the registry of a program that runs a Manager inside it, such as
// controller-runtime's metrics.Registry.
type HostRegistry interface {
	prometheus.Registerer
	prometheus.Gatherer
}

// MergedWith returns a registry that registers with host, and gathers the metrics of both host
// and the Monitor. Serve it in place of host. With controller-runtime, before its manager starts:
//
//	metrics.Registry = app.MonitorOf(m).MergedWith(metrics.Registry)
//
// A metric that both have gets the series of both, under the host's help text. The rest_client
// metrics are left to the host, which counts the Manager's requests through client-go's hooks.
// The Monitor never fails a scrape: a faulty collector, or a series that the host has too, is
// logged and left out.
func (mon *Monitor) MergedWith(host HostRegistry) HostRegistry {
	return mergedRegistry{host, metrics.Merge(host, mon.registry, mon.manager.Options().Log)}
}

type mergedRegistry struct {
	prometheus.Registerer
	prometheus.Gatherer
}
