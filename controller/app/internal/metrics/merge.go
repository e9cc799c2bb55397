package metrics

import (
	"slices"
	"strings"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
)

// Merge gathers the metrics of a host program together with own, which is from NewRegistry.
//
// A registry fails a scrape if two collectors give one name different help texts, and the host's
// texts change between its releases. So the merge comes after both have gathered. Only the host's
// errors are returned, since controller-runtime answers any error with a 500. The rest are logged.
func Merge(host, own prometheus.Gatherer, log logr.Logger) prometheus.Gatherer {
	return prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) {
		theirs, hostErr := host.Gather()
		ours, err := own.Gather()
		if err != nil {
			log.Error(err, "Cannot gather a metric")
		}
		first := map[string]*dto.MetricFamily{}
		for _, family := range theirs {
			first[family.GetName()] = family
		}
		ours = slices.DeleteFunc(ours, func(family *dto.MetricFamily) bool {
			return leftToHost(family.GetName(), first[family.GetName()] != nil)
		})
		for _, family := range ours {
			if same, ok := first[family.GetName()]; ok {
				family.Help = same.Help
			} else {
				first[family.GetName()] = family
			}
		}
		merged, err := prometheus.Gatherers{gathered(theirs), gathered(ours)}.Gather()
		if err != nil {
			log.Error(err, "A metric clashes with one of the host's and is left out; give each controller a name of its own, and add all to one Manager")
		}
		for _, family := range merged {
			family.Unit = first[family.GetName()].Unit // Gatherers drops it.
		}
		return merged, hostErr
	})
}

// leftToHost reports whether a metric is about the whole process, and so would count twice.
func leftToHost(name string, hostHasIt bool) bool {
	// The host hears of the Manager's requests through client-go's hooks.
	if name == requestsName || name == requestDurationName {
		return true
	}
	return hostHasIt && (strings.HasPrefix(name, "go_") || strings.HasPrefix(name, "process_"))
}

type gathered []*dto.MetricFamily

func (g gathered) Gather() ([]*dto.MetricFamily, error) { return g, nil }
