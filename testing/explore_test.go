package ktest_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/finalizer"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

var faultKinds = []ktest.Fault{ktest.Crashes, ktest.FailedWrites, ktest.LaggingWatches, ktest.Relists, ktest.EarlySteps, ktest.LeaderChanges}

// only narrows a search to some sorts of single fault.
func only(kinds ...ktest.Fault) []ktest.Option {
	others := slices.DeleteFunc(slices.Clone(faultKinds), func(k ktest.Fault) bool { return slices.Contains(kinds, k) })
	return []ktest.Option{ktest.Except(others...), ktest.Combinations(0, 1)}
}

// survives wants the faults to happen, and the test to pass with them.
func survives(t *testing.T, faults string, b body, opts ...ktest.Option) {
	t.Helper()
	caught := ktest.CatchExplore(t, faults, b, opts...)
	equal(t, "failures", caught.Failures, "")
	contains(t, caught.Logs, "the test passes with")
}

// suffers wants the test to fail with the faults, and the report to have the parts.
func suffers(t *testing.T, faults string, b body, parts ...string) {
	t.Helper()
	contains(t, ktest.CatchExplore(t, faults, b).Failures, append(parts, "the test fails if")...)
}

const firstApply = "apply configmaps default/a #1"

// painting is a test of a correct controller with one write.
func painting(t testing.TB, env *ktest.Env) {
	env.Start(widgets("widget", paint))
	ktest.Create(env, colored("a", "red"))
	equal(t, "color", colorOf(env, "a"), "red")
}

func with(f pass, adjust ...func(*controller.Config[*Widget])) body {
	return func(_ testing.TB, env *ktest.Env) {
		env.Start(widgets("widget", f, adjust...))
		ktest.Create(env, colored("a", "red"))
	}
}

// countsAttempts leaves a trace of a failed write in the status.
func countsAttempts(ctx context.Context, w *Widget, maps *configMaps) error {
	w.Status.Size = max(w.Status.Size, reconcile.Attempt(ctx))
	return paint(ctx, w, maps)
}

func TestTheReportCountsWhatRanAndWhatWasLeftOut(t *testing.T) {
	t.Setenv("KTEST_SEEDS", "")
	runs := 0
	caught := ktest.CatchExplore(t, "", func(t testing.TB, env *ktest.Env) {
		runs++
		painting(t, env)
	}, ktest.Except(ktest.LaggingWatches, ktest.Relists), ktest.Combinations(3, 7))
	equal(t, "failures", caught.Failures, "")
	// Five at the write and a handover before the create. Two resources could lag or be relisted.
	contains(t, caught.Logs, "tried 6 of 6 single faults and 3 combinations by seed 7; left out 4 single faults by Except, about 13 pairs")
	equal(t, "runs", runs, 2+6+3)
}

func TestMoreSeedsAddCombinationsButNoSingleFaults(t *testing.T) {
	t.Setenv("KTEST_SEEDS", "3")
	runs := 0
	caught := ktest.CatchExplore(t, "", func(t testing.TB, env *ktest.Env) {
		runs++
		painting(t, env)
	}, append(only(ktest.Crashes, ktest.FailedWrites), ktest.Combinations(1, 7))...)
	contains(t, caught.Logs, "tried 4 of 4 single faults and 3 combinations by seeds 7 to 9")
	equal(t, "runs", runs, 2+4+3)

	t.Setenv("KTEST_SEEDS", "many")
	contains(t, ktest.CatchExplore(t, "", painting).Failures, `KTEST_SEEDS is "many"`)
}

func TestAFailureThatTakesTwoFaultsIsToldWithJustThose(t *testing.T) {
	t.Parallel()
	givesUp := with(func(ctx context.Context, w *Widget, maps *configMaps) error {
		if reconcile.Attempt(ctx) > 2 {
			return errors.Permanent(errors.New("giving up"))
		}
		return paint(ctx, w, maps)
	})
	ktest.Explore(t, givesUp, only(ktest.FailedWrites)...)
	caught := ktest.CatchExplore(t, "", givesUp, append(only(ktest.FailedWrites), ktest.Combinations(20, 1))...)
	contains(t, caught.Failures, "KTEST_REPLAY='fail: "+firstApply+"; fail: apply configmaps default/a #2' go test", "giving up", "ConfigMap default/a is missing")
}

func TestExceptAndIgnoreEachExcuseAFailure(t *testing.T) {
	t.Parallel()
	const fault = "fail: " + firstApply
	test := with(countsAttempts)
	suffers(t, fault, test, "Widget default/a differs from the clean run's: status.size 1 -> 2", "pass ktest.Ignore")
	survives(t, fault, test, ktest.Ignore("Widget", "status.size"))
	survives(t, fault, test, ktest.Ignore("Widget"))
	contains(t, ktest.CatchExplore(t, fault, test, ktest.Ignore("Widget", "status.note"), ktest.Ignore("ConfigMap")).Failures, "status.size")
	ktest.Explore(t, test, only(ktest.Crashes)...)
}

