package detect

import (
	"encoding/json"
	"reflect"
	"strings"
	"time"

	"github.com/evenkeel-dev/evenkeel/examples/cdevents/internal/event"
	"github.com/evenkeel-dev/evenkeel/examples/cdevents/internal/record"
	"github.com/evenkeel-dev/evenkeel/examples/cdevents/internal/workload"
)

// data is the customData of any event.
type data struct {
	Namespace string `json:"namespace"`
	Kind      string `json:"kind"`
	Name      string `json:"name"`

	Revision           int64             `json:"revision,omitempty"`
	Images             map[string]string `json:"images,omitempty"`
	PreviousArtifactID string            `json:"previousArtifactId,omitempty"`
	Replicas           *int32            `json:"replicas,omitempty"`
	PreviousReplicas   *int32            `json:"previousReplicas,omitempty"`

	IncidentType  workload.Trouble `json:"incidentType,omitempty"`
	Severity      string           `json:"severity,omitempty"`
	PodName       string           `json:"podName,omitempty"`
	Container     string           `json:"container,omitempty"`
	InitContainer bool             `json:"initContainer,omitempty"`
	ExitCode      *int32           `json:"exitCode,omitempty"`
	RestartCount  *int32           `json:"restartCount,omitempty"`
	Reason        string           `json:"reason,omitempty"`
	Message       string           `json:"message,omitempty"`
	Rollout       *rolloutData     `json:"rollout,omitempty"`
	Escalated     bool             `json:"escalated,omitempty"`
	DetectedAt    time.Time        `json:"detectedAt,omitzero"`
	Resolution    resolution       `json:"resolution,omitempty"`
}

// rolloutData is the rollout that an incident followed.
type rolloutData struct {
	Revision   int64     `json:"revision,omitempty"`
	ArtifactID string    `json:"artifactId"`
	Complete   bool      `json:"complete"`
	Time       time.Time `json:"time"`
	EventID    string    `json:"eventId,omitempty"`
}

// Reserved reports whether key is one that the program itself puts in customData.
func Reserved(key string) bool {
	for field := range reflect.TypeFor[data]().Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name == key {
			return true
		}
	}
	return false
}

func latestRollout(d *record.Deployment) *rolloutData {
	r := latest(d)
	if r == nil {
		return nil
	}
	about := &rolloutData{Revision: r.Revision, ArtifactID: r.Artifact, Complete: r == d.Running, Time: r.Time}
	if r.Told {
		about.EventID = r.ID
	}
	return about
}

// with returns d and the user's keys as one object. Neither can fail to marshal.
func (d data) with(extra map[string]string) json.RawMessage {
	own, _ := event.Marshal(d)
	if len(extra) == 0 {
		return own
	}
	more, _ := event.Marshal(extra)
	own[len(own)-1] = ','
	return append(own, more[1:]...)
}
