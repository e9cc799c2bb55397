package source

import (
	"cmp"
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/idle"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

var (
	// ErrOutOfScope matches the error of a read that the kind's scope cannot answer.
	ErrOutOfScope = errors.New("is outside the scope of the cache")
	// ErrUnavailable matches the error of a read of a kind that cannot be listed.
	ErrUnavailable = errors.New("is not available")
)

// Ready returns nil if the cache can answer for a namespace or, if that is empty,
// for its whole scope. If it cannot, the pass is woken when that changes.
func (s *Source) Ready(ctx context.Context, namespace string) error {
	if err := s.checkReady(ctx, namespace); err == nil || ctx.Err() != nil {
		return err
	}
	s.wakeWhenReady(ctx)
	return s.checkReady(ctx, namespace) // It may have changed before the subscription.
}

// AwaitServed follows the creation of an optional kind's CRD. For ten seconds at most, it waits
// until the cache works, which would otherwise take until the watches' next retry.
func (s *Source) AwaitServed(ctx context.Context) {
	const tries, pause = 50, 200 * time.Millisecond
	for i := 0; i < tries && ctx.Err() == nil; i++ {
		switch e, _ := errors.AsType[unavailableError](s.checkReady(ctx, "")); {
		case e.notServed:
			s.watches.retryNow()
		case !e.hasObjects: // That is set for the 429 of a server that is still filling its watch cache.
			return
		}
		idle.Sleep(ctx, pause)
	}
}

func (s *Source) wakeWhenReady(ctx context.Context) {
	s.Store.AwaitReady(pass.From(ctx).Interest(cache.Managed))
}

func (s *Source) checkReady(ctx context.Context, namespace string) error {
	if err := s.notRunning(); err != nil {
		return fmt.Errorf("the %s cache is not ready: %w", s.Resource.GVK.Kind, err)
	}
	health, id := s.UpToDate(), s.Shards.ofPass(ctx)
	if id != nil { // Its shard has caught up, and need not wait for a new leader to.
		health = s.Health
	}
	err := cmp.Or(health.Wait(ctx), s.watches.behind(namespace))
	if err == nil && namespace != "" && !s.Watches(namespace) {
		return fmt.Errorf("namespace %s %w (%s in %s); widen WatchOptions.Namespaces or, if that is not set, --namespace",
			namespace, ErrOutOfScope, s.Resource.GVK.Kind, s.Options.describeNamespaces())
	}
	if err == nil {
		err = s.watches.awaitReady(ctx, namespace)
	}
	if err == nil && id != nil {
		err = s.Shards.await(ctx, namespace, id)
	}
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil && !health.IsSynced() && s.Health.IsSynced():
		return fmt.Errorf("the %s cache has not caught up with the server since the election: %w", s.Resource.GVK.Kind, context.Cause(ctx))
	case ctx.Err() != nil:
		return fmt.Errorf("the %s cache is not ready: %w", s.Resource.GVK.Kind, err)
	}
	return s.unavailable(err)
}

// awaitReady waits for the first list of a namespace or, if that is empty, of each.
func (ws *watchSet) awaitReady(ctx context.Context, namespace string) error {
	for w := ws.firstOf(&ws.troubles.unready, namespace); w != nil; w = ws.firstOf(&ws.troubles.unready, namespace) {
		if err := w.awaitReady(ctx); err != nil {
			return err
		}
		ws.refile(w) // Its Health releases readers before it reports the change.
	}
	return nil
}

func (w *watch) awaitReady(ctx context.Context) error {
	err := w.health.Wait(ctx)
	if err == nil && w.source.Options.Optional {
		// A CRD or a permission can be taken away again. An outage is no reason to stop reading.
		if _, problem := w.health.Problem(); !api.IsServerDown(problem) {
			return problem
		}
	}
	return err
}

// unavailableError matches ErrUnavailable. It does not wrap its cause, or a list's
// Forbidden or NotFound would pass for that of the object.
type unavailableError struct {
	error
	// notServed is set if the server has no such kind. hasObjects is set if the server
	// is down, or has withdrawn a permission while there were objects.
	notServed, hasObjects bool
}

