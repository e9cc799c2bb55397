package source

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// Fetch gets the full object from the server, or nil, and updates the cache.
func (s *Source) Fetch(ctx context.Context, key object.Key) (*cache.Entry, error) {
	e, _, err := s.FetchJSON(ctx, key)
	return e, err
}

// FetchJSON is Fetch that also returns the JSON, with the fields that the Go type lacks.
func (s *Source) FetchJSON(ctx context.Context, key object.Key) (e *cache.Entry, stored []byte, err error) {
	if s.singleton {
		return s.Peek(key), nil, nil
	}
	if !api.Addressable(key) {
		return nil, nil, nil
	}
	record := s.Store.BeginGet(key)
	obj, stored, err := s.Resource.Get(ctx, key)
	switch {
	case apierrors.IsNotFound(err):
		record(nil)
		return nil, stored, nil
	case err != nil:
		return nil, nil, s.ReadFailed(ctx, err)
	}
	e = s.entries.response(api.SplitJSON(obj))
	record(s.mode.toStore(e))
	s.mode.fetched(e)
	return e, stored, nil
}

// Peek returns what the Store has, or nil, with no check and no subscription.
func (s *Source) Peek(key object.Key) *cache.Entry { return s.Store.Get(key, cache.Interest{}) }

// confirm fetches the objects to which a write may have happened without our knowing.
// Workers that need the same one share a request.
func (s *Source) confirm(ctx context.Context, keys ...object.Key) error {
	for _, key := range keys {
		fetch := func() error {
			_, err := s.Fetch(ctx, key)
			return err
		}
		if err := s.Store.Confirm(ctx, key, fetch, failsForAll); err != nil {
			if failsForAll(err) {
				NoteFailure(ctx, err)
			}
			return err
		}
	}
	return nil
}

// failsForAll reports whether one pass's failed read is the answer for the others too. A pass that
// finds an optional kind unavailable has to ask for its own poll.
func failsForAll(err error) bool { return api.IsServerDown(err) && !errors.Is(err, ErrUnavailable) }

// Current returns the object for a pass over key, or nil if there is none in scope.
func (s *Source) Current(ctx context.Context, key object.Key, in cache.Interest) (*cache.Entry, error) {
	if s.watches.behind(key.Namespace) != nil {
		s.Store.MarkUnconfirmed(key)
	}
	err := s.confirm(ctx, key)
	e := s.Store.Get(key, in)
	if err != nil {
		return e, err
	}
	loaded, err := s.Load(ctx, e)
	if err != nil {
		return e, err
	} else if loaded != nil && loaded.OutOfScope {
		return nil, nil
	}
	return loaded, nil
}

// Cached is Current where that needs no request. It returns nil otherwise.
func (s *Source) Cached(key object.Key, in cache.Interest) *cache.Entry {
	if s.Options.Mode == OnDemand || s.watches.behind(key.Namespace) != nil || s.Store.IsUnconfirmed(key) {
		return nil
	}
	return s.Store.Get(key, in)
}

// WithManagers fetches an entry whose managedFields a borrowed informer may have
// dropped. It returns e if there is no need, or if the object has gone.
func (s *Source) WithManagers(ctx context.Context, e *cache.Entry) (*cache.Entry, error) {
	if s.Options.Informer == nil || len(e.Managers()) > 0 {
		return e, nil
	}
	stored, err := s.Fetch(ctx, e.Key())
	if !stored.Is(e.Object) {
		return e, err
	}
	return stored, nil
}

// EachMetadata lists the metadata of the objects with the given labels on the server,
// whether or not the selectors of s match them.
func (s *Source) EachMetadata(ctx context.Context, selector string, visit func(*cache.Entry)) error {
	list := func(namespaces ...string) error {
		var errs []error
		for _, namespace := range namespaces {
			_, err := s.Resource.List(ctx, api.Collection{Namespace: namespace, Labels: selector, Metadata: true}, func(obj object.Object) { visit(s.entries.wrap(obj)) })
			errs = append(errs, err)
		}
		return errors.Join(errs...)
	}
	if s.Options.NamespaceLabels != nil {
		// A namespace can leave the scope too, but following it takes a ClusterRole.
		if err := list(""); !apierrors.IsForbidden(err) {
			return err
		}
		if err := s.Health.Wait(ctx); err != nil { // Until then, the namespaces are not known.
			return err
		}
	}
	return list(s.namespaces()...)
}

// refetchFull follows a relist. A list of metadata cannot show that an object's
// contents have changed under the same resourceVersion, as after a CRD gained a default.
func (s *Source) refetchFull(ctx context.Context, keys []object.Key) {
	for _, key := range keys {
		switch full, err := s.Fetch(ctx, key); {
		case ctx.Err() != nil:
			return
		case err != nil:
			s.Store.DropFullObject(key) // Its readers try for themselves.
		case full != nil:
			s.Store.KeepFullObject(full)
		}
	}
}
