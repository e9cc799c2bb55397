package ktest

import (
	"fmt"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/evenkeel-dev/evenkeel/testing/internal/plan"
)

// tell returns the report of a failed run: the faults, what followed, what was
// wrong in the end, and how to see it again.
func (x *explorer) tell(tr *trial, flaky bool) string {
	var text strings.Builder
	text.WriteString("ktest: the test fails if")
	unfired := slices.DeleteFunc(slices.Clone(tr.faults), func(f plan.Fault) bool { return slices.Contains(tr.fired, f) })
	for i, f := range slices.Concat(tr.fired, unfired) {
		if i > 0 {
			text.WriteString(", and")
		}
		text.WriteString("\n  " + f.Tell(x.clean.trace.Steps))
	}
	text.WriteString("\nwhat happened, from the step of the first fault:" + tr.story + "\nwhat is wrong:")
	const shown = 8
	for _, failure := range tr.failures[:min(len(tr.failures), shown)] {
		text.WriteString("\n  " + strings.ReplaceAll(failure, "\n", "\n    "))
	}
	if more := len(tr.failures) - shown; more > 0 {
		fmt.Fprintf(&text, "\n  and %d more", more)
	}
	if slices.ContainsFunc(tr.faults, func(f plan.Fault) bool { return f.Span > 0 }) {
		text.WriteString("\nif the test's steps cannot come so quickly, or may then end like this, put env.Settle() between them")
	}
	if len(tr.differences) == len(tr.failures) {
		var options []string
		for _, field := range x.rules.Excuses(x.clean.state, tr.state) {
			options = append(options, fmt.Sprintf("ktest.Ignore(%q, %q)", field.Kind, field.Path))
		}
		if len(options) > 0 {
			text.WriteString("\nif such a difference is fine, pass " + strings.Join(options[:min(len(options), shown)], ", "))
		}
	}
	for _, f := range unfired {
		if fmt.Fprintf(&text, "\nthe run never came to %q", f); changesLeader(f) {
			text.WriteString("; but for a change of leader, Setup runs for both replicas from the start")
		}
	}
	if flaky {
		text.WriteString("\nthis does not fail every time, since it also depends on the order of goroutines; add -count=100")
	}
	return text.String() + "\nreplay:\n  " + replayCommand(x.t.Name(), tr.faults)
}

func replayCommand(test string, faults []plan.Fault) string {
	pkg := "."
	if info, ok := debug.ReadBuildInfo(); ok && strings.Contains(info.Path, "/") {
		pkg = strings.TrimSuffix(info.Path, ".test")
	}
	levels := strings.Split(test, "/")
	for i, level := range levels {
		levels[i] = "^" + regexp.QuoteMeta(level) + "$"
	}
	return fmt.Sprintf("%s=%s go test %s -run %s", replayVariable, shellQuote(plan.Format(faults)), pkg, shellQuote(strings.Join(levels, "/")))
}

func shellQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