func TestAnUnknownSortOfFaultIsRefused(t *testing.T) {
	t.Parallel()
	contains(t, ktest.CatchExplore(t, "", painting, ktest.Except("Crash")).Failures, `"Crash" is not a Fault`)
}

func TestOutsideStateJoinsTheComparison(t *testing.T) {
	t.Parallel()
	test := func(t testing.TB, env *ktest.Env) {
		var mail struct{ Sent int }
		env.Outside("mail", func() any { return mail })
		with(func(ctx context.Context, w *Widget, maps *configMaps) error {
			mail.Sent++
			return paint(ctx, w, maps)
		})(t, env)
	}
	suffers(t, "fail: "+firstApply, test, "mail differs from the clean run's: Sent 1 -> 2")
	survives(t, "fail: "+firstApply, test, ktest.Ignore("mail", "Sent"))

	contains(t, ktest.CatchExplore(t, "", func(_ testing.TB, env *ktest.Env) {
		env.Outside("pipe", func() any { return make(chan int) })
	}).Failures, `"pipe" cannot be compared as JSON`)
}

func TestAnInvariantIsCheckedAfterEveryWriteUnderRunToo(t *testing.T) {
	t.Parallel()
	fails(t, func(t testing.TB, env *ktest.Env) {
		env.Invariant(func(s ktest.Snapshot) error {
			if w, m := len(ktest.All[*Widget](s)), len(ktest.All[*ConfigMap](s)); w != m {
				return fmt.Errorf("%d Widgets and %d ConfigMaps", w, m)
			}
			return nil
		})
		painting(t, env)
	}, "an invariant is broken: 1 Widgets and 0 ConfigMaps", "by this write: Widget default/a created")
	fails(t, func(t testing.TB, env *ktest.Env) {
		env.Invariant(func(ktest.Snapshot) error { panic("oops") })
		painting(t, env)
	}, "an invariant is broken", "oops")
}

func TestAnObjectStuckOnAFinalizerIsALeftover(t *testing.T) {
	t.Parallel()
	test := func(t testing.TB, env *ktest.Env) {
		with(paint, func(c *controller.Config[*Widget]) {
			c.Finalizer = finalizer.New("example.com/stuck", func(context.Context, *Widget) error { return errors.Permanent(errors.New("no")) })
		})(t, env)
		ktest.Delete[*Widget](env, "a")
	}
	contains(t, ktest.CatchExplore(t, "", test).Failures, "fails without faults", "Widget default/a is stuck on finalizer example.com/stuck", "ktest.Without(ktest.Leftovers)")
	ktest.Explore(t, test, append(only(), ktest.Without(ktest.Leftovers))...)
}

func TestAChildThatOutlivesItsOwnerIsALeftover(t *testing.T) {
	t.Parallel()
	contains(t, ktest.CatchExplore(t, "", func(t testing.TB, env *ktest.Env) {
		with(func(ctx context.Context, w *Widget, maps *configMaps) error {
			child := configMap(w.Name, "red")
			child.Namespace = metav1.NamespaceSystem
			_, _, err := maps.Apply(ctx, child, controller.Remote)
			return err
		})(t, env)
		env.Stop()
		ktest.Edit(env, "a", func(w *Widget) { w.Finalizers = nil })
		ktest.Delete[*Widget](env, "a")
		env.Start(returning(nil))
	}).Failures, "ConfigMap kube-system/a has outlived its owner")
}

func TestGeneratedNamesRandomValuesUIDsAndTimesAreNoDifference(t *testing.T) {
	t.Parallel()
	test := with(func(ctx context.Context, w *Widget, maps *configMaps) error {
		owned, err := maps.Owned(ctx)
		if err != nil || len(owned) > 0 {
			if err == nil {
				w.Status.Note = owned[0].Name + " " + string(owned[0].UID)
			}
			return err
		}
		_, err = maps.Create(ctx, &ConfigMap{
			ObjectMeta: metav1.ObjectMeta{GenerateName: "a-"},
			Data:       map[string]string{"password": rand.Text(), "made": time.Now().Add(time.Duration(reconcile.Attempt(ctx)) * time.Hour).Format(time.RFC3339)},
		})
		return err
	})
	caught := ktest.CatchExplore(t, "", test, only(ktest.Crashes, ktest.FailedWrites)...)
	equal(t, "failures", caught.Failures, "")
	contains(t, caught.Logs, "tried 9 of 9 single faults and", "not compared, since they differ without faults: ConfigMap data.password")
	survives(t, "lose: create configmaps default/a-***** #1", test)
}

