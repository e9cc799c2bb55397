// Package event says what happened, and spells it as a CDEvent of either release.
package event

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strings"
	"time"
)

// Type is a subject and a predicate, without a prefix or a version.
type Type string

// The types. The last two are custom events, for what the vocabulary lacks.
const (
	Deployed   Type = "service.deployed"
	Upgraded   Type = "service.upgraded"
	RolledBack Type = "service.rolledback"
	Removed    Type = "service.removed"
	Detected   Type = "incident.detected"
	Resolved   Type = "incident.resolved"
	Started    Type = "rollout.started"
	Scaled     Type = "service.scaled"
)

// Types lists every Type.
func Types() []Type {
	return []Type{Deployed, Upgraded, RolledBack, Removed, Detected, Resolved, Started, Scaled}
}

// Event is an event in no particular release, so that one which waits for the
// sink survives a change of release. Its JSON is part of the stored format.
type Event struct {
	ID          string    `json:"id"`
	Source      string    `json:"source"`
	Type        Type      `json:"type"`
	Time        time.Time `json:"time"`
	Subject     string    `json:"subject"`
	Environment string    `json:"environment"`
	// Artifact is a package URL. A removal has none.
	Artifact string `json:"artifact,omitempty"`
	// Service and Description are for incidents.
	Service     string `json:"service,omitempty"`
	Description string `json:"description,omitempty"`
	// Data is a JSON object.
	Data json.RawMessage `json:"data,omitempty"`
}

// NewID derives an ID from facts. It is not a UUID, because some collectors
// rewrite all but letters and digits, which would break references to it.
func NewID(facts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(facts, "\x00")))
	return hex.EncodeToString(sum[:16])
}
