package apply

import (
	"context"
	"time"

	"github.com/evenkeel-dev/evenkeel/internal/fieldset"
)

// schemaLifetime is how long a CRD's schema is trusted, or its absence.
const schemaLifetime = 10 * time.Minute

type fetchedSchema struct {
	schema *fieldset.Schema
	at     time.Time
}

// schema returns the defaults of a custom kind, which it fetches when an apply first
// needs them. It returns nil if the server gives none, which costs an apply and no more.
func (a Applier) schema(ctx context.Context) *fieldset.Schema {
	latest := &a.memory().schema
	if known := latest.Load(); known != nil && time.Since(known.at) < schemaLifetime {
		return known.schema
	}
	document, _ := a.kind.Resource.OpenAPI(ctx)
	found := fieldset.FindSchema(document, a.kind.Resource.GVK)
	latest.Store(&fetchedSchema{found, time.Now()})
	return found
}
