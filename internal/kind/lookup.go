package kind

import (
	"context"
	"slices"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// Lookup returns copies of the objects that index files under key.
func (r Reader) Lookup(ctx context.Context, index *cache.Index, key any) ([]object.Object, error) {
	err := r.ready(ctx, "")
	if err == nil {
		err = r.needWhole(ctx, "", "it is looked up by an index")
	}
	if err == nil {
		err = r.settleDoubts(ctx, "")
	}
	if err != nil {
		return nil, err
	}
	entries, open := index.Lookup(key, r.interest(ctx, cache.Read))
	if !open {
		return nil, errReleased
	}
	if r.Live || r.Options.Mode == Uncached {
		entries, err = r.listLive(ctx, "", nil)
		entries = slices.DeleteFunc(entries, func(e *cache.Entry) bool { return !index.Files(r.cached(e), key) })
	}
	return r.hand(ctx, "by index", entries, err)
}