func TestAWriteToARandomNameIsFoundAgainInEveryRun(t *testing.T) {
	t.Parallel()
	suffers(t, "crash-after: create configmaps #1", with(func(ctx context.Context, w *Widget, maps *configMaps) error {
		if w.Status.Phase != "" {
			return nil
		}
		w.Status.Phase = "made"
		_, err := maps.Create(ctx, configMap(strings.ToLower(rand.Text()), "red"))
		return err
	}), "ConfigMap default/***** is leaked")
}

func TestABodyThatKeepsStateBetweenRunsIsToldSo(t *testing.T) {
	t.Parallel()
	runs := 0
	contains(t, ktest.CatchExplore(t, "", func(t testing.TB, _ *ktest.Env) {
		runs++
		equal(t, "runs", runs, 1)
	}).Failures, "it passed the first time", "runs = 2, want 1")
	contains(t, ktest.CatchExplore(t, "", func(_ testing.TB, env *ktest.Env) {
		if runs++; runs%2 == 0 {
			ktest.Create(env, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "s"}})
		}
	}).Failures, "two runs without faults end differently", "Secret")
}

func TestAFailureThatDoesNotRepeatIsCalledSo(t *testing.T) {
	t.Parallel()
	runs := 0
	contains(t, ktest.CatchExplore(t, "", func(t testing.TB, env *ktest.Env) {
		painting(t, env)
		runs++
		equal(t, "this is the third run", runs == 3, false)
	}, only(ktest.Crashes)...).Failures, "this does not fail every time")
}

func TestAReplayThatDoesNotFitIsNotAPass(t *testing.T) {
	t.Parallel()
	contains(t, ktest.CatchExplore(t, "crash", painting).Failures, `KTEST_REPLAY: "crash" is not a fault`)
	for _, fault := range []string{"crash: delete pods b #1", "lag pods: step 2", "early +5: step 2", "handover: step 99"} {
		caught := ktest.CatchExplore(t, fault, painting)
		equal(t, fault+" is skipped", caught.Skipped, true)
		contains(t, caught.Logs, "cannot happen in this test")
	}
}

func TestAReplayReachesTheSecondExploreOfATest(t *testing.T) {
	t.Setenv("KTEST_REPLAY", "fail: "+firstApply)
	reached := false
	t.Run("two", func(t *testing.T) {
		ktest.Explore(t, func(_ testing.TB, env *ktest.Env) { ktest.Create(env, configMap("b", "red")) })
		ktest.Explore(t, painting)
		reached = true
	})
	equal(t, "reached", reached, true)
}

func TestExploreRefusesARealCluster(t *testing.T) {
	t.Parallel()
	contains(t, ktest.CatchExplore(t, "", painting, ktest.OnCluster(&plane)).Failures, "needs the in-memory server")
}

func TestTheStoryTellsWhatACrashedPassHadDone(t *testing.T) {
	t.Parallel()
	report := ktest.CatchExplore(t, "crash: create configmaps default/b #1", with(func(ctx context.Context, w *Widget, maps *configMaps) error {
		_, outcome, err := maps.Apply(ctx, configMap(w.Name, "red"))
		if outcome == controller.Created {
			_, err = maps.Create(ctx, configMap("b", "red"))
		}
		return err
	})).Failures
	if !regexp.MustCompile(`apply ConfigMap default/a;.* cut short\n.*woken by start`).MatchString(report) {
		t.Errorf("the crashed pass is missing from:\n%s", report)
	}
}

func TestEveryRunHasTheCRDs(t *testing.T) {
	t.Parallel()
	survives(t, "crash: "+firstApply, func(t testing.TB, env *ktest.Env) {
		env.Start(widgets("widget", paint))
		w := colored("a", "red")
		w.Spec.Parts = []widget.Part{{Name: "bolt"}}
		equal(t, "the schema's default", ktest.Create(env, w).Spec.Parts[0].Count, 1)
	}, ktest.CRDs(crds))
}

func TestCombinationsThatCouldNotHappenAreToldApart(t *testing.T) {
	t.Setenv("KTEST_SEEDS", "")
	runs := 0
	caught := ktest.CatchExplore(t, "", func(t testing.TB, env *ktest.Env) {
		if runs++; runs > 2+2 {
			t.SkipNow()
		}
		painting(t, env)
	}, append(only(ktest.FailedWrites), ktest.Combinations(1, 1))...)
	contains(t, caught.Logs, "tried 2 of 2 single faults and 1 combinations (1 could not happen) by seed 1", "about 1 pairs")
}
