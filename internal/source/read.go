package source

import (
	"context"
	"fmt"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

// Reader reads a Source in one of several ways. In a pass, each read subscribes the
// pass to its answer, or asks for a poll where no event would tell of a change.
type Reader struct {
	Source *Source
	// Live asks the server, and Untracked neither subscribes nor polls.
	Live, Untracked bool
	// Predicate, if set, says which edits wake a subscriber.
	Predicate *cache.Predicate
}

func (r Reader) interest(ctx context.Context, why cache.Mode) cache.Interest {
	if r.Untracked {
		return cache.Interest{}
	}
	in := pass.From(ctx).Interest(why)
	in.Predicate = r.Predicate
	return in
}

// Poll is [Source.Poll], unless r is untracked.
func (r Reader) Poll(ctx context.Context) {
	if !r.Untracked {
		r.Source.Poll(ctx)
	}
}

// bypassesCache reports whether every read of r goes to the server.
func (r Reader) bypassesCache() bool { return r.Live || r.Source.Options.Mode == Uncached }

// Get returns one object, or nil, and its resolved key.
func (r Reader) Get(ctx context.Context, key object.Key) (e *cache.Entry, _ object.Key, err error) {
	s, resolve := r.Source, r.Source.ResolveReady
	if r.Live {
		resolve = s.Resolve
	}
	if key, err = resolve(ctx, key); err == nil {
		e, err = r.get(ctx, query{key: key, in: r.interest(ctx, cache.Read)})
	}
	switch {
	case err != nil || r.Live:
	case e == nil && s.Options.NamespaceLabels != nil:
		err = s.Ready(ctx, key.Namespace) // The namespace may have just left the scope.
	case e != nil && e.OutOfScope:
		err = fmt.Errorf("%s %w (%s); make it match, or read it with Live", s.Resource.Describe(key), ErrOutOfScope, and(text(s.Options.Labels), text(s.Options.Fields)))
	}
	return e, key, err
}

// Target returns the object that an apply to a resolved key would change, or nil,
// even if the cache does not cover it. It does not look for a child in other shards,
// since the apply that follows can only create.
func (r Reader) Target(ctx context.Context, key object.Key, child bool) (*cache.Entry, error) {
	return r.get(ctx, query{key, child, r.interest(ctx, cache.Managed)})
}

// query asks for one object.
type query struct {
	key   object.Key
	child bool
	in    cache.Interest
}

// origin is where the answer to a query comes from.
type origin uint8

const (
	fromCache origin = iota
	// fromServer: the cache cannot tell, but its watch will report changes.
	fromServer
	// fromServerAndPoll: no watch covers the key.
	fromServerAndPoll
)

// plan decides where to get an object. With fromCache it has subscribed, and returns the
// entry, or nil, since the cache may have changed by the time that the caller looks.
func (r Reader) plan(ctx context.Context, q query) (origin, *cache.Entry) {
	s := r.Source
	switch {
	case s.Options.Mode == Uncached, r.Live && !s.Watches(q.key.Namespace):
		return fromServerAndPoll, nil
	case r.Live:
		return fromServer, nil
	}
	// The shards can change at any moment, so an absence needs a check before and after.
	sureOfAbsence := !s.Options.Selective() && !r.mayBeElsewhere(q)
	switch e := s.Peek(q.key); {
	case e != nil && s.mode.suffices(e) && !s.Shards.mayLag(ctx, e) && s.Store.Get(q.key, q.in) == e:
		return fromCache, e
	case e == nil && sureOfAbsence && s.Store.Get(q.key, q.in) == nil && !r.mayBeElsewhere(q):
		return fromCache, nil
	}
	return fromServer, nil
}

func (r Reader) mayBeElsewhere(q query) bool {
	return !q.child && r.Source.Shards.lacksSome(q.key.Namespace)
}

func (r Reader) get(ctx context.Context, q query) (*cache.Entry, error) {
	s := r.Source
	if !r.bypassesCache() {
		if err := s.confirm(ctx, q.key); err != nil {
			return nil, err
		}
	}
	from, e := r.plan(ctx, q)
	if from == fromCache {
		return s.Load(ctx, e)
	}
	e, err := s.Fetch(ctx, q.key)
	if err != nil {
		s.Store.Get(q.key, q.in) // A change may mend it.
		return nil, err
	}
	// Subscribing after the fetch keeps the pass from being woken by what it has just seen.
	s.Store.Subscribe(q.key, e, q.in)
	if from == fromServerAndPoll || e != nil && e.Unwatched() || e == nil && r.mayBeElsewhere(q) && !s.Shards.inOwn(ctx, q.key) {
		r.Poll(ctx)
	}
	if r.keepForPredicate(e); e == nil || r.bypassesCache() {
		return e, nil
	}
	return s.mode.toRead(e), nil
}
