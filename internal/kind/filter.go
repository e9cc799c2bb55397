package kind

import (
	"context"
	"fmt"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// When returns r with one more predicate that an edit must satisfy.
func (r Reader) When(predicate func(before, after object.Object) bool) (Reader, error) {
	switch {
	case r.Options.Mode == Uncached:
		return r, fmt.Errorf("%s is uncached, so When has no edits to filter; drop it, or use mode OnDemand", r.Resource.GVK.Kind)
	case r.Untracked:
		return r, fmt.Errorf("an Untracked handle of %s does not subscribe, so When has no edits to filter; drop one of the two", r.Resource.GVK.Kind)
	}
	earlier := r.Filter
	return r.filtered(func(before, after object.Object) (matters bool) {
		if earlier != nil && !earlier.Matters(before, after) {
			return false
		}
		panicked := r.protected("The function given to When", after, func() { matters = predicate(before, after) })
		return matters || panicked != nil
	}), nil
}

// AsLive returns r with reads that ask the server.
func (r Reader) AsLive() Reader {
	if r.Live = true; r.Filter == nil {
		return r
	}
	return r.filtered(r.Filter.Matters)
}

func (r Reader) filtered(matters func(before, after object.Object) bool) Reader {
	filter := &cache.Predicate{Matters: matters}
	if r.Options.Mode == OnDemand || r.Live && r.Options.reduces() {
		filter.Contents = r.contents
	}
	r.Filter = filter
	return r
}

// contents returns the two sides of an edit as r's reads show them, or nil.
func (r Reader) contents(ctx context.Context, c cache.Change) (before, after *cache.Entry) {
	if c.OldFull == nil {
		return nil, nil
	}
	after = r.Store.FullObject(c.New)
	// The server has only the newest version. If the view has moved on, that is another.
	if after == nil && r.Store.Get(c.Key, cache.Interest{}).ResourceVersion() == c.New.ResourceVersion() {
		after, _ = r.Fetch(ctx, c.Key) // After a failure the edit counts, and the pass reports the error.
	}
	if !after.Is(c.New.Object) {
		return nil, nil
	}
	if r.keepForFilter(after); r.Live {
		return c.OldFull, after
	}
	return r.transformed(c.OldFull), r.transformed(after)
}

// keepForFilter keeps a whole entry, which may be nil, that a live read has
// returned, so that the predicate can compare it with the next version.
func (r Reader) keepForFilter(whole *cache.Entry) {
	if whole != nil && !whole.Partial && r.Live && r.Filter != nil && r.Filter.Contents != nil {
		r.Store.KeepFullObject(whole)
	}
}
