package ktest

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/evenkeel-dev/evenkeel/testing/internal/endstate"
	"github.com/evenkeel-dev/evenkeel/testing/internal/plan"
)

// The environment variables that pick the faults of one run, and ask for more seeds.
const (
	replayVariable = "KTEST_REPLAY"
	seedsVariable  = "KTEST_SEEDS"
)

// headroom is a heap ballast, held during a search. Each run leaves megabytes of garbage on a small
// heap, and the garbage collector would otherwise start several times in every one.
const headroom = 32 << 20

// Explore is [Run], and then runs body again for each fault that could disturb
// the controllers at each point of that run; see [Fault]. Combinations of
// faults follow, chosen by seed; see [Combinations].
//
// Each run must pass the body's assertions, the checks and the invariants, and
// end in the same state as the run without faults. That comparison leaves out
// Events, UIDs, resourceVersions, times, generated names, and whatever differs
// between two runs without faults. [Ignore] widens it, and [Env.Outside] adds to it.
//
// The first failure is shrunk to the fewest faults and reported with a timeline, and a
// command that replays it alone. docs/exploring.md has an example, and the limits.
//
// Since body runs hundreds of times, one after another, it must make its own
// fakes. What a crash should wipe out belongs in the Setup function. In a run
// with faults, [Env.Writes], [Env.Requests], [Env.Passes], [Env.Events] and
// [Env.Logs] return what they did without faults, so that counts still hold.
//
// A fault can make the test's next steps come early. The helpers between them
// then return what they did without faults, and assertions there do not count.
// No step comes early across [Env.Settle], so call that where the order matters.
func Explore(t *testing.T, body func(t testing.TB, env *Env), opts ...Option) {
	t.Helper()
	x, replay := &explorer{t: t, report: t, body: body, settings: newSettings(opts)}, os.Getenv(replayVariable)
	if x.explore(replay); replay == "" {
		return
	}
	// A skip alone would look like a pass. The faults may be meant for any Explore of the test.
	fits, known := replayed.LoadOrStore(t, new(atomic.Bool))
	if !x.misfit {
		fits.(*atomic.Bool).Store(true)
	}
	if !known {
		t.Cleanup(func() {
			if replayed.Delete(t); !fits.(*atomic.Bool).Load() {
				t.Fail()
			}
		})
	}
}

// replayed says, for each running test, whether a replay has fitted one of its calls of Explore.
var replayed sync.Map

// explorer is one call of Explore.
type explorer struct {
	t        *testing.T
	report   testing.TB
	body     func(testing.TB, *Env)
	settings settings

	// clean is the run without faults.
	clean    *trial
	unstable map[string]bool
	rules    endstate.Rules
	// misfit is set if the faults to replay cannot happen.
	misfit bool
}

func (x *explorer) explore(replay string) {
	x.report.Helper()
	if x.settings.plane != nil {
		x.report.Error("ktest: Explore needs the in-memory server; use Run with OnCluster")
		return
	}
	if x.settings.manager.Shards != 0 {
		x.report.Error("ktest: Explore cannot run a Manager with Shards; explore the same Setup without them, and use Run with them")
		return
	}
	for _, kind := range x.settings.except {
		if !slices.Contains([]Fault{Crashes, FailedWrites, LaggingWatches, Relists, EarlySteps, LeaderChanges}, kind) {
			x.report.Errorf("ktest: Except: %q is not a Fault; use one of its constants, such as ktest.Crashes", kind)
			return
		}
	}
	seeds, err := strconv.Atoi(cmp.Or(os.Getenv(seedsVariable), "1"))
	if err != nil || seeds < 1 {
		x.report.Errorf("ktest: %s is %q; it must be a number of seeds, 1 or more", seedsVariable, os.Getenv(seedsVariable))
		return
	}
	if !x.runClean() {
		return
	}
	if replay != "" {
		x.replay(replay)
		return
	}
	if len(x.clean.trace.Faults()) == 0 {
		x.report.Error("ktest: there is nothing to explore: no fault fits this test; run the controllers with env.Start or env.StartProgram, or use Run")
		return
	}
	defer runtime.KeepAlive(make([]byte, headroom))
	failures := map[string]*trial{}
	result := plan.Search{
		Wanted: x.settings.wants, Combinations: x.settings.combinations, Seed: x.settings.seed, Seeds: seeds,
		Try: func(faults []plan.Fault) plan.Result {
			tr := x.try(faults)
			if len(tr.failures) > 0 {
				failures[plan.Format(faults)] = tr
			}
			return plan.Result{Trace: tr.trace, Failed: len(tr.failures) > 0, Void: tr.void}
		},
	}.Run(x.clean.trace)
	if result.Faults != nil {
		x.report.Error(x.tell(failures[plan.Format(result.Faults)], result.Flaky))
	}
	x.report.Log(x.summary(result, seeds))
}

