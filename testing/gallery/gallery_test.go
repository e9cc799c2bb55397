// The gallery is a set of small controllers with one bug each, which ktest.Run
// misses and ktest.Explore finds. To read the reports:
//
//	go test ./testing/gallery -run TestBuggy -buggy
package gallery_test

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

var (
	buggy   = flag.Bool("buggy", false, "let TestBuggy run, and fail")
	replays = flag.Int("replays", 2, "how often to replay each failure")
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type exhibit struct {
	name string
	test func(t testing.TB, env *ktest.Env, mended bool)
	// fault is what Explore must blame, and story what its report must say, in order.
	fault string
	story []string
}

var exhibits = []exhibit{
	{"TwoCreatesOneCheck", twoCreatesOneCheck, "crash: create configmaps default/shop-client #1", []string{
		"the controller crashes before create configmaps default/shop-client #1, and restarts",
		"test: create Database shop", "FAULT:", "ConfigMaps = 1, want 2", "ConfigMap default/shop-client is missing",
	}},
	{"IDSavedAfterwards", idSavedAfterwards, `crash: "the return from create" #1`, []string{
		"FAULT:", "database default/shop, woken by", "volumes = 2, want 1", `status.volumeID "vol-1" -> "vol-2"`, "cloud differs",
	}},
	{"CleanupWithNoFinalizer", cleanupWithNoFinalizer, `crash: "the call of remove" #1`, []string{
		"test: delete Database shop", "FAULT:", "cloud differs from the clean run's",
	}},
	{"ProgressInMemory", progressInMemory, "crash: create configmaps default/shop-1 #1", []string{
		"FAULT:", "ConfigMap default/shop-1 is missing",
	}},
	{"DoneBeforeTheWork", doneBeforeTheWork, "crash: create configmaps default/shop-seed #1", []string{
		"FAULT:", "ConfigMap default/shop-seed is missing",
	}},
	{"DeleteByName", deleteByName, "pause +1: delete configmaps default/session #1", []string{
		"the test's next step arrives in the middle of a pass", "test: delete ConfigMap session", "test: create ConfigMap session",
		"the new session exists = false", "ConfigMap default/session is missing",
	}},
	{"ActsOnATransition", actsOnATransition, `crash: "the call of resize" #1`, []string{
		"test: edit Database shop", "FAULT:", "size = 10, want 20",
	}},
	{"StaleLister", staleLister, "lag secrets: step 2", []string{
		"the watch of secrets lags during step 2 (create ConfigMap shop)", "create secrets: 201", "create secrets: 201",
		"the watches catch up", "Secrets = 2, want 1", "Secret default/shop-***** is leaked",
	}},
	{"LoadedAsAStandby", loadedAsAStandby, "failover: patch databases/status default/shop #1", []string{
		"a standby takes over", "second port = 5432, want 5433",
	}},
	{"AnnouncedTooSoon", announcedTooSoon, "fail: apply configmaps default/shop #1", []string{
		"the server fails apply configmaps", "an invariant is broken: shop names the missing ConfigMap shop", `status.config (absent) -> "shop"`,
	}},
}

func (x exhibit) body(mended bool) func(testing.TB, *ktest.Env) {
	return func(t testing.TB, env *ktest.Env) { x.test(t, env, mended) }
}

func forEach(t *testing.T, test func(*testing.T, exhibit)) {
	t.Parallel()
	for _, x := range exhibits {
		t.Run(x.name, func(t *testing.T) {
			t.Parallel()
			test(t, x)
		})
	}
}

func TestRunPassesThemAll(t *testing.T) {
	forEach(t, func(t *testing.T, x exhibit) {
		ktest.Run(t, x.body(false))
		ktest.Run(t, x.body(true))
	})
}

// With KTEST_SEEDS=100 this is the search for false alarms.
func TestExplorePassesTheMendedTwins(t *testing.T) {
	forEach(t, func(t *testing.T, x exhibit) { ktest.Explore(t, x.body(true)) })
}

// TestBuggy fails. Other tests run it in a process of its own.
func TestBuggy(t *testing.T) {
	if !*buggy && os.Getenv("KTEST_REPLAY") == "" {
		t.Skip("pass -buggy to see it fail")
	}
	forEach(t, func(t *testing.T, x exhibit) { ktest.Explore(t, x.body(false)) })
}

// reports holds what TestBuggy prints, by exhibit.
var reports = sync.OnceValue(func() map[string]string {
	out, _ := exec.Command(os.Args[0], "-test.run=^TestBuggy$", "-buggy").CombinedOutput() // It is meant to fail.
	byName := map[string]string{}
	for report := range strings.SplitSeq(string(out), "--- FAIL: TestBuggy/") {
		name, _, _ := strings.Cut(report, " ")
		byName[name] = report
	}
	return byName
})

var replayLine = regexp.MustCompile(`KTEST_REPLAY='(.*)' go test \S+ -run '(.*)'`)

func replayOf(t *testing.T, x exhibit) (command, fault, test string) {
	t.Helper()
	match := replayLine.FindStringSubmatch(reports()[x.name])
	if match == nil {
		t.Fatalf("Explore printed no replay; its reports: %v", reports())
	}
	return match[0], match[1], match[2]
}

func tells(t *testing.T, report string, story []string) {
	t.Helper()
	rest := report
	for _, part := range story {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Fatalf("%q is missing or out of order in:\n%s", part, report)
		}
	}
}

