// Package faketb runs a test's body with a testing.TB that records failures
// instead of reporting them.
package faketb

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

// Result is what a test would have reported.
type Result struct {
	Failures, Logs  []string
	Failed, Skipped bool
}

// Recorder records one run. A nil Recorder leaves the reporting to the real test.
type Recorder struct {
	// Library is the path of a package whose functions all count as helpers.
	Library string

	mu            sync.Mutex
	result        Result
	cleanups      []func()
	helpers       map[uintptr]bool
	muted, sealed bool

	ctx     context.Context
	abandon context.CancelFunc
}

// Run calls f with a stand-in for t, and then its cleanups.
func (r *Recorder) Run(t testing.TB, f func(testing.TB)) {
	t.Helper()
	if r == nil {
		f(t)
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	waiting, abandon := context.WithCancel(context.Background())
	defer abandon()
	r.ctx, r.abandon, r.helpers = ctx, abandon, map[uintptr]bool{}
	runDetached(waiting, func() { f(r.For(t)) })
	cancel()
	for cleanup := r.nextCleanup(); cleanup != nil; cleanup = r.nextCleanup() {
		runDetached(waiting, cleanup)
	}
}

func (r *Recorder) nextCleanup() (cleanup func()) {
	r.locked(func() {
		if last := len(r.cleanups) - 1; last >= 0 {
			cleanup, r.cleanups = r.cleanups[last], r.cleanups[:last]
		}
	})
	return cleanup
}

// runDetached runs f on a goroutine of its own, which FailNow can end.
func runDetached(waiting context.Context, f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	select {
	case <-done:
	case <-waiting.Done():
	}
}

// For returns a stand-in for t.
func (r *Recorder) For(t testing.TB) testing.TB {
	if r == nil {
		return t
	}
	return fake{t, r}
}

// Abandon makes Run return, though its function has not.
func (r *Recorder) Abandon() { r.abandon() }

// Seal drops all later failures. It adds a last one, or skips the test if that is empty.
func (r *Recorder) Seal(failure string) {
	r.locked(func() {
		if r.sealed, r.result.Skipped = true, failure == ""; failure != "" {
			r.result.Failures, r.result.Failed = append(r.result.Failures, failure), true
		}
	})
}

// Mute sets whether failures are dropped. One that would end the test then skips it.
func (r *Recorder) Mute(muted bool) { r.locked(func() { r.muted = muted }) }

// Muted reports what Mute last set.
func (r *Recorder) Muted() (muted bool) {
	r.locked(func() { muted = r.muted })
	return muted
}

// Result returns the record so far.
func (r *Recorder) Result() (result Result) {
	r.locked(func() { result = r.result })
	return result
}

func (r *Recorder) locked(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}

// caller returns the place of a failure as package testing would. It needs r.mu.
func (r *Recorder) caller() string {
	helpers := map[string]bool{}
	for pc := range r.helpers {
		frame, _ := runtime.CallersFrames([]uintptr{pc}).Next()
		helpers[frame.Function] = true
	}
	stack := make([]uintptr, 64)
	frames := runtime.CallersFrames(stack[:runtime.Callers(1, stack)])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		in := func(pkg string) bool { return strings.HasPrefix(frame.Function, pkg+".") }
		if !helpers[frame.Function] && !in(r.Library) && !in(reflect.TypeFor[fake]().PkgPath()) && !in("runtime") && !in("sync") && !in("testing") {
			return fmt.Sprintf("%s:%d: ", path.Base(frame.File), frame.Line)
		}
	}
	return ""
}

// fake is the testing.TB. What it does not override goes to the real test.
type fake struct {
	testing.TB
	*Recorder
}

func (f fake) Errorf(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	f.locked(func() {
		if !f.muted && !f.sealed {
			f.result.Failures, f.result.Failed = append(f.result.Failures, f.caller()+text), true
		}
	})
}

func (f fake) Helper() {
	var pc [1]uintptr
	runtime.Callers(2, pc[:])
	f.locked(func() { f.helpers[pc[0]] = true })
}

func (f fake) Fail() {
	f.locked(func() { f.result.Failed = f.result.Failed || !f.muted && !f.sealed })
}

func (f fake) FailNow() {
	f.Fail()
	f.locked(func() { f.result.Skipped = f.result.Skipped || f.muted })
	runtime.Goexit()
}

func (f fake) Logf(format string, args ...any) {
	f.locked(func() { f.result.Logs = append(f.result.Logs, fmt.Sprintf(format, args...)) })
}

func line(args []any) string { return strings.TrimSuffix(fmt.Sprintln(args...), "\n") }

func (f fake) Context() context.Context          { return f.ctx }
func (f fake) Failed() bool                      { return f.Result().Failed }
func (f fake) Skipped() bool                     { return f.Result().Skipped }
func (f fake) Log(args ...any)                   { f.Logf("%s", line(args)) }
func (f fake) Error(args ...any)                 { f.Errorf("%s", line(args)) }
func (f fake) Fatal(args ...any)                 { f.Error(args...); f.FailNow() }
func (f fake) Fatalf(format string, args ...any) { f.Errorf(format, args...); f.FailNow() }
func (f fake) SkipNow()                          { f.locked(func() { f.result.Skipped = true }); runtime.Goexit() }
func (f fake) Skip(args ...any)                  { f.Log(args...); f.SkipNow() }
func (f fake) Skipf(format string, args ...any)  { f.Logf(format, args...); f.SkipNow() }
func (f fake) Cleanup(cleanup func())            { f.locked(func() { f.cleanups = append(f.cleanups, cleanup) }) }
