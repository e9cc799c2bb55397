package source

import (
	"cmp"
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

// Base returns the cached version of target if a write can start from that, and
// otherwise nil. key is its resolved key.
func (s *Source) Base(ctx context.Context, key object.Key, target object.Object) *cache.Entry {
	if !s.Health.IsSynced() || s.Store.IsUnconfirmed(key) {
		return nil
	}
	if e := s.Peek(key); e.Is(target) && !e.OlderThan(target) && !s.Shards.mayLag(ctx, e) {
		return cmp.Or(s.Store.FullObject(e), e)
	}
	return nil
}

// ReadsReturn reports whether e has all that a read of its object returns.
func (s *Source) ReadsReturn(e *cache.Entry) bool { return !e.Partial || s.Options.Mode != OnDemand }

// SameButForStatus is [object.SameButForStatus] that also compares the labels which reads do not return.
func SameButForStatus(a, b *cache.Entry) bool {
	return a.Shard == b.Shard && object.SameButForStatus(a.Object, b.Object)
}

// Write is a request in flight. Its outcome reaches every cache of the kind, so
// that any later read sees it. One of Failed, Unseen, Stored, Mixed and Removed must end it.
type Write struct {
	source *Source
	key    object.Key
	base   *cache.Entry
	// stored is the JSON of the response, if a field selector needs it.
	stored []byte
	// sameType can store the response, and inFlight has a write for each of them.
	// otherType cannot, as with another API version or resource, and have to fetch the object.
	sameType, otherType []*Source
	inFlight            []*cache.Write
}

// BeginWrite announces a write of the pass in ctx, if any, to base, which is nil for a create.
func (s *Source) BeginWrite(ctx context.Context, key object.Key, base *cache.Entry) *Write {
	w := &Write{source: s, key: key, base: base, sameType: []*Source{s}}
	for _, other := range s.set.All() {
		switch {
		case other == s || other.GroupKind() != s.GroupKind():
		case other.Resource.Identity == s.Resource.Identity && other.Resource.GoType() == s.Resource.GoType() && other.Options.KeepManagedFields == s.Options.KeepManagedFields:
			w.sameType = append(w.sameType, other)
		default:
			w.otherType = append(w.otherType, other)
		}
	}
	for _, each := range w.sameType {
		w.inFlight = append(w.inFlight, each.Store.BeginWrite(key, pass.From(ctx).Interest(cache.Read).Subscriber))
	}
	return w
}

// Failed ends a write that returned err. If that leaves the outcome open, or shows
// that the cache lags, the next read asks the server.
func (w *Write) Failed(err error) {
	if api.MayBeStored(err) || apierrors.IsAlreadyExists(err) {
		w.markUnconfirmed(slices.Concat(w.otherType, w.sameType))
	}
	for _, write := range w.inFlight {
		write.Failed()
	}
}

// Unseen ends a write that succeeded and did not return the object. The next read asks the server.
func (w *Write) Unseen() {
	w.markUnconfirmed(w.sameType)
	for _, write := range w.inFlight {
		write.Failed()
	}
}

// Unstored takes over the object that a dry run has returned.
func (s *Source) Unstored(obj object.Object) *cache.Entry {
	obj, _ = api.SplitJSON(obj)
	return s.entries.wrap(obj)
}

// Response takes over the object that the server has returned, which may be nil.
func (w *Write) Response(obj object.Object) *cache.Entry {
	if w.markUnconfirmed(w.otherType); obj == nil {
		return nil
	}
	obj, w.stored = api.SplitJSON(obj)
	return w.source.entries.response(obj, w.stored)
}

// Stored ends a write whose result holds no change but its own.
func (w *Write) Stored(result *cache.Entry) {
	w.end(result, func(write *cache.Write, base, stored *cache.Entry) { write.Stored(base, stored) })
}

// Mixed ends a write whose result holds someone else's change too.
func (w *Write) Mixed(result *cache.Entry) {
	w.end(result, func(write *cache.Write, _, stored *cache.Entry) { write.StoredWithOthers(stored) })
}

// Removed ends a write after which the object is gone.
func (w *Write) Removed() {
	w.end(nil, func(write *cache.Write, base, _ *cache.Entry) { write.Removed(base) })
}

func (w *Write) end(result *cache.Entry, record func(write *cache.Write, base, stored *cache.Entry)) {
	for i, s := range w.sameType {
		full := w.asSeenBy(s, result, w.stored)
		if record(w.inFlight[i], w.asSeenBy(s, w.base, nil), s.toStore(full)); full != nil {
			s.mode.fetched(full)
		}
	}
}

// asSeenBy returns an entry, which may be nil, as the selectors and shards of s judge it.
func (w *Write) asSeenBy(s *Source, e *cache.Entry, stored []byte) *cache.Entry {
	if e == nil || s == w.source {
		return e
	}
	judged := *e
	s.entries.markCoverage(&judged, stored)
	return &judged
}

func (w *Write) markUnconfirmed(sources []*Source) {
	for _, s := range sources {
		if s.Store.MarkUnconfirmed(w.key); w.key.Name == "" { // Only a list can find a generated name.
			s.unselected.reset()
		}
	}
}
