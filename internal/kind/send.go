package kind

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

// defaultManager is the field manager of writes made outside a pass.
const defaultManager = "evenkeel"

// write is one request that changes an object.
type write struct {
	verb string
	key  object.Key
	// base is the version that the request changes, or nil if it creates.
	base *cache.Entry
	do   func(manager string) (object.Object, error)
	// removed reports whether the response, which may be nil, means that the object is gone.
	removed func(response *cache.Entry) bool
	// mixed, if set, reports whether the response also holds someone else's change.
	mixed func(response *cache.Entry) bool
}

// send is the one way out for writes. It refuses those that may not be sent,
// and makes the cache show the outcome before it returns.
func (k *Kind) send(ctx context.Context, w write) (*cache.Entry, error) {
	if err := k.set.MayWrite(ctx); err != nil {
		return nil, fmt.Errorf("will not %s %s: %w", w.verb, k.Resource.Describe(w.key), err)
	}
	if !api.Addressable(w.key) {
		return nil, fmt.Errorf("cannot %s %s %q in namespace %q: that is not a valid name", w.verb, k.Resource.GVK.Kind, w.key.Name, w.key.Namespace)
	}
	if k.imaginary {
		return nil, fmt.Errorf("cannot %s a Singleton: no server has it", w.verb)
	}
	p, manager := pass.From(ctx), defaultManager
	if p != nil {
		manager = writingManager(ctx, p)
	}
	siblings, strangers := k.otherCaches()
	inFlight := make([]*cache.Write, len(siblings))
	for i, sibling := range siblings {
		inFlight[i] = sibling.Store.BeginWrite(w.key, p.Interest(cache.Read).Subscriber)
	}
	obj, err := w.do(manager)
	step := pass.Step{Verb: w.verb, Kind: k.Resource.GVK.Kind, Name: object.Name(w.key), Write: true}
	if err != nil {
		if api.IsServerDown(err) || apierrors.IsAlreadyExists(err) {
			doubt(w.key, append(strangers, siblings...))
		}
		for _, write := range inFlight {
			write.Failed()
		}
		step.Note = "failed " + string(apierrors.ReasonForError(err))
		p.Trace(step)
		if errors.Is(err, api.ErrNotServed) {
			return nil, k.readFailed(ctx, err)
		}
		return nil, noteFailure(ctx, err)
	}
	doubt(w.key, strangers)
	var result *cache.Entry
	if obj != nil {
		if result = k.answered(obj); result.Unwatched() && w.verb == "apply" {
			k.unwatched(ctx) // No event would tell of drift.
		}
	}
	removed, mixed := w.removed != nil && w.removed(result), w.mixed != nil && w.mixed(result)
	for i, sibling := range siblings {
		if removed {
			inFlight[i].Removed(sibling.rescoped(k, w.base))
			continue
		}
		whole := sibling.rescoped(k, result)
		if mixed {
			inFlight[i].Mixed(sibling.cached(whole))
		} else {
			inFlight[i].Stored(sibling.rescoped(k, w.base), sibling.cached(whole))
		}
		sibling.keepWhole(whole)
	}
	p.Trace(step)
	p.Wrote(result)
	p.Saw(result)
	return result, nil
}

// otherCaches returns the caches of k's resource that can take its objects, k
// among them, and those that cannot, such as another version's.
func (k *Kind) otherCaches() (siblings, strangers []*Kind) {
	siblings = []*Kind{k}
	for _, other := range k.set.All() {
		switch {
		case other == k || other.Resource.GVK.GroupKind() != k.Resource.GVK.GroupKind():
		case other.Resource.GVK == k.Resource.GVK && other.GoType() == k.GoType() && other.Options.KeepManagedFields == k.Options.KeepManagedFields:
			siblings = append(siblings, other)
		default:
			strangers = append(strangers, other)
		}
	}
	return siblings, strangers
}

// rescoped returns an entry of a sibling, or nil, as k's selectors see it.
func (k *Kind) rescoped(sibling *Kind, e *cache.Entry) *cache.Entry {
	if e == nil || sibling == k {
		return e
	}
	rescoped := *e
	rescoped.OutOfScope, rescoped.OtherShard = !k.Selects(e.Object), k.foreign(k.share(), e)
	return &rescoped
}

// doubt makes the next read of key in each kind ask the server.
func doubt(key object.Key, kinds []*Kind) {
	for _, k := range kinds {
		k.Store.MarkUnconfirmed(key)
	}
}

func (k *Kind) info(ctx context.Context) (*api.Info, error) {
	info, err := k.Resource.Info(ctx)
	if errors.Is(err, api.ErrNotServed) {
		k.Store.AwaitReady(pass.From(ctx).Interest(cache.Managed))
		err = fmt.Errorf("kind %s %w: %w", k.Resource.GVK.Kind, ErrUnavailable, err)
	}
	return info, noteFailure(ctx, err)
}

// noteFailure lets the loop retry the pass as soon as an outage ends. A server
// that has just restarted also refuses rights and kinds that it is still loading.
func noteFailure(ctx context.Context, err error) error {
	if api.IsServerDown(err) || apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) || apierrors.IsNotFound(err) || errors.Is(err, api.ErrNotServed) {
		pass.From(ctx).Note(func(a *pass.Notes) { a.RequestFailed = true })
	}
	return err
}
