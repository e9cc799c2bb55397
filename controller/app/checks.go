package app

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/internal/shard"
	"github.com/evenkeel-dev/evenkeel/leader"
)

// checkTogether refuses values that contradict each other, or would do nothing.
func (s *settings) checkTogether() error {
	switch {
	case s.origins["controllers"] != "" && len(s.options.Controllers) == 0: // As from a variable that is not set.
		return fmt.Errorf("%s: the list is empty; for all controllers, give *", s.origins["controllers"])
	case s.burst > 0 && s.qps == 0:
		return fmt.Errorf("%s: there is no limit to burst over; set kube-api-qps too", s.origins["kube-api-burst"])
	case s.profiling && s.metrics.Address == "":
		return fmt.Errorf("%s: profiles are served at the metrics address; set metrics-bind-address too", s.origins["profiling"])
	case s.metrics.CertDir != "" && s.metrics.Secure != nil && !*s.metrics.Secure:
		return fmt.Errorf("%s: the certificate would go unused, since %s turns TLS off", s.origins["metrics-cert-path"], s.origins["metrics-secure"])
	case s.metrics.CertDir != "" && s.metrics.Address == "":
		return fmt.Errorf("%s: the certificate would go unused; set metrics-bind-address too", s.origins["metrics-cert-path"])
	case s.options.ShardByNamespace && s.options.Shards == 0:
		return fmt.Errorf("%s: there are no shards; set shards too", s.origins["shard-by-namespace"])
	case s.options.Shards > shard.Max:
		return fmt.Errorf("%s: there can be at most %d shards", s.origins["shards"], shard.Max)
	case s.options.Shards > 0 && !s.leaderElect && s.origins["leader-elect"] != "":
		return fmt.Errorf("%s: shards need Leases, which %s turns off", s.origins["shards"], s.origins["leader-elect"])
	case s.leaderElect, s.options.Shards > 0:
		s.leaderElect = true
		return s.checkElection()
	}
	for name, origin := range s.origins {
		if strings.HasPrefix(name, "leader-elect-") && s.origins["leader-elect"] == "" {
			return fmt.Errorf("%s: without leader-elect, every replica writes; set it, to true or to false", origin)
		}
	}
	return nil
}

// checkElection has package leader judge its settings, and adds where they were given.
func (s *settings) checkElection() error {
	options := s.election
	options.Name, options.Namespace = cmp.Or(options.Name, "default"), cmp.Or(options.Namespace, "default")
	_, err := leader.New(&rest.Config{}, options) // It connects only when it runs.
	if err == nil {
		return nil
	}
	var origins []string
	for _, name := range slices.Sorted(maps.Keys(s.origins)) {
		if strings.HasPrefix(name, "leader-elect-") {
			origins = append(origins, s.origins[name])
		}
	}
	return fmt.Errorf("%s: %w", strings.Join(origins, ", "), err)
}

// checkNames does what Manager.Run would, but knows where each name was written.
func (s *settings) checkNames(known []string) error {
	check := func(name, origin string) error {
		if slices.Contains(known, name) {
			return nil
		}
		return fmt.Errorf("%s: unknown controller %q; there are %s", origin, name, strings.Join(known, ", "))
	}
	for _, item := range s.options.Controllers {
		if err := check(strings.TrimPrefix(item, "-"), s.origins["controllers"]); err != nil && item != "*" {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.tuned)) {
		if err := check(name, s.tuned[name]); err != nil {
			return err
		}
	}
	return nil
}
