package kind

import (
	"context"
	"fmt"
	"slices"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

// AddIndex adds an index with the user's function.
func (k *Kind) AddIndex(keysOf func(object.Object) []any) *cache.Index {
	index := k.Store.AddIndex(func(obj object.Object) (keys []any, err error) {
		if err := k.protected("An index function", obj, func() { keys = keysOf(obj) }); err != nil {
			return nil, fmt.Errorf("the index function: %w", err)
		}
		return keys, nil
	})
	if k.Options.Mode == OnDemand {
		for _, f := range k.feedsFor("") {
			f.relist() // For the contents, which the cache has not kept.
		}
		return index
	}
	for _, e := range index.Pending() {
		index.Add(e, e)
	}
	return index
}

// Lookup returns copies of the objects that index files under key.
func (r Reader) Lookup(ctx context.Context, index *cache.Index, key any) (_ []object.Object, err error) {
	defer r.noteIncomplete(ctx, &err)
	err = r.ready(ctx, "")
	if err == nil {
		err = r.needWhole(ctx, "", "it is looked up by an index")
	}
	if err == nil {
		err = r.settleDoubts(ctx, "")
	}
	if err != nil {
		return nil, err
	}
	in := r.interest(ctx, cache.Read)
	answer := index.Lookup(key, in)
	for ; answer.Pending; answer = index.Lookup(key, in) {
		if err := r.fileRest(ctx, index); err != nil {
			return nil, err
		}
	}
	if answer.Removed {
		return nil, errReleased
	}
	if r.Live || r.Options.Mode == Uncached {
		answer, err = r.lookupLive(ctx, index, key)
	}
	if answer.Missed != nil {
		pass.From(ctx).Missed(answer.Missed)
	}
	return r.hand(ctx, "by index", answer.Entries, err)
}

func (r Reader) lookupLive(ctx context.Context, index *cache.Index, key any) (answer cache.LookupResult, err error) {
	entries, err := r.listLive(ctx, "", nil)
	answer.Entries = slices.DeleteFunc(entries, func(e *cache.Entry) bool {
		filed, unknown := index.Has(r.cached(e), key)
		if answer.Missed == nil {
			answer.Missed = unknown
		}
		return !filed
	})
	return answer, err
}

// fileRest files the entries that were made before the index was added.
func (k *Kind) fileRest(ctx context.Context, index *cache.Index) error {
	for _, f := range k.feedsFor("") {
		if err := f.await(ctx, func() bool { return !f.relisting() }); err != nil {
			k.Store.AwaitReady(pass.From(ctx).Interest(cache.Managed))
			return k.unavailable(fmt.Errorf("listing it for a new index: %w", err))
		}
	}
	for _, e := range index.Pending() {
		source, err := k.filled(ctx, e)
		if err != nil {
			return err
		}
		index.Add(e, source)
	}
	return nil
}