// runClean runs the body twice without faults, and learns what is random in it.
func (x *explorer) runClean() (ok bool) {
	x.report.Helper()
	var runs [2]*trial
	for i := range runs {
		tr := &trial{}
		x.play(tr)
		switch {
		case len(tr.failures) > 0:
			const again = "; it passed the first time, so it may keep state between runs: make fakes inside the body"
			x.report.Errorf("ktest: the test fails without faults%s\n%s\n%s", again[:i*len(again)], strings.Join(tr.failures, "\n"), strings.Join(tr.logs, "\n"))
			return false
		case tr.void:
			x.report.Skip(strings.Join(tr.logs, "\n"))
		}
		runs[i] = tr
	}
	x.rules.Ignored = x.settings.ignored
	x.rules.Learn(runs[0].state, runs[1].state)
	if lines := x.rules.Compare(runs[0].state, runs[1].state); len(lines) > 0 {
		x.report.Errorf("ktest: two runs without faults end differently, so there is nothing to compare with; make fakes inside the body, or use ktest.Ignore:\n  %s", strings.Join(lines, "\n  "))
		return false
	}
	x.clean, x.unstable = runs[0], runs[0].trace.Stabilize(runs[1].trace)
	return true
}

// try runs the body with faults, and judges the result.
func (x *explorer) try(faults []plan.Fault) *trial {
	tr := x.run(&trial{faults: faults})
	// Results borrowed from the clean run may not fit this one, such as a resourceVersion that the body
	// compares later. Then it also fails with the same borrowed results and no fault.
	if len(tr.failures) > 0 && len(tr.loans) > 0 && len(x.run(&trial{rehearsed: tr.loans}).failures) > 0 {
		tr.failures, tr.void = nil, true
	}
	return tr
}

func (x *explorer) run(tr *trial) *trial {
	tr.clean, tr.namer.Unstable = x.clean, x.unstable
	x.play(tr)
	if tr.state != nil {
		tr.differences = x.rules.Compare(x.clean.state, tr.state)
		tr.failures = append(tr.failures, tr.differences...)
	}
	tr.void = tr.void || len(tr.fired) < len(tr.faults)
	return tr
}

func (x *explorer) play(tr *trial) {
	r := newRecorder()
	run(x.t, x.body, x.settings, r, tr)
	result := r.Result()
	tr.failures, tr.logs, tr.void = result.Failures, result.Logs, result.Skipped
	if result.Failed && len(result.Failures) == 0 {
		tr.failures = []string{"the test called Fail"}
	}
}

func (x *explorer) replay(text string) {
	x.report.Helper()
	faults, err := plan.Parse(text)
	if err != nil {
		x.report.Errorf("ktest: %s: %v", replayVariable, err)
		return
	}
	switch tr := x.try(faults); {
	case len(tr.failures) > 0:
		x.report.Error(x.tell(tr, false))
	case tr.void:
		x.misfit = true
		x.report.Logf("ktest: %q cannot happen in this test; run it without %s", text, replayVariable)
		x.report.Cleanup(x.report.SkipNow) // Not yet, since it may be meant for a later Explore.
	default:
		x.report.Logf("ktest: the test passes with %q; run it without %s to try the other faults", text, replayVariable)
	}
}

func (x *explorer) summary(r plan.Report, seeds int) string {
	void := func(count int) string {
		if count == 0 {
			return ""
		}
		return fmt.Sprintf(" (%d could not happen)", count)
	}
	text := fmt.Sprintf("ktest: tried %d of %d single faults%s and %d combinations%s", r.SinglesTried, r.Singles, void(r.Void), r.Combined, void(r.VoidCombined))
	if first := x.settings.seed; seeds == 1 {
		text += fmt.Sprintf(" by seed %d; left out", first)
	} else {
		text += fmt.Sprintf(" by seeds %d to %d; left out", first, first+uint64(seeds-1))
	}
	if r.Excluded > 0 {
		text += fmt.Sprintf(" %d single faults by Except,", r.Excluded)
	}
	text += fmt.Sprintf(" about %d pairs and the larger combinations", max(r.Singles*(r.Singles-1)/2-r.Pairs, 0))
	var random []string
	for field := range maps.Keys(x.rules.Random) {
		random = append(random, field.String())
	}
	if slices.Sort(random); len(random) > 0 {
		text += "\nnot compared, since they differ without faults: " + strings.Join(random, ", ")
	}
	return text
}
