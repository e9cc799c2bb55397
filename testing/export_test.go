package ktest

import (
	"strings"
	"testing"
)

// Caught is what a test would have reported.
type Caught struct {
	Failures, Logs string
	Skipped        bool
}

// Catch is Run, but returns the failures instead of failing t.
func Catch(t *testing.T, body func(testing.TB, *Env), opts ...Option) Caught {
	t.Helper()
	c := &catcher{}
	run(t, body, newSettings(opts), c, nil)
	return Caught{strings.Join(c.failures, "\n"), strings.Join(c.logs, "\n"), c.Skipped()}
}

// CatchExplore is Explore, but returns the failures instead of failing t.
func CatchExplore(t *testing.T, replay string, body func(testing.TB, *Env), opts ...Option) Caught {
	t.Helper()
	c := &catcher{}
	c.within(t, func(report testing.TB) {
		(&explorer{t: t, report: report, body: body, settings: newSettings(opts)}).explore(replay)
	})
	return Caught{strings.Join(c.failures, "\n"), strings.Join(c.logs, "\n"), c.Skipped()}
}
