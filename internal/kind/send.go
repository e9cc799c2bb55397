package kind

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/idle"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
	"github.com/evenkeel-dev/evenkeel/internal/source"
)

// MaxAttempts bounds the tries of one write against an object that keeps
// changing. After that the conflict goes to the caller.
const MaxAttempts = 12

// Pause comes before another attempt. It breaks the lockstep of writers that keep beating each other.
func Pause(ctx context.Context, attempt int) {
	if attempt >= 3 {
		idle.Sleep(ctx, rand.N(time.Duration(attempt)*5*time.Millisecond))
	}
}

// write is one request that changes an object.
type write struct {
	verb string
	key  object.Key
	// base is the version that the request changes, or nil if it creates.
	base *cache.Entry
	do   func(manager string) (object.Object, error)
	// removed, if set, reports whether the response, which may be nil, means that the object is gone.
	removed func(response *cache.Entry) bool
	// mixed, if set, reports whether the response also holds someone else's change.
	mixed func(response *cache.Entry) bool
	// indirect is set for a subresource whose response is not the object.
	indirect bool
}

// send is the one way out for writes. It refuses those that may not be sent,
// and makes the caches show the outcome before it returns.
func (k Kind) send(ctx context.Context, w write) (*cache.Entry, error) {
	if err := k.Cluster.Fence.MayWrite(ctx); err != nil {
		return nil, fmt.Errorf("will not %s %s: %w", w.verb, k.Resource.Describe(w.key), err)
	}
	if !api.Addressable(w.key) {
		return nil, fmt.Errorf("cannot %s %s %q in namespace %q: that is not a valid name", w.verb, k.Resource.GVK.Kind, w.key.Name, w.key.Namespace)
	}
	if k.Source.IsSingleton() {
		return nil, fmt.Errorf("cannot %s a Singleton: no server has it", w.verb)
	}
	if api.IsDryRun(ctx) {
		return k.rehearse(ctx, w)
	}
	p, step := pass.From(ctx), pass.Step{Verb: w.verb, Kind: k.Resource.GVK.Kind, Name: object.Name(w.key), Write: true}
	inFlight := k.Source.BeginWrite(ctx, w.key, w.base)
	obj, err := w.do(pass.UpdateManager(ctx))
	if err != nil {
		inFlight.Failed(err)
		step.Note = "failed " + string(apierrors.ReasonForError(err))
		if p.Trace(step); errors.Is(err, api.ErrNotServed) {
			return nil, k.Source.ReadFailed(ctx, err)
		}
		source.NoteFailure(ctx, err)
		return nil, err
	}
	result := inFlight.Response(obj)
	switch {
	case w.indirect:
		inFlight.Unseen()
	case w.removed != nil && w.removed(result):
		inFlight.Removed()
	case w.mixed != nil && w.mixed(result):
		inFlight.Mixed(result)
	default:
		inFlight.Stored(result)
	}
	p.Trace(step)
	p.Wrote(result)
	p.Saw(result)
	return result, nil
}

// rehearse sends a dry run, of which no cache may learn.
func (k Kind) rehearse(ctx context.Context, w write) (*cache.Entry, error) {
	obj, err := w.do(pass.UpdateManager(ctx))
	k.Trace(ctx, w.verb, object.Name(w.key), "dry run")
	if source.NoteFailure(ctx, err); err != nil || obj == nil {
		return nil, err
	}
	result := k.Source.Unstored(obj)
	pass.From(ctx).Saw(result)
	return result, nil
}

// SendApply sends a server-side apply that changes live or, if that is nil, creates the object.
func (k Kind) SendApply(ctx context.Context, key object.Key, live *cache.Entry, manager string, body []byte) (*cache.Entry, error) {
	return k.send(ctx, write{verb: "apply", key: key, base: live, do: func(string) (object.Object, error) {
		return k.Resource.Patch(ctx, key, "", types.ApplyPatchType, body, manager)
	}})
}

// SendReplace stores the JSON of a whole object, which has live's resourceVersion, with a patch.
func (k Kind) SendReplace(ctx context.Context, live *cache.Entry, manager string, whole []byte) (*cache.Entry, error) {
	return k.send(ctx, write{verb: "patch", key: live.Key(), base: live, do: func(string) (object.Object, error) {
		return k.Resource.Replace(ctx, live.Key(), whole, manager)
	}})
}
