package ktest_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

func TestSettlingRetriesUpToALimitWithoutMovingTheClock(t *testing.T) {
	for passes, opts := range map[int][]ktest.Option{11: nil, 4: {ktest.Retries(3)}, 1: {ktest.Retries(0)}} {
		t.Run(fmt.Sprint(passes), func(t *testing.T) {
			inMemory(t, func(t testing.TB, env *ktest.Env) {
				env.Start(returning(errors.New("down")))
				began := time.Now()
				ktest.Create(env, widget.New("a"))
				ktest.Get[*Widget](env, "a")
				equal(t, "passes", len(env.Passes()), passes)
				equal(t, "time", time.Since(began), 0)
			}, opts...)
		})
	}
}

func TestOnlyAdvanceRunsThroughTimers(t *testing.T) {
	for name, start := range map[string]setup{
		"Again": widgets("widget", func(ctx context.Context, _ *Widget, _ *configMaps) error {
			reconcile.Again(ctx, 5*time.Second)
			return nil
		}),
		"RequeueAfter": returning(errors.RequeueAfter(errors.New("busy"), 5*time.Second)),
		"poll":         returning(errors.Waiting("Slow", "not yet")),
		"resync":       widgets("widget", paint, func(c *controller.Config[*Widget]) { c.Resync = 5 * time.Second }),
	} {
		t.Run(name, func(t *testing.T) {
			inMemory(t, func(t testing.TB, env *ktest.Env) {
				env.Start(start)
				ktest.Create(env, widget.New("a"))
				env.Settle()
				equal(t, "passes after settling", len(env.Passes()), 1)
				env.Advance(env.Passes()[0].Next - time.Nanosecond)
				equal(t, "passes just before the timer", len(env.Passes()), 1)
				env.Advance(time.Nanosecond)
				equal(t, "passes at the timer", len(env.Passes()), 2)
			})
		})
	}
}

func TestAdvanceRunsEachPassAtItsTime(t *testing.T) {
	inMemory(t, func(t testing.TB, env *ktest.Env) {
		env.Start(widgets("widget", func(ctx context.Context, _ *Widget, _ *configMaps) error {
			reconcile.Again(ctx, 20*time.Minute)
			return nil
		}))
		began := time.Now()
		ktest.Create(env, widget.New("a"))
		env.Advance(time.Hour)
		var at []time.Duration
		for _, p := range env.Passes() {
			at = append(at, p.Start.Sub(began))
		}
		equal(t, "passes", fmt.Sprint(at), "[0s 20m0s 40m0s 1h0m0s]")
	})
}

func TestSettlingWaitsForAPassThatSleeps(t *testing.T) {
	inMemory(t, func(t testing.TB, env *ktest.Env) {
		env.Start(widgets("widget", func(_ context.Context, w *Widget, _ *configMaps) error {
			time.Sleep(time.Minute)
			w.Status.Phase = "Awake"
			return nil
		}))
		equal(t, "phase", ktest.Create(env, widget.New("a")).Status.Phase, "Awake")
	})
}

func TestTogetherActsWhileAPassIsBlocked(t *testing.T) {
	inMemory(t, func(t testing.TB, env *ktest.Env) {
		proceed := make(chan struct{})
		env.Start(widgets("widget", func(ctx context.Context, w *Widget, maps *configMaps) error {
			<-proceed
			return paint(ctx, w, maps)
		}))
		began := time.Now()
		env.Together(func() {
			ktest.Create(env, colored("a", "red"))
			ktest.Edit(env, "a", func(w *Widget) { w.Spec.Color = "blue" })
			close(proceed)
		})
		equal(t, "time", time.Since(began), 0)
		equal(t, "color", colorOf(env, "a"), "blue")
	})
}

func TestRestartFindsWhatChangedMeanwhile(t *testing.T) {
	onBoth(t, func(t testing.TB, env *ktest.Env) {
		env.Start(widgets("widget", paint))
		ktest.Create(env, colored("a", "red"))
		env.Stop()
		ktest.Edit(env, "a", func(w *Widget) { w.Spec.Color = "blue" })
		equal(t, "color while stopped", colorOf(env, "a"), "red")
		env.Restart()
		equal(t, "color", colorOf(env, "a"), "blue")
	})
}

func TestAStartAfterStopReplacesWhatRan(t *testing.T) {
	inMemory(t, func(t testing.TB, env *ktest.Env) {
		env.Start(returning(nil))
		env.Stop()
		env.Start(widgets("widget", paint))
		env.Restart()
		ktest.Create(env, colored("a", "red"))
		equal(t, "color", colorOf(env, "a"), "red")
	})
}

func TestAFailedSetupEndsTheTest(t *testing.T) {
	fails(t, func(_ testing.TB, env *ktest.Env) { env.Start(widgets("", paint)) }, "Config.Name is required")
}

func TestReconcileGivesOneObjectOnePass(t *testing.T) {
	onBoth(t, func(t testing.TB, env *ktest.Env) {
		env.Load("testdata/widgets.yaml")
		count := widgets("widget", func(_ context.Context, w *Widget, _ *configMaps) error {
			w.Status.Size++
			return errors.RequeueAfter(errors.New("busy"), time.Minute)
		})
		for want := 1; want <= 2; want++ {
			pass := ktest.Reconcile[*Widget](env, "first", count)
			equal(t, "error", fmt.Sprint(pass.Err), "busy")
			equal(t, "next", pass.Next, time.Minute)
			equal(t, "passes", ktest.Get[*Widget](env, "first").Status.Size, want)
		}
		equal(t, "passes of the other", ktest.Get[*Widget](env, "second").Status.Size, 0)
	})
}