func (e unavailableError) Unwrap() error { return e.error }

func (s *Source) unavailable(cause error) error {
	notServed := errors.Is(cause, api.ErrNotServed)
	return unavailableError{
		fmt.Errorf("kind %s %w: %s", s.Resource.GVK.Kind, ErrUnavailable, cause.Error()),
		notServed, !notServed && (api.IsServerDown(cause) || s.Store.Len() > 0),
	}
}

// Absent reports whether err says only that an optional kind lacks its CRD or a
// permission, and no object of it is known.
func (s *Source) Absent(err error) bool {
	e, _ := errors.AsType[unavailableError](err)
	return s.Options.Optional && errors.Is(err, ErrUnavailable) && !e.hasObjects
}

// IsAnswer reports whether the error of a read says what exists, as "not found" does.
// A missing permission does not.
func (s *Source) IsAnswer(err error) bool {
	e, _ := errors.AsType[unavailableError](err)
	return apierrors.IsNotFound(err) || errors.Is(err, ErrOutOfScope) || s.Options.Optional && (e.notServed || errors.Is(err, api.ErrNotServed))
}

// ReadFailed returns the error for a failed request. No watch may be there to tell
// when an optional kind becomes available, so the pass then polls.
func (s *Source) ReadFailed(ctx context.Context, err error) error {
	if NoteFailure(ctx, err); s.Options.Optional && (apierrors.IsForbidden(err) || errors.Is(err, api.ErrNotServed)) {
		s.Poll(ctx)
		return s.unavailable(err)
	}
	return err
}

// NoteFailure lets the loop retry the pass as soon as an outage ends. A server that
// has just restarted also refuses the permissions and kinds that it is still loading.
func NoteFailure(ctx context.Context, err error) {
	if api.IsServerDown(err) || apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) || apierrors.IsNotFound(err) || errors.Is(err, api.ErrNotServed) {
		pass.From(ctx).Note(func(n *pass.Notes) {
			n.RequestFailed, n.ServerTrouble = true, n.ServerTrouble || api.IsServerTrouble(err)
		})
	}
}

// Poll asks for another pass after Options.Poll, since no event would tell of a
// change to what this one depends on.
func (s *Source) Poll(ctx context.Context) {
	pass.From(ctx).Note(func(n *pass.Notes) {
		if n.Poll == 0 || s.Options.Poll < n.Poll {
			n.Poll = s.Options.Poll
		}
	})
}

// discover returns what the server says of the resource, which it asks the first time.
func (s *Source) discover(ctx context.Context) (*api.Info, error) {
	info, err := s.Resource.Info(ctx)
	if errors.Is(err, api.ErrNotServed) {
		s.wakeWhenReady(ctx)
		err = fmt.Errorf("kind %s %w: %w", s.Resource.GVK.Kind, ErrUnavailable, err)
	}
	NoteFailure(ctx, err)
	return info, err
}

// Resolve drops the namespace of a cluster-scoped kind's key, and demands one of any other.
func (s *Source) Resolve(ctx context.Context, key object.Key) (object.Key, error) {
	info, err := s.discover(ctx)
	switch {
	case err != nil:
		return key, err
	case !info.Namespaced:
		key.Namespace = ""
	case key.Namespace == "":
		return key, fmt.Errorf("%s has no namespace, but the kind is namespaced", s.Resource.Describe(key))
	}
	return key, nil
}

// ResolveReady is Resolve and then Ready, without waiting for discovery.
func (s *Source) ResolveReady(ctx context.Context, key object.Key) (object.Key, error) {
	if s.Resource.Known() == nil || s.notRunning() != nil {
		if err := s.Ready(ctx, key.Namespace); err != nil && !errors.Is(err, ErrOutOfScope) {
			return key, err
		}
	}
	key, err := s.Resolve(ctx, key)
	if err != nil {
		return key, err
	}
	return key, s.Ready(ctx, key.Namespace)
}
