package cdevents

import (
	"io"
	"net/http"
	"time"
)

// Settings is the section "settings" of the config file, and the program's own
// flags. Start from [DefaultSettings]. docs/cdevents.md explains each.
type Settings struct {
	// Sink is the collector's URL, or "-" for lines of JSON on Stdout.
	Sink string `json:"-"`
	// StateNamespace is where the program keeps its ConfigMaps.
	StateNamespace string `json:"-"`
	// Instance begins their names. Programs that share a StateNamespace need one each.
	Instance string `json:"instance"`

	// Source is the URI that names this producer.
	Source string `json:"source"`
	// SpecVersion is the release of CDEvents: "0.5.1" or "0.4.1".
	SpecVersion string `json:"specVersion"`
	// AnnounceExisting sends service.deployed for Deployments that are older than the first start.
	AnnounceExisting bool `json:"announceExisting"`
	// Headers go with each request. In their values, and in Sink, ${NAME} stands
	// for an environment variable.
	Headers map[string]string `json:"headers"`

	// Selectors are label selectors, as for kubectl. An empty one selects all.
	Selectors struct {
		Deployments string `json:"deployments"`
		Pods        string `json:"pods"`
	} `json:"selectors"`

	// Rules says which events are sent, and which troubles are incidents.
	Rules struct {
		Deployed       bool `json:"deployed"`
		Upgraded       bool `json:"upgraded"`
		RolledBack     bool `json:"rolledback"`
		Removed        bool `json:"removed"`
		RolloutStarted bool `json:"rolloutStarted"`
		Scaled         bool `json:"scaled"`
		RolloutFailed  bool `json:"rolloutFailed"`
		CrashLoop      bool `json:"crashLoop"`
		OOM            bool `json:"oom"`
		ImagePull      bool `json:"imagePull"`
		Restarts       bool `json:"restarts"`
	} `json:"rules"`

	// Severities are each "info", "warning", "error" or "critical".
	Severities struct {
		RolloutFailed string `json:"rolloutFailed"`
		CrashLoop     string `json:"crashLoop"`
		OOM           string `json:"oom"`
		ImagePull     string `json:"imagePull"`
		Restarts      string `json:"restarts"`
	} `json:"severities"`

	Thresholds struct {
		// Restarts is the count from which a container's restart is an incident.
		Restarts int32 `json:"restarts"`
		// StableFor is how long containers must have run for an incident to be resolved.
		StableFor time.Duration `json:"stableFor"`
	} `json:"thresholds"`

	// Templates are for text/template. They see a service's .Namespace, .Kind,
	// .Name, .Labels and .Annotations.
	Templates struct {
		Subject     string            `json:"subject"`
		Environment string            `json:"environment"`
		CustomData  map[string]string `json:"customData"`
	} `json:"templates"`

	Delivery struct {
		// Timeout bounds one request.
		Timeout time.Duration `json:"timeout"`
		// MaxPending is how many events about one service may wait for the sink.
		MaxPending int `json:"maxPending"`
		// DropRefusedAfter is how long the sink may call an event invalid before
		// it is dropped, once the sink takes another. With 0 it never is.
		DropRefusedAfter time.Duration `json:"dropRefusedAfter"`
	} `json:"delivery"`

	// Transport and Stdout default to net/http's transport and standard output.
	Transport http.RoundTripper `json:"-"`
	Stdout    io.Writer         `json:"-"`
}

// DefaultSettings returns settings that lack only a Sink and a StateNamespace.
func DefaultSettings() *Settings {
	s := &Settings{Instance: "cdevents", Source: "/cdevents-controller", SpecVersion: "0.5.1"}
	on, severity := &s.Rules, &s.Severities
	on.Deployed, on.Upgraded, on.RolledBack, on.Removed = true, true, true, true
	on.RolloutFailed, severity.RolloutFailed = true, "error"
	on.CrashLoop, severity.CrashLoop = true, "critical"
	on.OOM, severity.OOM = true, "critical"
	on.ImagePull, severity.ImagePull = true, "error"
	on.Restarts, severity.Restarts = true, "warning"
	s.Thresholds.Restarts, s.Thresholds.StableFor = 5, time.Minute
	s.Delivery.Timeout, s.Delivery.MaxPending, s.Delivery.DropRefusedAfter = 10*time.Second, 200, time.Hour
	return s
}
