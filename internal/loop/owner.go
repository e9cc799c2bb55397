package loop

import (
	"context"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/children"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/status"
)

// liveOwner is the [pass.Owner] of an ordinary pass.
type liveOwner struct {
	*children.Owner
	status *status.Update
	loop   *Loop
}

func (o liveOwner) Hold(ctx context.Context, finalizer string) error {
	o.loop.needsSweep.Store(true)
	return o.Owner.Hold(ctx, finalizer)
}

func (o liveOwner) SetReplacing(ctx context.Context, resource schema.GroupResource, child object.Key, recorded bool) error {
	o.loop.needsSweep.Store(true)
	return o.Owner.SetReplacing(ctx, resource, child, recorded)
}

func (o liveOwner) StatusSaved(target object.Object, from, to map[string]any) error {
	return o.status.StatusSaved(target, from, to)
}

// goneOwner is the [pass.Owner] in OnGone, whose object can have no more children.
type goneOwner struct{ err error }

func (o goneOwner) Confirm(context.Context) error                                 { return o.err }
func (o goneOwner) Hold(context.Context, string) error                            { return o.err }
func (goneOwner) Holds(string) bool                                               { return true }
func (goneOwner) StatusSaved(object.Object, map[string]any, map[string]any) error { return nil }

func (goneOwner) Replacing(context.Context, schema.GroupResource, bool) ([]object.Key, error) {
	return nil, nil
}

func (o goneOwner) SetReplacing(context.Context, schema.GroupResource, object.Key, bool) error {
	return o.err
}

// statusHost is the [status.Host] of a pass.
type statusHost struct{ run *passRun }

func (h statusHost) Log() logr.Logger                                   { return h.run.log }
func (h statusHost) LoopContext() (context.Context, context.CancelFunc) { return h.run.loopContext() }
func (h statusHost) Stopping() bool                                     { return h.run.loop.host.Work.Err() != nil }

func (h statusHost) Saving(failure bool) {
	h.run.loop.locked(func() { h.run.running.reportsFailure = failure })
}

func (h statusHost) Changed(c cache.Change) {
	if l := h.run.loop; l.matters(c) {
		l.locked(func() { h.run.running.ownChange = true })
	}
}
