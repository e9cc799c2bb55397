package ktest

import (
	"context"
	"fmt"
	"path"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"testing"
)

// catcher is a testing.TB that keeps failures instead of reporting them.
type catcher struct {
	testing.TB

	mu       sync.Mutex
	failures []string
	logs     []string
	failed   bool
	skipped  bool
	cleanups []func()
	helpers  map[uintptr]bool
	// muted drops failures. One that would end the test skips it instead.
	muted bool
	// sealed drops all that follows.
	sealed bool

	ctx context.Context
	// abandon makes within return, though its function has not.
	abandon context.CancelFunc
}

// within calls f with c standing in for t, or with t if c is nil.
func (c *catcher) within(t testing.TB, f func(testing.TB)) {
	t.Helper()
	if c == nil {
		f(t)
		return
	}
	c.TB = t
	ctx, cancel := context.WithCancel(context.Background())
	patience, abandon := context.WithCancel(context.Background())
	defer abandon()
	c.ctx, c.abandon = ctx, abandon
	apart(patience, func() { f(c) })
	cancel()
	for cleanup := c.nextCleanup(); cleanup != nil; cleanup = c.nextCleanup() {
		apart(patience, cleanup)
	}
}

func (c *catcher) nextCleanup() (cleanup func()) {
	c.locked(func() {
		if last := len(c.cleanups) - 1; last >= 0 {
			cleanup, c.cleanups = c.cleanups[last], c.cleanups[:last]
		}
	})
	return cleanup
}

// apart runs f on a goroutine of its own, which FailNow can end.
func apart(patience context.Context, f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	select {
	case <-done:
	case <-patience.Done():
	}
}

// seal ends the record with a last failure, or as skipped if that is empty.
func (c *catcher) seal(failure string) {
	c.locked(func() {
		if c.sealed, c.skipped = true, failure == ""; failure != "" {
			c.failures, c.failed = append(c.failures, failure), true
		}
	})
}

func (c *catcher) Context() context.Context { return c.ctx }

func (c *catcher) or(t testing.TB) testing.TB {
	if c == nil {
		return t
	}
	return c
}

func (c *catcher) locked(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f()
}

func line(args []any) string { return strings.TrimSuffix(fmt.Sprintln(args...), "\n") }

func (c *catcher) Errorf(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	c.locked(func() {
		if !c.muted && !c.sealed {
			c.failures, c.failed = append(c.failures, c.caller()+text), true
		}
	})
}

// caller returns the place of a failure as package testing would. It needs c.mu.
func (c *catcher) caller() string {
	helpers := map[string]bool{}
	for pc := range c.helpers {
		frame, _ := runtime.CallersFrames([]uintptr{pc}).Next()
		helpers[frame.Function] = true
	}
	stack := make([]uintptr, 64)
	frames := runtime.CallersFrames(stack[:runtime.Callers(1, stack)])
	ours := reflect.TypeFor[catcher]().PkgPath() + "."
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if pkg, _, _ := strings.Cut(frame.Function, "."); !helpers[frame.Function] && !strings.HasPrefix(frame.Function, ours) && pkg != "runtime" && pkg != "sync" && pkg != "testing" {
			return fmt.Sprintf("%s:%d: ", path.Base(frame.File), frame.Line)
		}
	}
	return ""
}

func (c *catcher) Helper() {
	var pc [1]uintptr
	runtime.Callers(2, pc[:])
	c.locked(func() {
		if c.helpers == nil {
			c.helpers = map[uintptr]bool{}
		}
		c.helpers[pc[0]] = true
	})
}

func (c *catcher) FailNow() {
	c.Fail()
	c.locked(func() { c.skipped = c.skipped || c.muted })
	runtime.Goexit()
}

func (c *catcher) isMuted() (muted bool) {
	c.locked(func() { muted = c.muted })
	return muted
}

func (c *catcher) mute()   { c.locked(func() { c.muted = true }) }
func (c *catcher) unmute() { c.locked(func() { c.muted = false }) }

func (c *catcher) Logf(format string, args ...any) {
	c.locked(func() { c.logs = append(c.logs, fmt.Sprintf(format, args...)) })
}

func (c *catcher) Failed() (failed bool) {
	c.locked(func() { failed = c.failed })
	return failed
}

func (c *catcher) Skipped() (skipped bool) {
	c.locked(func() { skipped = c.skipped })
	return skipped
}

func (c *catcher) Log(args ...any)                   { c.Logf("%s", line(args)) }
func (c *catcher) Error(args ...any)                 { c.Errorf("%s", line(args)) }
func (c *catcher) Fail()                             { c.locked(func() { c.failed = c.failed || !c.muted && !c.sealed }) }
func (c *catcher) Fatal(args ...any)                 { c.Error(args...); c.FailNow() }
func (c *catcher) Fatalf(format string, args ...any) { c.Errorf(format, args...); c.FailNow() }
func (c *catcher) SkipNow()                          { c.locked(func() { c.skipped = true }); runtime.Goexit() }
func (c *catcher) Skip(args ...any)                  { c.Log(args...); c.SkipNow() }
func (c *catcher) Skipf(format string, args ...any)  { c.Logf(format, args...); c.SkipNow() }
func (c *catcher) Cleanup(f func())                  { c.locked(func() { c.cleanups = append(c.cleanups, f) }) }
