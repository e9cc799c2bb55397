package source

import (
	"fmt"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// converter turns the server's objects into cache entries.
type converter struct {
	source *Source
	// latest is the entry that the next one shares its equal parts with.
	latest atomic.Pointer[cache.Entry]
}

// wrap takes over an object from the server, and gives it the kind's Go type.
func (c *converter) wrap(obj object.Object) *cache.Entry {
	var err error
	partial := false
	switch given := obj.(type) {
	case *api.Undecodable:
		obj, err, partial = c.metadataOf(given), given.Err, true
	case *metav1.PartialObjectMetadata:
		obj, partial = c.metadataOf(given), true
	}
	e := cache.NewEntry(obj, c.source.Resource.GVK, c.source.Options.KeepManagedFields)
	e.Err, e.Partial = err, partial
	c.source.Shards.hideLabels(e)
	return e
}

func (c *converter) metadataOf(from metav1.Object) object.Object {
	obj := c.source.Resource.New()
	object.CopyMetadata(obj, from)
	return obj
}

// response is wrap for the response to a get or a write, which the cache may not cover.
// stored is its JSON, or nil.
func (c *converter) response(obj object.Object, stored []byte) *cache.Entry {
	e := c.wrap(obj)
	if c.markCoverage(e, stored); c.source.Options.partial() || c.source.Options.Mode == Uncached {
		return e
	}
	return c.compact(e)
}

func (c *converter) markCoverage(e *cache.Entry, stored []byte) {
	s := c.source
	e.OutOfScope = !s.Options.matchesLabels(e.Object.GetLabels()) || !s.selectsFields(e.Object, stored) && !c.cached(e)
	if e.OtherShard = s.Shards.excludes(s.Shards.wanted(), e); e.OutOfScope {
		s.unselected.note(e.Object)
	}
}

// cached reports whether the cache has this very version. Then the server has selected it, which
// counts for more than our judgement: an aggregated server can give a field any meaning.
func (c *converter) cached(e *cache.Entry) bool {
	known := c.source.Peek(e.Key())
	return known.Is(e.Object) && known.ResourceVersion() == e.ResourceVersion() && e.ResourceVersion() != ""
}

// compact saves memory in an entry that is about to be cached, and that no one else has yet.
func (c *converter) compact(e *cache.Entry) *cache.Entry {
	if c.source.Options.Transform == nil { // What a Transform leaves may point into the user's memory.
		e.ShareWith(c.latest.Load())
		c.latest.Store(e)
	}
	return e
}

// logged logs e if it cannot be read, since lists leave it out without an error.
func (c *converter) logged(e *cache.Entry) *cache.Entry {
	if e.Err != nil {
		c.source.log.Error(e.Err, "An object cannot be read, and is left out", "namespace", e.Object.GetNamespace(), "name", e.Object.GetName())
	}
	return e
}

// metadataOnly returns a copy of an entry without the object's contents.
func (c *converter) metadataOnly(full *cache.Entry) *cache.Entry {
	e, s := *full, c.source
	e.Object, e.Partial = c.metadataOf(full.Object), true
	e.Object.GetObjectKind().SetGroupVersionKind(s.Resource.GVK)
	// Metadata always decodes. But in mode OnDemand it comes out of the Transform, which may have failed.
	if s.Options.Mode != OnDemand || s.Options.Transform == nil {
		e.Err = nil
	}
	return &e
}

// transformed returns what the Transform, if there is one, makes of a copy of full, which may be nil.
func (c *converter) transformed(full *cache.Entry) *cache.Entry {
	if full == nil || c.source.Options.Transform == nil {
		return full
	}
	e := *full
	e.Object = e.Copy()
	return c.transform(&e)
}

// transform runs the user's Transform on an entry that no one else has yet. It
// puts back what the library depends on: identity, finalizers and owners.
func (c *converter) transform(e *cache.Entry) *cache.Entry {
	s := c.source
	if s.Options.Transform == nil || e.Err != nil {
		return e
	}
	var identity metav1.ObjectMeta
	object.CopyIdentity(&identity, e.Object)
	owner := e.Object.GetLabels()[object.OwnerLabel]
	if value := recovered(func() { s.Options.Transform(e.Object) }); value != nil {
		e.Err = fmt.Errorf("the Transform panicked on %s: %v", s.Resource.Describe(object.KeyOf(&identity)), value)
	}
	e.Partial = true
	object.CopyIdentity(e.Object, &identity)
	e.Object.GetObjectKind().SetGroupVersionKind(s.Resource.GVK)
	if owner != "" {
		e.Object.SetLabels(object.With(e.Object.GetLabels(), object.OwnerLabel, owner))
	}
	return e
}

// recovered calls f, and returns the value of its panic, or nil.
func recovered(f func()) (value any) {
	defer func() { value = recover() }()
	f()
	return nil
}

// callUser calls a user's function on an object. It logs a panic, and returns it as an error.
func (s *Source) callUser(what string, obj object.Object, f func()) (err error) {
	if value := recovered(f); value != nil {
		err = fmt.Errorf("panic on %s: %v", s.Resource.Describe(object.KeyOf(obj)), value)
		s.log.Error(err, what+" panicked", "namespace", obj.GetNamespace(), "name", obj.GetName())
	}
	return err
}
