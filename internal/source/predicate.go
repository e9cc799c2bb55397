package source

import (
	"context"
	"fmt"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// When returns r with one more predicate that an edit must satisfy.
func (r Reader) When(predicate func(before, after object.Object) bool) (Reader, error) {
	s, earlier := r.Source, r.Predicate
	switch {
	case s.Options.Mode == Uncached:
		return r, fmt.Errorf("%s is uncached, so When has no edits to filter; drop it, or use mode OnDemand", s.Resource.GVK.Kind)
	case r.Untracked:
		return r, fmt.Errorf("an Untracked handle of %s does not subscribe, so When has no edits to filter; drop one of the two", s.Resource.GVK.Kind)
	}
	return r.withPredicate(func(before, after object.Object) (matters bool) {
		if earlier != nil && !earlier.Matters(before, after) {
			return false
		}
		panicked := s.callUser("The function given to When", after, func() { matters = predicate(before, after) })
		return matters || panicked != nil
	}), nil
}

// AsLive returns r with reads that ask the server.
func (r Reader) AsLive() Reader {
	if r.Live = true; r.Predicate == nil {
		return r
	}
	return r.withPredicate(r.Predicate.Matters)
}

func (r Reader) withPredicate(matters func(before, after object.Object) bool) Reader {
	r.Predicate = &cache.Predicate{Matters: matters}
	if o := r.Source.Options; o.Mode == OnDemand || r.Live && o.partial() {
		r.Predicate.Contents = r.contents
	}
	return r
}

// contents returns the object before and after an edit as r's reads return it, for
// a predicate that has to see more than the Store keeps. It returns nil if it cannot.
func (r Reader) contents(ctx context.Context, c cache.Change) (before, after *cache.Entry) {
	s := r.Source
	if c.OldFull == nil {
		return nil, nil
	}
	after = s.Store.FullObject(c.New)
	// The server has only the newest version, so a fetch is useless once the cache has moved on.
	if after == nil && s.Peek(c.Key).ResourceVersion() == c.New.ResourceVersion() {
		after, _ = s.Fetch(ctx, c.Key) // After a failure the edit counts, and the pass reports the error.
	}
	if !after.Is(c.New.Object) {
		return nil, nil
	}
	if r.keepForPredicate(after); r.Live {
		return c.OldFull, after
	}
	return s.entries.transformed(c.OldFull), s.entries.transformed(after)
}

// keepForPredicate keeps a full entry, which may be nil, that a live read has
// returned, so that the predicate can compare it with the next version.
func (r Reader) keepForPredicate(full *cache.Entry) {
	if full != nil && !full.Partial && r.Live && r.Predicate != nil && r.Predicate.Contents != nil {
		r.Source.Store.KeepFullObject(full)
	}
}
