package record

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/examples/cdevents/internal/workload"
)

// State is what has been told about a service, or waits in its outbox.
type State struct {
	Service workload.Key `json:"service"`
	Names   Names        `json:"names,omitzero"`
	// Told is set by the first event. It fixes the subject and the environment.
	Told       bool        `json:"told,omitempty"`
	Deployment *Deployment `json:"deployment,omitempty"`

	// PodIncident and RolloutIncident are the open incidents.
	PodIncident     *Incident `json:"podIncident,omitempty"`
	RolloutIncident *Incident `json:"rolloutIncident,omitempty"`
	// Incidents counts those that were ever opened.
	Incidents int `json:"incidents,omitempty"`
	// Accounted is the last termination of a container that a resolved incident covers.
	Accounted time.Time `json:"accounted,omitzero"`
}

// Idle reports whether there is nothing to remember.
func (s State) Idle() bool {
	return s.Deployment == nil && s.PodIncident == nil && s.RolloutIncident == nil && s.Accounted.IsZero()
}

// Names are the results of the templates. They are stored, because the last
// events about a service come when its labels are gone.
type Names struct {
	Subject     string            `json:"subject"`
	Environment string            `json:"environment"`
	Data        map[string]string `json:"data,omitempty"`
}

// Deployment is the history of one Deployment, and not of its namesakes.
type Deployment struct {
	UID types.UID `json:"uid"`
	// Replicas is kept only while scaling is reported, to spare a write for each step of an autoscaler.
	Replicas *int32 `json:"replicas,omitempty"`
	// Running is the last rollout that was complete, and Pending one that has begun since.
	Running *Rollout `json:"running,omitempty"`
	Pending *Rollout `json:"pending,omitempty"`
	// Completed and Abandoned hold the fingerprints of earlier Pod templates, oldest first.
	Completed []string `json:"completed,omitempty"`
	Abandoned []string `json:"abandoned,omitempty"`
}

// Rollout is one revision of a Deployment.
type Rollout struct {
	// ID is that of the event that tells of its completion.
	ID       string `json:"id"`
	Revision int64  `json:"revision,omitempty"`
	Template string `json:"template"`
	Artifact string `json:"artifact"`
	// Time is when it was complete, or else when it was first seen.
	Time time.Time `json:"time"`
	// Told is set if the event was made.
	Told bool `json:"told,omitempty"`
}

// Incident holds what the event that resolves it must repeat.
type Incident struct {
	Subject     string           `json:"subject"`
	Source      string           `json:"source"`
	Service     string           `json:"service"`
	Environment string           `json:"environment"`
	Artifact    string           `json:"artifact"`
	Trouble     workload.Trouble `json:"trouble"`
	Severity    string           `json:"severity"`
	// Time is when it was first detected.
	Time time.Time `json:"time"`
}
