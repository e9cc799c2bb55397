package kind

import (
	"context"
	"sync"
	"time"

	"github.com/evenkeel-dev/evenkeel/internal/fieldset"
)

// schemaLifetime is how long a CRD's schema is trusted, or its absence.
const schemaLifetime = 10 * time.Minute

// defaults fetches a custom kind's schema when an apply first needs it.
type defaults struct {
	mu      sync.Mutex
	schema  *fieldset.Schema
	fetched time.Time
}

// schema returns nil if the server gives none, which costs an apply and no more.
func (k *Kind) schema(ctx context.Context) *fieldset.Schema {
	d := &k.defaults
	d.mu.Lock()
	schema, fresh := d.schema, time.Since(d.fetched) < schemaLifetime
	d.mu.Unlock()
	if fresh {
		return schema
	}
	document, _ := k.Resource.OpenAPI(ctx) // Unlocked, so that no pass waits on another's request.
	schema = fieldset.FindSchema(document, k.Resource.GVK)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.schema, d.fetched = schema, time.Now()
	return schema
}
