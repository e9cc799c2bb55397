// Package coremanager runs four of Kubernetes' own controllers in one Manager:
// node, replication, endpoints and serviceaccount. Each has a package under
// internal, and docs/coremanager.md compares them with kube-controller-manager's.
package coremanager

import (
	"fmt"
	"time"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/examples/coremanager/internal/endpoints"
	"github.com/evenkeel-dev/evenkeel/examples/coremanager/internal/node"
	"github.com/evenkeel-dev/evenkeel/examples/coremanager/internal/replication"
	"github.com/evenkeel-dev/evenkeel/examples/coremanager/internal/serviceaccount"
)

// Settings is the section "settings" of the config file. Start from [DefaultSettings].
// Where kube-controller-manager has a flag for a setting, its key is that flag's name.
type Settings struct {
	// NodeGracePeriod is how long a Node may be silent before it is Unknown.
	NodeGracePeriod time.Duration `json:"node-monitor-grace-period"`
	// NodeStartupGracePeriod is the same for a Node that has never reported.
	NodeStartupGracePeriod time.Duration `json:"node-startup-grace-period"`
	// NodeEvictionDelay is how long a Node is down before its eviction can begin.
	// In that time it shows whether the other Nodes are failing too.
	NodeEvictionDelay time.Duration `json:"node-eviction-delay"`
	// NodeEvictionRate is how many Nodes of a zone may begin eviction per second.
	NodeEvictionRate float64 `json:"node-eviction-rate"`
	// UnhealthyZoneThreshold is the share of a zone's Nodes that make it
	// unhealthy by being down, if they are at least three. Evictions stop there.
	UnhealthyZoneThreshold float64 `json:"unhealthy-zone-threshold"`
	// LargeZoneSize is the number of Nodes above which an unhealthy zone goes on
	// at SecondaryNodeEvictionRate instead.
	LargeZoneSize             int     `json:"large-cluster-size-threshold"`
	SecondaryNodeEvictionRate float64 `json:"secondary-node-eviction-rate"`
	// MissingNodeGracePeriod is how long a Pod outlives its Node.
	MissingNodeGracePeriod time.Duration `json:"missing-node-grace-period"`

	// MaxEndpointsPerSlice is the size of a full EndpointSlice.
	MaxEndpointsPerSlice int `json:"max-endpoints-per-slice"`

	// PrivateKeyFile holds the RSA or ECDSA key, in PEM, that signs tokens. The API
	// server must have it as a --service-account-key-file. Without it, token
	// Secrets stay empty.
	PrivateKeyFile string `json:"service-account-private-key-file"`
	// RootCAFile is the ca.crt of token Secrets. It defaults to the certificates
	// by which the Manager trusts the API server.
	RootCAFile string `json:"root-ca-file"`
}

// DefaultSettings returns the settings that match kube-controller-manager's defaults.
func DefaultSettings() *Settings {
	return &Settings{
		NodeGracePeriod:           50 * time.Second,
		NodeStartupGracePeriod:    time.Minute,
		NodeEvictionDelay:         5 * time.Second,
		NodeEvictionRate:          0.1,
		UnhealthyZoneThreshold:    0.55,
		LargeZoneSize:             50,
		SecondaryNodeEvictionRate: 0.01,
		MissingNodeGracePeriod:    40 * time.Second,
		MaxEndpointsPerSlice:      100,
	}
}

// Setup adds the four controllers to m, with the values that s has by then.
// [controller.Options.Controllers] selects among them, and one that is left out
// needs no permissions.
//
// All run on the leader, also with [controller.Options.Shards]. Each replica would
// need every Pod and Node anyway, and shards would put a label on each of them.
func (s *Settings) Setup(m *controller.Manager) error {
	if err := s.validate(); err != nil {
		return err
	}
	return m.Setup(
		node.Health(s.NodeGracePeriod, s.NodeStartupGracePeriod),
		node.Zones(node.Limits{
			Delay: s.NodeEvictionDelay, Rate: s.NodeEvictionRate, UnhealthyShare: s.UnhealthyZoneThreshold,
			LargeZone: s.LargeZoneSize, UnhealthyRate: s.SecondaryNodeEvictionRate,
		}),
		node.Pods(s.MissingNodeGracePeriod),
		replication.Setup,
		endpoints.Setup,
		endpoints.Leftovers,
		endpoints.Slices(s.MaxEndpointsPerSlice),
		serviceaccount.Setup,
		serviceaccount.Tokens(s.PrivateKeyFile, s.RootCAFile),
	)
}

func (s *Settings) validate() error {
	return errors.Join(
		require("node-monitor-grace-period", s.NodeGracePeriod, s.NodeGracePeriod > 0, "above 0"),
		require("node-startup-grace-period", s.NodeStartupGracePeriod, s.NodeStartupGracePeriod > 0, "above 0"),
		require("node-eviction-delay", s.NodeEvictionDelay, s.NodeEvictionDelay >= 0, "0 or more"),
		require("node-eviction-rate", s.NodeEvictionRate, s.NodeEvictionRate >= 0, "0 or more"),
		require("unhealthy-zone-threshold", s.UnhealthyZoneThreshold, s.UnhealthyZoneThreshold > 0 && s.UnhealthyZoneThreshold <= 1, "above 0, and at most 1"),
		require("large-cluster-size-threshold", s.LargeZoneSize, s.LargeZoneSize >= 0, "0 or more"),
		require("secondary-node-eviction-rate", s.SecondaryNodeEvictionRate, s.SecondaryNodeEvictionRate >= 0, "0 or more"),
		require("missing-node-grace-period", s.MissingNodeGracePeriod, s.MissingNodeGracePeriod >= 0, "0 or more"),
		require("max-endpoints-per-slice", s.MaxEndpointsPerSlice, s.MaxEndpointsPerSlice >= 1 && s.MaxEndpointsPerSlice <= 1000, "from 1 to 1000"),
	)
}

func require[T time.Duration | float64 | int](key string, value T, ok bool, allowed string) error {
	if ok {
		return nil
	}
	return fmt.Errorf("settings.%s is %v; it must be %s", key, value, allowed)
}
