package ktest

import (
	"strings"
	"testing"

	"github.com/evenkeel-dev/evenkeel/testing/internal/faketb"
)

// Caught is what a test would have reported.
type Caught struct {
	Failures, Logs string
	Skipped        bool
}

// Catch is Run, but returns the failures instead of failing t.
func Catch(t *testing.T, body func(testing.TB, *Env), opts ...Option) Caught {
	t.Helper()
	r := newRecorder()
	run(t, body, newSettings(opts), r, nil)
	return caught(r.Result())
}

// CatchExplore is Explore, but returns the failures instead of failing t.
func CatchExplore(t *testing.T, replay string, body func(testing.TB, *Env), opts ...Option) Caught {
	t.Helper()
	r := newRecorder()
	r.Run(t, func(report testing.TB) {
		(&explorer{t: t, report: report, body: body, settings: newSettings(opts)}).explore(replay)
	})
	return caught(r.Result())
}

func caught(r faketb.Result) Caught {
	return Caught{strings.Join(r.Failures, "\n"), strings.Join(r.Logs, "\n"), r.Skipped}
}
