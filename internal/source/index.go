package source

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// AddIndex adds an index with the user's function.
func (s *Source) AddIndex(keysOf func(object.Object) []any) *cache.Index {
	index := s.Store.AddIndex(func(obj object.Object) (keys []any, err error) {
		if err := s.callUser("An index function", obj, func() { keys = keysOf(obj) }); err != nil {
			return nil, fmt.Errorf("the index function: %w", err)
		}
		return keys, nil
	})
	if s.Options.Mode == OnDemand {
		for _, w := range s.watches.covering("") {
			w.informers.relist() // For the contents, which the cache has not kept.
		}
		return index
	}
	for _, e := range index.Pending() {
		index.Add(e, e)
	}
	return index
}

// Lookup returns the objects that index has under key. Pass the entries through Loaded.
func (r Reader) Lookup(ctx context.Context, index *cache.Index, key any) (result cache.LookupResult, err error) {
	s := r.Source
	if err = s.Ready(ctx, ""); err == nil {
		err = s.Shards.awaitAll(ctx, "", "it is looked up by an index")
	}
	if err == nil {
		err = s.confirm(ctx, s.Store.Unconfirmed("")...)
	}
	for err == nil {
		if result = index.Lookup(key, r.interest(ctx, cache.Read)); !result.Pending {
			break
		}
		err = s.completeIndex(ctx, index)
	}
	switch {
	case err != nil:
		return cache.LookupResult{}, err
	case result.Removed:
		return result, errReleased
	case !r.bypassesCache():
		return result, nil
	}
	entries, err := r.listOnServer(ctx, "", nil, text(s.Options.Fields))
	result = cache.LookupResult{}
	result.Entries = slices.DeleteFunc(entries, func(e *cache.Entry) bool {
		has, unknown := index.Has(s.mode.toStore(e), key)
		result.Err = cmp.Or(result.Err, unknown)
		return !has
	})
	return result, err
}

// completeIndex adds the entries that were cached before the index existed.
func (s *Source) completeIndex(ctx context.Context, index *cache.Index) error {
	for _, w := range s.watches.covering("") {
		if err := w.awaitList(ctx, func() bool { return !w.informers.relisting() }); err != nil {
			s.wakeWhenReady(ctx)
			return s.unavailable(fmt.Errorf("listing it for a new index: %w", err))
		}
	}
	for _, e := range index.Pending() {
		loaded, err := s.Load(ctx, e)
		if err != nil {
			return err
		}
		index.Add(e, loaded)
	}
	return nil
}
