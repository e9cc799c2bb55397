package record

import (
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// refusalKey is there only while the sink refuses the first event. A program that
// does not know it passes over it, so it needs no new version.
const refusalKey = "refusal"

// Refusal says for how long the sink has called an outbox's first event invalid.
// It is stored, or restarts could let one event hold up its service for ever.
type Refusal struct {
	// ID is the event's.
	ID    string    `json:"id"`
	Since time.Time `json:"since"`
	// OthersSince is when the sink was first seen to take another event after that.
	OthersSince time.Time `json:"othersSince,omitzero"`
}

// ReadRefusal returns the zero Refusal if a record has none for that event. A damaged
// one counts as none, which can only put off a drop.
func ReadRefusal(cm *corev1.ConfigMap, id string) (r Refusal) {
	if json.Unmarshal([]byte(cm.Data[refusalKey]), &r) != nil || r.ID != id {
		return Refusal{}
	}
	return r
}

// WriteRefusal replaces a record's Refusal. The zero Refusal removes it.
func WriteRefusal(cm *corev1.ConfigMap, r Refusal) error {
	if r.ID == "" {
		delete(cm.Data, refusalKey)
		return nil
	}
	return write(cm, refusalKey, r)
}
