package fieldset

import (
	"crypto/sha256"
	"encoding/json"

	"github.com/evenkeel-dev/evenkeel/internal/openapi"
)

// Desired is the content of one server-side apply, without the fields that identify the object.
type Desired struct {
	// Body is what is sent.
	Body map[string]any
	// Values is Body as a [View] would show it once it is stored, with a custom kind's defaults
	// inside atomic values. It is nil if the Go type cannot hold all of Body.
	Values map[string]any
	// BuiltIn is set for Kubernetes' own kinds, and Unstructured if the cache has no Go type for the kind.
	BuiltIn, Unstructured bool
	// Child is set if the object is ours, so that a field which we stop naming goes even if others share it.
	Child bool
	// WereEmpty is what EmptyLists returned for the apply before, if that is known.
	WereEmpty string
	// Untracked, if set, is a top-level field that the server sets at creation and keeps out of managedFields.
	Untracked string
	// Schema, if set, may cost a request, so it is called only where nothing else can tell. It may return nil.
	Schema func() *openapi.Schema
}

func (d Desired) schemaAt(p Path) *openapi.Schema {
	if d.Schema == nil {
		return nil
	}
	return p.SchemaIn(d.Schema())
}

// Fingerprint identifies a request together with its result.
type Fingerprint [sha256.Size]byte

// Fingerprint hashes d and the owned part of live. If admission mutates what d sets, d always differs.
// But while the fingerprint is what it was after the last apply, another apply would give the same result.
func (d Desired) Fingerprint(owned *Owned, live map[string]any) Fingerprint {
	return d.At(owned.project(live))
}

// At hashes d and any JSON value, such as a resourceVersion.
func (d Desired) At(value any) Fingerprint {
	data, _ := json.Marshal([]any{d.Body, value}) // Both came from JSON.
	return sha256.Sum256(data)
}