func TestReconcileSaysWhyThereWasNoPass(t *testing.T) {
	t.Parallel()
	fails(t, func(_ testing.TB, env *ktest.Env) { ktest.Reconcile[*Widget](env, "a", returning(nil)) }, "Widget default/a got no pass")
	fails(t, func(_ testing.TB, env *ktest.Env) {
		env.Start(returning(nil))
		ktest.Reconcile[*Widget](env, "a", returning(nil))
	}, "after Stop")
}

func TestAFaultFailsTheChosenRequests(t *testing.T) {
	onBoth(t, func(t testing.TB, env *ktest.Env) {
		env.Start(widgets("widget", paint))
		env.Fail(ktest.Failure{Verb: "apply", Resource: "configmaps", Name: "b", Times: 2, Err: apierrors.NewServiceUnavailable("later")})
		ktest.Create(env, widget.New("a"))
		ktest.Create(env, widget.New("b"))
		want := fmt.Sprintf("[%[1]s/a: 201 %[1]s/b: 503 %[1]s/b: 503 %[1]s/b: 201]", "apply configmaps "+env.Namespace())
		equal(t, "writes", fmt.Sprint(env.Writes()), want)
	})
}

func TestAFaultLastsUntilItIsUndone(t *testing.T) {
	inMemory(t, func(t testing.TB, env *ktest.Env) {
		env.Start(widgets("widget", paint))
		undo := env.Fail(ktest.Failure{Verb: "apply", Err: errors.New("cable cut")})
		ktest.Create(env, widget.New("a"))
		contains(t, fmt.Sprint(env.Passes()[0].Err), "cable cut")
		equal(t, "exists", ktest.Exists[*ConfigMap](env, "a"), false)
		undo()
		equal(t, "exists", ktest.Exists[*ConfigMap](env, "a"), true)
	})
}

func TestALostResponseStillTakesEffect(t *testing.T) {
	inMemory(t, func(t testing.TB, env *ktest.Env) {
		ktest.Create(env, colored("a", "red"))
		env.Fail(ktest.Failure{Verb: "apply", LoseResponse: true})
		contains(t, fmt.Sprint(ktest.Reconcile[*Widget](env, "a", widgets("widget", paint)).Err), "dropped the response")
		equal(t, "color", colorOf(env, "a"), "red")
	})
}

func TestAFaultThatMatchesNothingFailsTheTest(t *testing.T) {
	fails(t, func(_ testing.TB, env *ktest.Env) { env.Fail(ktest.Failure{Resource: "configmap"}) }, `"configmap"`, "matched no request")
}

func TestAHeldOrBrokenWatchHidesChangesForAWhile(t *testing.T) {
	inMemory(t, func(t testing.TB, env *ktest.Env) {
		env.Start(widgets("widget", paint))
		for name, hide := range map[string]func(string) func(){"held": env.HoldWatch, "broken": env.BreakWatch} {
			show := hide("widgets")
			ktest.Create(env, widget.New(name))
			equal(t, "seen while "+name, ktest.Exists[*ConfigMap](env, name), false)
			show()
			equal(t, "seen after it was "+name, ktest.Exists[*ConfigMap](env, name), true)
		}
	})
}

func TestEventsLogsAndPassesCanBeRead(t *testing.T) {
	onBoth(t, func(t testing.TB, env *ktest.Env) {
		env.Start(widgets("widget", func(ctx context.Context, w *Widget, _ *configMaps) error {
			logr.FromContextOrDiscard(ctx).Info("Looked", "color", w.Spec.Color)
			reconcile.Event(ctx, "Painted", "%s", w.Spec.Color)
			return nil
		}))
		ktest.Create(env, colored("a", "red"))
		ktest.Edit(env, "a", func(w *Widget) { w.Spec.Color = "blue" })
		ktest.Edit(env, "a", func(w *Widget) { w.Spec.Size++ })

		var events []string
		for _, event := range env.Events() {
			events = append(events, fmt.Sprintf("%s %s x%d", event.Reason, event.Message, event.Count))
		}
		equal(t, "Events", fmt.Sprint(events), "[Painted red x1 Painted blue x2]")
		equal(t, "writes", len(env.Writes()), 0)
		contains(t, strings.Join(env.Logs(), "\n"), `"msg"="Looked"`, `"color"="blue"`)
		equal(t, "cause", env.Passes()[1].Cause, "Widget "+env.Namespace()+"/a changed")

		env.ClearHistory()
		equal(t, "history", len(env.Requests())+len(env.Passes())+len(env.Logs()), 0)
	})
}

func TestWhatNeedsMemorySkipsOnACluster(t *testing.T) {
	t.Run("real", func(t *testing.T) {
		plane.Get(t)
		caught := ktest.Catch(t, func(_ testing.TB, env *ktest.Env) { env.Advance(time.Hour) }, ktest.OnCluster(&plane))
		equal(t, "skipped", caught.Skipped, true)
		contains(t, caught.Logs, "virtual time")
	})
}

func TestAReadAfterAdvanceHurriesNoRetry(t *testing.T) {
	inMemory(t, func(t testing.TB, env *ktest.Env) {
		env.Start(returning(errors.New("down")))
		ktest.Create(env, widget.New("a"))
		env.ClearHistory()
		env.Advance(time.Millisecond)
		ktest.Get[*Widget](env, "a")
		equal(t, "passes", len(env.Passes()), 0)
	})
}

func TestTheExamplePasses(t *testing.T) { ktest.Run(t, mirrorIsRestored) }
