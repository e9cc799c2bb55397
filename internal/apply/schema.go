package apply

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/idle"
	"github.com/evenkeel-dev/evenkeel/internal/openapi"
	"github.com/evenkeel-dev/evenkeel/internal/source"
)

const (
	// serverFactsLifetime is how long what the server has said about a kind is trusted.
	serverFactsLifetime = 10 * time.Minute
	// publishingDelay is how long the server may take to publish a CRD's schema.
	publishingDelay = 3 * time.Second
)

// schemas has the OpenAPI schema of one kind, which is fetched when an apply first needs it.
type schemas struct {
	resource *api.Resource
	sources  *source.Set
	latest   atomic.Pointer[fetchedSchema]
	fetching idle.Lock
}

type fetchedSchema struct {
	// schema is nil if the server has never given one.
	schema *openapi.Schema
	// at is the time of the last request, and since that of the first.
	at, since time.Time
	// err is that of the last request.
	err error
}

func (a Applier) schemas() *schemas { return schemasOf(a.kind.Cluster.Sources, a.kind.Source) }

func schemasOf(set *source.Set, s *source.Source) *schemas {
	return source.Local(s, func() *schemas { return &schemas{resource: s.Resource, sources: set} })
}

// group returns the schemas that one request serves, s among them. A document describes a whole API version, so
// a request for each of its kinds would cost their number squared. Built-in kinds are few, large and seldom needed.
func (s *schemas) group() (group []*schemas) {
	for _, other := range s.sources.All() {
		if !s.resource.BuiltIn() && other.Resource.GVK.GroupVersion() == s.resource.GVK.GroupVersion() {
			group = append(group, schemasOf(s.sources, other))
		}
	}
	if !slices.Contains(group, s) {
		return []*schemas{s}
	}
	return group
}

// get returns the schema, or nil. It waits for that of a new CRD. After that, while there is none, it
// asks again at doubling intervals.
func (s *schemas) get(ctx context.Context) *openapi.Schema {
	const pause = 100 * time.Millisecond
	lifetime := serverFactsLifetime
	if s.outage() != nil {
		lifetime = pause // The applies that waited for one failed request share its result.
	} else if known := s.latest.Load(); known != nil && known.schema == nil {
		lifetime = min(lifetime, max(time.Second, known.at.Sub(known.since)))
	}
	found := s.newerThan(ctx, lifetime)
	for found == nil && ctx.Err() == nil && s.mayBeUnpublished() {
		idle.Sleep(ctx, pause)
		found = s.newerThan(ctx, pause)
	}
	return found
}

func (s *schemas) mayBeUnpublished() bool {
	known := s.latest.Load()
	return !s.resource.BuiltIn() && (known.err == nil || apierrors.IsNotFound(known.err)) && time.Since(known.since) < publishingDelay
}

// outage returns why there is no schema yet, if that is likely to pass. It gives up after
// a while, since an aggregated API server may never answer for its OpenAPI.
func (s *schemas) outage() error {
	const patience = 30 * time.Second
	if known := s.latest.Load(); known != nil && known.schema == nil && api.IsServerDown(known.err) && time.Since(known.since) < patience {
		return known.err
	}
	return nil
}

// renew reports whether there may be another schema than the one used.
func (s *schemas) renew(ctx context.Context, used *openapi.Schema) bool {
	return s.newerThan(ctx, publishingDelay) != used
}

func (s *schemas) newerThan(ctx context.Context, age time.Duration) *openapi.Schema {
	if known := s.latest.Load(); known != nil && time.Since(known.at) < age {
		return known.schema
	}
	group := s.group()
	if group[0].fetching.Acquire(ctx) != nil {
		return nil
	}
	defer group[0].fetching.Release()
	next := fetchedSchema{since: time.Now()}
	if known := s.latest.Load(); known != nil {
		if next = *known; time.Since(known.at) < age {
			return known.schema
		}
	}
	document, err := s.resource.OpenAPI(ctx)
	kinds := map[schema.GroupVersionKind]bool{}
	for _, each := range group {
		kinds[each.resource.GVK] = true
	}
	found, now := openapi.Find(document, kinds), time.Now()
	for _, each := range group {
		if theirs := found[each.resource.GVK]; theirs != nil {
			each.latest.Store(&fetchedSchema{schema: theirs, at: now, since: now})
		}
	}
	next.schema, next.at, next.err = cmp.Or(found[s.resource.GVK], next.schema), now, err
	s.latest.Store(&next)
	return next.schema
}
