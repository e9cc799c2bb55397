package config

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

// validate refuses values that contradict each other, or would do nothing.
func (c *Config) validate() error {
	switch {
	case c.origins["controllers"] != "" && len(c.Options.Controllers) == 0: // As from a variable that is not set.
		return fmt.Errorf("%s: the list is empty; for all controllers, give *", c.origins["controllers"])
	case c.Burst > 0 && c.QPS == 0:
		return fmt.Errorf("%s: there is no limit to burst over; set kube-api-qps too", c.origins["kube-api-burst"])
	case c.Profiling && c.MetricsAddress == "":
		return fmt.Errorf("%s: profiles are served at the metrics address; set metrics-bind-address too", c.origins["profiling"])
	case c.MetricsCertDir != "" && c.MetricsSecure != nil && !*c.MetricsSecure:
		return fmt.Errorf("%s: the certificate would go unused, since %s turns TLS off", c.origins["metrics-cert-path"], c.origins["metrics-secure"])
	case c.MetricsCertDir != "" && c.MetricsAddress == "":
		return fmt.Errorf("%s: the certificate would go unused; set metrics-bind-address too", c.origins["metrics-cert-path"])
	case c.Options.ShardByNamespace && c.Options.Shards == 0:
		return fmt.Errorf("%s: there are no shards; set shards too", c.origins["shard-by-namespace"])
	case c.Options.Shards > shard.Max:
		return fmt.Errorf("%s: there can be at most %d shards", c.origins["shards"], shard.Max)
	case c.Options.Shards > 0 && !c.LeaderElect && c.origins["leader-elect"] != "":
		return fmt.Errorf("%s: shards need Leases, which %s turns off", c.origins["shards"], c.origins["leader-elect"])
	case c.LeaderElect, c.Options.Shards > 0:
		c.LeaderElect = true
		return c.checkElection()
	}
	for name, origin := range c.origins {
		if strings.HasPrefix(name, "leader-elect-") && c.origins["leader-elect"] == "" {
			return fmt.Errorf("%s: without leader-elect, every replica writes; set it, to true or to false", origin)
		}
	}
	return nil
}

// checkElection has package leader validate its options, and adds where they were given.
func (c *Config) checkElection() error {
	options := c.Election
	options.Name, options.Namespace = cmp.Or(options.Name, "default"), cmp.Or(options.Namespace, "default")
	_, err := leader.New(&rest.Config{}, options) // It connects only when it runs.
	if err == nil {
		return nil
	}
	var origins []string
	for _, name := range slices.Sorted(maps.Keys(c.origins)) {
		if strings.HasPrefix(name, "leader-elect-") {
			origins = append(origins, c.origins[name])
		}
	}
	return fmt.Errorf("%s: %w", strings.Join(origins, ", "), err)
}

// CheckControllers does what Manager.Run would, but knows where each name was written.
func (c *Config) CheckControllers(known []string) error {
	check := func(name, origin string) error {
		if slices.Contains(known, name) {
			return nil
		}
		return fmt.Errorf("%s: unknown controller %q; there are %s", origin, name, strings.Join(known, ", "))
	}
	for _, item := range c.Options.Controllers {
		if err := check(strings.TrimPrefix(item, "-"), c.origins["controllers"]); err != nil && item != "*" {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.tuningOrigins)) {
		if err := check(name, c.tuningOrigins[name]); err != nil {
			return err
		}
	}
	return nil
}
