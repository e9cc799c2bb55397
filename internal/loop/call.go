package loop

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/go-logr/logr"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

const (
	// saveTimeout bounds each of the loop's own requests.
	saveTimeout = 30 * time.Second
	// hungAfter is how long past its deadline a pass may take to return before
	// it is reported as hung.
	hungAfter = time.Second
)

// PanicError is a panic in the user's code.
type PanicError struct {
	Value any
	Stack string
}

func (e *PanicError) Error() string { return fmt.Sprint("panic: ", e.Value) }

// Protect turns a panic in f into an error.
func Protect(f func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = errors.WithReason(&PanicError{value, string(debug.Stack())}, "Panic")
		}
	}()
	if err = f(); err != nil {
		// An error that holds a nil pointer panics here, and not later in the loop.
		_, _ = err.Error(), errors.Is(err, errors.Skip)
	}
	return err
}

func (t *passRun) claims(e *cache.Entry) (claimed bool, err error) {
	if t.Claims == nil || e.Err != nil {
		return true, nil //nolint:nilerr // Claims cannot judge it, and its pass reports why.
	}
	err = Protect(func() error {
		claimed = t.Claims(e.Copy())
		return nil
	})
	return claimed, err
}

// call runs the user's function on a copy of the pass's object, and returns
// that copy. If reportHang is set, a hang shows in the object's status.
func (t *passRun) call(reportHang bool, f func(context.Context, object.Object) error) (object.Object, error) {
	obj := t.pass.Object.Copy()
	t.left = obj
	t.setLoopWrites(false)
	defer t.setLoopWrites(true)
	if err := Protect(func() error { t.showConditions(obj); return nil }); err != nil {
		return obj, err
	}
	return obj, t.supervise(t.pass, func(ctx context.Context) error { return f(ctx, obj) }, func(timeout error) {
		if !reportHang {
			return
		}
		if err := t.store(nil, timeout); err != nil {
			t.log.Error(err, "Cannot report the hung pass in the object's status")
		}
	})
}

func (t *passRun) setLoopWrites(loopWrites bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.running.loopWrites = loopWrites
}

func (t *passRun) tellGone(last *cache.Entry) {
	if t.onlyMislabelled(last) {
		return
	}
	claimed, err := t.claims(last)
	if claimed && last.Err == nil {
		p := t.newPass(last, 1) // Its object can have no more children.
		p.ConfirmOwner = func(context.Context) error { return t.ownerGone() }
		p.Hold = func(context.Context, string) error { return t.ownerGone() }
		p.Holds = func(string) bool { return true }
		err = t.supervise(p, func(ctx context.Context) error {
			t.OnGone(ctx, last.Copy())
			return nil
		}, func(error) {})
	}
	if p, ok := errors.AsType[*PanicError](err); ok {
		t.log.Error(err, "OnGone panicked", "stack", p.Stack)
	}
}

// onlyMislabelled reports whether an object left the cache because someone gave
// it another shard's label. It comes back once that is corrected.
func (t *passRun) onlyMislabelled(last *cache.Entry) bool {
	if !t.For.Split() || !t.For.InScope(t.key.Namespace) {
		return false
	}
	ctx, cancel := context.WithTimeout(t.host.Saving, saveTimeout)
	defer cancel()
	now, _ := t.For.Fetch(ctx, t.key) // A deletion is by far the likelier cause.
	return now.Is(last.Object) && !now.OutOfScope
}

// supervise runs f under the pass timeout, and returns only when f has, which
// keeps the object locked. At the deadline another worker takes over the queue.
func (t *passRun) supervise(p *pass.Pass, f func(context.Context) error, hung func(timeout error)) (err error) {
	defer p.End()
	defer func() { err = p.Redact(err) }()
	timeout := errors.WithReason(&timeoutError{t.Timeout}, "Timeout")
	ctx, cancel := context.WithTimeoutCause(logr.NewContext(t.host.Work, t.log), t.Timeout, timeout)
	defer cancel()
	ctx = p.ForReconciler(ctx)

	result := t.runner.start(func() error { return f(ctx) })
	returned := false
	select {
	case err = <-result:
		returned = true
	case <-ctx.Done():
	}
	timedOut := errors.Is(context.Cause(ctx), timeout)
	if timedOut {
		t.common.Timeouts.Add(1)
	}
	if !returned {
		err = t.awaitOverdue(result, func() { hung(timeout) })
	}
	if _, panicked := errors.AsType[*PanicError](err); panicked || !timedOut {
		return err
	}
	// Whatever it returned, it did so with its writes refused.
	if err == nil || errors.Is(err, timeout) {
		return timeout
	}
	return errors.WithReason(errors.Temporary(fmt.Errorf("%w: %w", timeout, err)), "Timeout")
}

func (t *passRun) awaitOverdue(result <-chan error, hung func()) error {
	if t.host.Work.Err() != nil { // A stop, which names the passes that ignore it.
		return <-result
	}
	if !t.replaced {
		t.replaced = true
		t.freeSlot()
		t.addWorker()
		t.seen(t.key)
	}
	patience := time.NewTimer(hungAfter)
	defer patience.Stop()
	select {
	case err := <-result:
		return err
	case <-patience.C:
	}
	t.log.Error(&timeoutError{t.Timeout}, "The pass is hung, and its object gets no other until it returns; pass ctx to every call that can block")
	hung()
	return <-result
}

type timeoutError struct{ limit time.Duration }

func (e *timeoutError) Error() string {
	return fmt.Sprintf("the pass ran past its deadline of %v (Config.Timeout)", e.limit)
}

func (e *timeoutError) Unwrap() error { return context.DeadlineExceeded }

// loopContext is for the loop's own writes, which outlive the pass's deadline.
func (t *passRun) loopContext() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(logr.NewContext(t.host.Saving, t.log), saveTimeout)
	return t.pass.ForLoop(ctx), cancel
}
