package ktest

import (
	"fmt"
	"reflect"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/evenkeel-dev/evenkeel/testing/internal/faketb"
)

// Run runs body with a fresh [Env], and then stops its controllers and makes the
// checks. The test may be parallel.
func Run(t *testing.T, body func(t testing.TB, env *Env), opts ...Option) {
	t.Helper()
	run(t, body, newSettings(opts), nil, nil)
}

// run reports to r instead of t, if there is one. tr is nil outside Explore.
func run(t *testing.T, body func(testing.TB, *Env), s settings, r *faketb.Recorder, tr *trial) {
	t.Helper()
	play := func(t *testing.T) {
		t.Helper()
		r.Run(t, func(t testing.TB) {
			t.Helper()
			env := newEnv(t, s)
			defer env.close()
			if tr != nil {
				defer env.beginTrial(tr, r)()
			}
			env.open()
			body(t, env)
			env.endTrial()
			env.finalChecks()
		})
	}
	if s.plane != nil {
		play(t)
		return
	}
	dropErrorPause()
	switch leaked, blocked := inBubble(t, play); {
	case tr != nil && tr.overdue: // That has been reported.
	case blocked:
		r.For(t).Errorf("ktest: the test waits for something that never happens:\n\n%s", leaked)
	case tr != nil && tr.crashed: // That leaves goroutines behind through no fault of theirs.
	case leaked != "" && !s.skipped[Leaks]:
		r.For(t).Errorf("ktest: goroutines are left after the controllers stopped; end them with their context:\n\n%s\n%s", leaked, Leaks.optOut())
	}
}

func newRecorder() *faketb.Recorder {
	return &faketb.Recorder{Library: reflect.TypeFor[Env]().PkgPath()}
}

var dropErrorPause = sync.OnceFunc(func() {
	const stock = 2 // The logger, and the pause.
	if handlers := utilruntime.ErrorHandlers; len(handlers) >= stock {
		utilruntime.ErrorHandlers = append(handlers[:1:1], handlers[stock:]...)
	}
})

var bubbleName = regexp.MustCompile(`synctest bubble \d+\b`)

// inBubble runs f in a bubble, and returns the stacks of the goroutines left in it.
// blocked is set if f is one of them.
func inBubble(t *testing.T, f func(*testing.T)) (leaked string, blocked bool) {
	t.Helper()
	name := make(chan string, 1)
	defer func() {
		value := recover()
		if value == nil {
			return
		}
		if !strings.HasPrefix(fmt.Sprint(value), "deadlock: ") {
			panic(value)
		}
		leaked, blocked = stacksIn(<-name), !strings.Contains(fmt.Sprint(value), "blocked goroutines remain")
	}()
	synctest.Test(t, func(t *testing.T) {
		t.Helper()
		header := make([]byte, 128)
		name <- string(bubbleName.Find(header[:runtime.Stack(header, false)]))
		f(t)
	})
	return "", false
}

func allStacks() []string {
	all := make([]byte, 8<<20)
	return strings.Split(string(all[:runtime.Stack(all, true)]), "\n\n")
}

func stacksIn(bubble string) string {
	var found []string
	for _, stack := range allStacks() {
		if header, _, _ := strings.Cut(stack, "\n"); bubbleName.FindString(header) == bubble {
			found = append(found, stack)
		}
	}
	return strings.Join(found, "\n\n")
}