func TestExploreFindsEachBugAndTellsWhy(t *testing.T) {
	forEach(t, func(t *testing.T, x exhibit) {
		_, fault, _ := replayOf(t, x)
		equal(t, "fault", fault, x.fault)
		tells(t, reports()[x.name], x.story)
	})
}

func TestEachFailureReplaysEveryTime(t *testing.T) {
	forEach(t, func(t *testing.T, x exhibit) {
		_, fault, test := replayOf(t, x)
		replay := exec.CommandContext(t.Context(), os.Args[0], "-test.run="+test, fmt.Sprint("-test.count=", *replays))
		replay.Env = append(os.Environ(), "KTEST_REPLAY="+fault)
		out, _ := replay.CombinedOutput() // It is meant to fail.
		failures := strings.Split(string(out), "--- FAIL: TestBuggy/")[1:]
		equal(t, "failures", len(failures), *replays)
		for _, report := range failures {
			tells(t, report, x.story)
		}
	})
}

func TestThePrintedCommandReplaysTheFailureInAShell(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("sh"); err != nil || testing.Short() {
		t.Skip("it needs a shell, and time to link")
	}
	x := exhibits[1] // Its fault has quotes and spaces.
	command, _, _ := replayOf(t, x)
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		command += " -race" // Or everything is compiled again.
	}
	out, err := exec.CommandContext(t.Context(), "sh", "-c", command).CombinedOutput()
	equal(t, "it failed", err != nil, true)
	equal(t, "failures", strings.Count(string(out), "--- FAIL: TestBuggy/"), 1)
	tells(t, string(out), x.story)
}

func TestOnlyAChangeOfLeaderExposesWhatAStandbyLoaded(t *testing.T) {
	t.Parallel()
	ktest.Explore(t, exhibit{test: loadedAsAStandby}.body(false), ktest.Except(ktest.LeaderChanges))
}

func TestOnlyTheInvariantCatchesWhatIsAnnouncedTooSoon(t *testing.T) {
	t.Parallel()
	ktest.Explore(t, exhibit{test: announcedUnwatched}.body(false))
}

func TestAReplayThatCannotHappenFails(t *testing.T) {
	t.Parallel()
	replay := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestBuggy$/^IDSavedAfterwards$")
	replay.Env = append(os.Environ(), "KTEST_REPLAY=crash: the return from create #1") // A shell has eaten the quotes.
	out, _ := replay.CombinedOutput()                                                  // It is meant to fail.
	tells(t, string(out), []string{"--- FAIL", "cannot happen in this test"})
}
