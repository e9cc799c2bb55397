package loop

import (
	"context"
	"fmt"
	"time"

	"github.com/go-logr/logr"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/children"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
	"github.com/evenkeel-dev/evenkeel/internal/rebalance"
)

// hungAfter is how long past its deadline a pass may take to return before it is reported as hung.
const hungAfter = time.Second

// claims calls Config.Claims. An object that does not decode counts as claimed, so that its pass reports why.
func (l *Loop) claims(e *cache.Entry) (claimed bool, err error) {
	if claimed = l.Claims == nil || e.Err != nil; !claimed {
		err = pass.Protect(func() error { claimed = l.Claims(e.Copy()); return nil })
	}
	return claimed, err
}

// call runs f on a copy of the pass's object, and returns that copy. If reportHang
// is set, a hang shows in the object's status.
func (r *passRun) call(reportHang bool, f func(context.Context, object.Object) error) (object.Object, error) {
	obj := r.pass.Found.Copy()
	r.copy = obj
	r.loop.locked(func() { r.running.loopWrites = false })
	defer r.loop.locked(func() { r.running.loopWrites = true })
	if err := pass.Protect(func() error { r.status.Begin(obj); return nil }); err != nil {
		return obj, err
	}
	return obj, r.supervise(r.pass, func(ctx context.Context) error { return f(ctx, obj) }, func(timeout error) {
		if !reportHang {
			return
		} else if err := r.status.Store(nil, timeout); err != nil {
			r.log.Error(err, "Cannot report the hung pass in the object's status")
		}
	})
}

// callAndPrune calls Reconcile or a cleanup and, if that returns nil, deletes what Prune asked for.
func (r *passRun) callAndPrune(ctx context.Context, obj object.Object, f func(context.Context, object.Object) error) error {
	outdated, restore := r.owner.Outdated(), children.HideOwnerLabel(obj)
	err := f(ctx, obj)
	restore()
	err = r.checkUnsaved(ctx, obj, err)
	v := errors.Classify(err)
	switch {
	case r.standby || v.Skip:
		return err
	case err == nil:
		r.memory.pruneExplained = false
		if err := r.pass.Prune(ctx); err != nil {
			return err
		}
		return r.owner.FollowVersions(ctx, outdated)
	}
	waiting := v.Poll && !v.Failed
	if failure := r.owner.FollowVersions(ctx, outdated); failure != nil && waiting {
		return errors.Join(err, failure)
	}
	for _, pruner := range r.pass.Pruners() {
		if failure := pruner.Conclude(ctx, r.pass, waiting); failure != nil && waiting {
			return errors.Join(err, failure)
		}
	}
	if waiting && !r.memory.pruneExplained {
		r.explainHeldPrune(ctx)
	}
	return err
}

// explainHeldPrune logs if the Prune of a pass that waits has work to do.
func (r *passRun) explainHeldPrune(ctx context.Context) {
	for _, pruner := range r.pass.Pruners() {
		if unwanted, _ := pruner.Unwanted(ctx, r.pass); len(unwanted) > 0 {
			r.memory.pruneExplained = true
			r.log.Info("Not pruning while the pass returns Waiting; to delete old children sooner, call PruneNow after the last Apply or, if none is applied, Delete",
				"childKind", unwanted[0].Object.GetObjectKind().GroupVersionKind().Kind, "child", object.Name(unwanted[0].Key()), "children", len(unwanted))
			return
		}
	}
}

// reportGone calls OnGone for the deleted objects that had the key.
func (r *passRun) reportGone() {
	var gone []*cache.Entry
	r.loop.locked(func() { gone, r.state.gone = r.state.gone, nil })
	for _, last := range gone {
		err := r.callOnGone(last)
		if p, ok := errors.AsType[*pass.PanicError](err); ok {
			r.log.Error(err, "OnGone panicked", "stack", p.Stack)
		}
	}
}

func (r *passRun) callOnGone(last *cache.Entry) error {
	l := r.loop
	ctx, cancel := context.WithTimeout(l.host.Saving, requestTimeout)
	defer cancel()
	if rebalance.OnlyMislabelled(ctx, l.For.Source, last) {
		return nil
	}
	if claimed, err := l.claims(last); !claimed || last.Err != nil {
		return err
	}
	p, owner := r.newPass(last, 1)
	p.Owner = goneOwner{owner.Gone()}
	return r.supervise(p, func(ctx context.Context) error { l.OnGone(ctx, last.Copy()); return nil }, func(error) {})
}

// supervise runs f under the pass's timeout, and returns only when f has, which keeps
// the object from another pass. At the deadline a new worker takes over the queue.
func (r *passRun) supervise(p *pass.Pass, f func(context.Context) error, hung func(timeout error)) (err error) {
	defer p.End()
	defer func() { err = p.Redact(err) }()
	l := r.loop
	timeout := errors.WithReason(&timeoutError{l.Timeout}, "Timeout")
	ctx, cancel := context.WithTimeoutCause(logr.NewContext(l.host.Work, r.log), l.Timeout, timeout)
	defer cancel()
	ctx = p.ForReconciler(ctx)

	result, returned := r.runner.start(func() error { return f(ctx) }), false
	select {
	case err = <-result:
		returned = true
	case <-ctx.Done():
	}
	timedOut := errors.Is(context.Cause(ctx), timeout)
	if timedOut {
		l.shared.Timeouts.Add(1)
	}
	if !returned {
		err = r.awaitOverdue(result, func() { hung(timeout) })
	}
	if _, panicked := errors.AsType[*pass.PanicError](err); panicked || !timedOut {
		return err
	}
	// Whatever it returned, it did so with its writes refused.
	if err == nil || errors.Is(err, timeout) {
		return timeout
	}
	return errors.WithReason(errors.Temporary(fmt.Errorf("%w: %w", timeout, err)), "Timeout")
}

func (r *passRun) awaitOverdue(result <-chan error, hung func()) error {
	l := r.loop
	if l.host.Work.Err() != nil { // A stop, which names the passes that ignore it.
		return <-result
	}
	if !r.replaced {
		r.replaced = true
		r.freeSlot()
		l.addWorker()
		l.initialDone(r.key)
	}
	select {
	case err := <-result:
		return err
	case <-time.After(hungAfter):
	}
	r.log.Error(&timeoutError{l.Timeout}, "The pass is hung, and its object gets no other until it returns; pass ctx to every call that can block")
	hung()
	return <-result
}

type timeoutError struct{ limit time.Duration }

func (e *timeoutError) Error() string {
	return fmt.Sprintf("%v of %v (Config.Timeout)", pass.ErrTimeout, e.limit)
}
func (e *timeoutError) Unwrap() error        { return context.DeadlineExceeded }
func (e *timeoutError) Is(target error) bool { return target == pass.ErrTimeout }
