package manager

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/loop"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
	"github.com/evenkeel-dev/evenkeel/internal/source"
)

// Cache reads what a [Snapshot] leaves out, since it needs the store's lock. It
// subscribes no pass. The objects are shared, and must not be modified.
type Cache struct{ source *source.Source }

// Stats returns the number of objects, and when the quietest watch last delivered
// anything, a bookmark included. That is zero if there is no watch.
func (c Cache) Stats() (objects int, heardAt time.Time) {
	return c.source.Store.Len(), c.source.Store.LastEventAt()
}

// Get returns an object, or nil.
func (c Cache) Get(key object.Key) object.Object {
	return objectOf(c.source.Peek(key))
}

// List returns the objects of a namespace, or of all if that is empty, sorted by key.
func (c Cache) List(namespace string) []object.Object {
	entries := c.source.Store.List(namespace, nil, cache.Interest{})
	objects := make([]object.Object, len(entries))
	for i, e := range entries {
		objects[i] = e.Object
	}
	return objects
}

// Covers reports whether an object from the server belongs in the cache.
func (c Cache) Covers(obj object.Object) bool { return c.source.Covers(obj) }

// Listen has changed called, with the store locked, for each change after the
// first list. before is nil for an object that appeared, and after for one that went.
func (c Cache) Listen(changed func(key object.Key, before, after object.Object)) {
	c.source.Store.Listen(nil, func(change cache.Change) {
		if c.source.Health.IsSynced() {
			changed(change.Key, objectOf(change.Old), objectOf(change.New))
		}
	})
}

func objectOf(e *cache.Entry) object.Object {
	if e == nil {
		return nil
	}
	return e.Object
}

// KindOf names the kind that a controller reconciles. A singleton is not stored on the server.
func KindOf(c *loop.Config) (name string, singleton bool) {
	return c.For.Resource.GVK.Kind, c.For.Source.IsSingleton()
}

// Cache returns the cache of the kind that c reconciles.
func (c *Controller) Cache() Cache { return Cache{c.Config.For.Source} }

func (c *Controller) cachesOnlyMetadata() bool {
	return c.Config.For.Source.Options.Mode == source.OnDemand
}

// NextPass returns when an object's timer fires, or zero if it has none. here is
// false if no loop on this replica is reconciling it.
func (c *Controller) NextPass(key object.Key) (due time.Time, here bool) {
	for _, l := range c.Loops() {
		if l.Started() && l.Has(key) {
			due, _ = l.Due(key)
			return due, true
		}
	}
	return due, false
}

// Disclaims reports whether Config.Claims is known to refuse a cached object.
func (c *Controller) Disclaims(obj object.Object) (refused bool) {
	if c.Config.Claims != nil && !c.cachesOnlyMetadata() {
		// The object's pass reports a panic in the user's function.
		_ = pass.Protect(func() error { refused = !c.Config.Claims(object.Copy(obj)); return nil })
	}
	return refused
}

// Conditions returns those of a cached object, if c claims it. It needs
// [ControllerState.HasConditions].
func (c *Controller) Conditions(obj object.Object) (list []metav1.Condition, claimed bool) {
	_ = pass.Protect(func() error { // The object's pass reports a panic in the user's functions.
		if obj := object.Copy(obj); c.Config.Claims == nil || c.Config.Claims(obj) {
			list, claimed = *c.Config.Conditions(obj), true
		}
		return nil
	})
	return list, claimed
}
