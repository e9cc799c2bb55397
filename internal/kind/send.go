package kind

import (
	"context"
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
}

// send is the one way out for writes. It refuses those that may not be sent,
// and makes the cache show the outcome before it returns.
func (k *Kind) send(ctx context.Context, w write) (*cache.Entry, error) {
	if err := k.set.MayWrite(ctx); err != nil {
		return nil, fmt.Errorf("will not %s %s: %w", w.verb, k.Resource.Describe(w.key), err)
	}
	if !addressable(w.key) {
		return nil, fmt.Errorf("cannot %s %s %q in namespace %q: that is not a valid name", w.verb, k.Resource.GVK.Kind, w.key.Name, w.key.Namespace)
	}
	p, manager := pass.From(ctx), defaultManager
	if p != nil {
		manager = p.Controller
	}
	inFlight := k.Store.Begin(w.key, p.Interest(cache.Read).Subscriber)
	obj, err := w.do(manager)
	step := pass.Step{Verb: w.verb, Kind: k.Resource.GVK.Kind, Name: object.Name(w.key), Write: true}
	if err != nil {
		if api.Unavailable(err) || apierrors.IsAlreadyExists(err) {
			k.Store.Doubt(w.key)
			k.set.doubtElsewhere(k, w.key)
		}
		inFlight.Failed()
		step.Note = "failed " + string(apierrors.ReasonForError(err))
		p.Trace(step)
		return nil, noteFailure(ctx, err)
	}
	var result *cache.Entry
	if obj != nil {
		result = cache.NewEntry(obj, k.Resource.GVK)
	}
	k.set.doubtElsewhere(k, w.key)
	if w.removed != nil && w.removed(result) {
		inFlight.Removed(w.base)
	} else {
		inFlight.Stored(w.base, result)
	}
	p.Trace(step)
	return result, nil
}

func (k *Kind) info(ctx context.Context) (*api.Info, error) {
	info, err := k.Resource.Info(ctx)
	return info, noteFailure(ctx, err)
}

// noteFailure lets the loop retry the pass as soon as an outage ends. A server
// that has just restarted also refuses rights and kinds that it is still loading.
func noteFailure(ctx context.Context, err error) error {
	if api.Unavailable(err) || apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) || apierrors.IsNotFound(err) {
		pass.From(ctx).Note(func(a *pass.Asked) { a.RequestFailed = true })
	}
	return err
}
