package ktest_test

import (
	"context"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

func changing(change func(*Widget)) []setup {
	return []setup{widgets("widget", func(_ context.Context, w *Widget, _ *configMaps) error {
		change(w)
		return nil
	})}
}

func insistingOn(color string) setup {
	return widgets(color, func(ctx context.Context, _ *Widget, maps *configMaps) error {
		_, _, err := maps.Apply(ctx, configMap("shared", color), controller.Unowned)
		return err
	})
}

func TestEachCheckNamesTheFaultAndCanBeTurnedOff(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		check  ktest.Check
		setups []setup
		want   []string
	}{
		"timestamp": {ktest.Idempotence, changing(func(w *Widget) { w.Status.Note = time.Now().Format(time.RFC3339) }),
			[]string{"one more pass", "Widget ", "status.note"}},
		"spin": {ktest.HotLoops, changing(func(w *Widget) { w.Status.Size = 1 - w.Status.Size }),
			[]string{"controller widget", "keeps waking itself", "status.size 0 -> 1", "status.size 1 -> 0"}},
		"again": {ktest.HotLoops, []setup{widgets("widget", func(ctx context.Context, _ *Widget, _ *configMaps) error {
			reconcile.Again(ctx, 0)
			return nil
		})}, []string{"controller widget", "keeps calling reconcile.Again with no delay"}},
		"fight": {ktest.HotLoops, []setup{insistingOn("red"), insistingOn("blue")},
			[]string{"ConfigMap", "shared", "fight", `data.color "red" -> "blue"`}},
		"panic": {ktest.Panics, changing(func(*Widget) { panic("boom") }),
			[]string{"controller widget", "boom", "checks_test.go"}},
		"condition": {ktest.Conditions, changing(func(w *Widget) {
			w.Status.Conditions = []metav1.Condition{{Type: "Ready", Status: "Yes", Reason: "Fine", LastTransitionTime: w.CreationTimestamp}}
		}), []string{"status.conditions[0].status", `"Yes"`}},
		"spec": {ktest.UnsavedChanges, changing(func(w *Widget) { w.Spec.Color = "red" }),
			[]string{`spec.color (absent) -> "red"`, "Kind.Update"}},
		"metadata": {ktest.UnsavedChanges, changing(func(w *Widget) { w.Labels, w.Status.Size = map[string]string{"seen": "yes"}, 1 }),
			[]string{"metadata.labels.seen"}},
		"leak": {ktest.Leaks, changing(func(*Widget) { go leakOnPurpose() }),
			[]string{"goroutines are left", "leakOnPurpose"}},
	} {
		test := func(_ testing.TB, env *ktest.Env) {
			env.Start(c.setups...)
			ktest.Create(env, widget.New("a"))
		}
		want := append([]string{"ktest.Without(ktest." + string(c.check) + ")"}, c.want...)
		t.Run(name, func(t *testing.T) { fails(t, test, want...) })
		t.Run(name+" allowed", func(t *testing.T) { inMemory(t, test, ktest.Without(c.check)) })
		if c.check == ktest.Leaks || c.check == ktest.Idempotence {
			continue // They need a bubble, and its clock.
		}
		t.Run("real "+name, func(t *testing.T) {
			plane.Get(t)
			contains(t, ktest.Catch(t, test, ktest.OnCluster(&plane)).Failures, want...)
		})
	}
}

func TestAFightIsFoundEvenIfItsPassesTakeTime(t *testing.T) {
	slowly := func(color string) setup {
		return widgets(color, func(ctx context.Context, _ *Widget, maps *configMaps) error {
			time.Sleep(time.Millisecond)
			_, _, err := maps.Apply(ctx, configMap("shared", color), controller.Unowned)
			return err
		})
	}
	fails(t, func(_ testing.TB, env *ktest.Env) {
		env.Start(slowly("red"), slowly("blue"))
		ktest.Create(env, widget.New("a"))
	}, "fight", "data.color")
}

func TestAFightOverWhetherAChildExistsIsFound(t *testing.T) {
	deleting := widgets("deleter", func(ctx context.Context, w *Widget, maps *configMaps) error {
		found, err := maps.Get(ctx, w.Namespace, "child")
		if err != nil {
			return nil //nolint:nilerr // There is nothing to delete.
		}
		time.Sleep(time.Millisecond)
		return maps.Delete(ctx, found)
	})
	fails(t, func(_ testing.TB, env *ktest.Env) {
		env.Start(deleting, widgets("maker", func(ctx context.Context, _ *Widget, maps *configMaps) error {
			_, _, err := maps.Apply(ctx, configMap("child", "red"))
			return err
		}))
		ktest.Create(env, widget.New("a"))
		env.Advance(time.Minute)
	}, "fight")
}

func TestAProgramThatIgnoresItsContextFailsTheTest(t *testing.T) {
	fails(t, func(_ testing.TB, env *ktest.Env) {
		env.StartProgram(func(context.Context, *rest.Config) error {
			leakOnPurpose()
			return nil
		})
	}, "after its context ended", "leakOnPurpose")
}

func TestAFailurePrintsTheTimeline(t *testing.T) {
	caught := fails(t, func(t testing.TB, env *ktest.Env) {
		env.Start(widgets("widget", func(ctx context.Context, w *Widget, maps *configMaps) error {
			if w.Spec.Color == "" {
				return errors.RequeueAfter(errors.New("no color"), time.Hour)
			}
			return paint(ctx, w, maps)
		}))
		ktest.Create(env, widget.New("a"))
		env.Advance(time.Minute)
		ktest.Edit(env, "a", func(w *Widget) { w.Spec.Color = "red" })
		t.Fatal("on purpose")
	}, "on purpose")
	equal(t, "log", caught.Logs, `timeline:
      0s  test: start
      0s  test: create Widget a
      0s    widget default/a, woken by Widget default/a created: returned "no color" (next: requeue-after in 1h0m0s)
      0s  test: advance 1m0s
    1m0s  test: edit Widget a
    1m0s    widget default/a, woken by Widget default/a changed: apply ConfigMap default/a; ok`)
}

func TestTheTimelineIsShortAndOnlyForFailures(t *testing.T) {
	t.Parallel()
	long := func(_ testing.TB, env *ktest.Env) {
		for range 100 {
			env.Advance(time.Second)
		}
	}
	equal(t, "a passing test's output", ktest.Catch(t, long), ktest.Caught{})
	caught := ktest.Catch(t, func(t testing.TB, env *ktest.Env) {
		long(t, env)
		t.Fail()
	})
	equal(t, "steps", strings.Count(caught.Logs, "test: advance"), 40)
	contains(t, caught.Logs, "...", "1m39s")
}

func TestTheTimelineFoldsRepeats(t *testing.T) {
	caught := fails(t, func(_ testing.TB, env *ktest.Env) {
		env.Start(changing(func(w *Widget) { w.Status.Size++ })...)
		ktest.Create(env, widget.New("a"))
	}, "keeps waking itself")
	contains(t, caught.Logs, "(next: own write in 0s) [", " times]")
}
