package ktest_test

import (
	"context"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

func onConfigMaps(m *controller.Manager, f func(context.Context, *ConfigMap, *configMaps) error) error {
	maps := controller.Watch[*ConfigMap](m, corev1.AddToScheme)
	_, err := controller.New(m, controller.Config[*ConfigMap]{
		Name: "maps", For: maps,
		Reconciler: reconcile.Func[*ConfigMap](func(ctx context.Context, obj *ConfigMap) error { return f(ctx, obj, maps) }),
	})
	return err
}

func recolor(env *ktest.Env, color string) *Widget {
	return ktest.Edit(env, "a", func(w *Widget) { w.Spec.Color = color })
}

func TestReadsBetweenEarlyStepsAreThoseOfTheCleanRun(t *testing.T) {
	t.Parallel()
	var read []string
	survives(t, "early +1: step 2", func(t testing.TB, env *ktest.Env) {
		env.Start(widgets("widget", paint))
		w := ktest.Create(env, colored("a", "red"))
		child := ktest.Get[*ConfigMap](env, "a")
		read = append(read, child.Data["color"])
		now := recolor(env, "blue")
		equal(t, "UID", w.UID, now.UID)
		equal(t, "the child's owner", child.OwnerReferences[0].UID, now.UID)
		equal(t, "color", colorOf(env, "a"), "blue")
	})
	equal(t, "what the run with the fault read", read[2], "red")
}

func TestAssertionsCountAgainAfterTheEarlySteps(t *testing.T) {
	t.Parallel()
	caught := ktest.CatchExplore(t, "early +1: step 2", func(t testing.TB, env *ktest.Env) {
		var seen sync.Map
		env.Start(widgets("widget", func(_ context.Context, w *Widget, _ *configMaps) error {
			seen.Store(w.Spec.Color, true)
			return nil
		}))
		ktest.Create(env, colored("a", "red"))
		_, between := seen.Load("red")
		recolor(env, "blue")
		if !between {
			t.Error("red was missed")
		}
	})
	contains(t, caught.Failures, "trial_test.go:", "red was missed", "put env.Settle() between them")
}

func TestALoanThatMisleadsTheTestIsNoFailure(t *testing.T) {
	t.Parallel()
	caught := ktest.CatchExplore(t, "early +1: step 2", func(t testing.TB, env *ktest.Env) {
		env.Start(widgets("widget", paint))
		ktest.Create(env, colored("a", "red"))
		child := ktest.Get[*ConfigMap](env, "a")
		recolor(env, "blue")
		equal(t, "the child's UID", ktest.Get[*ConfigMap](env, "a").UID, child.UID)
	})
	equal(t, "failures", caught.Failures, "")
	equal(t, "skipped", caught.Skipped, true)
}

func TestNoStepComesEarlyAcrossASettleOrTheTestsOwnCall(t *testing.T) {
	t.Parallel()
	for name, between := range map[string]func(*ktest.Env){
		"Settle":     (*ktest.Env).Settle,
		"Advance":    func(env *ktest.Env) { env.Advance(time.Second) },
		"a client":   func(env *ktest.Env) { _, _ = env.Clientset().Discovery().ServerVersion() },
		"CrashPoint": func(env *ktest.Env) { env.CrashPoint("in a fake that the test calls") },
	} {
		caught := ktest.CatchExplore(t, "early +1: step 2", func(t testing.TB, env *ktest.Env) {
			painting(t, env)
			between(env)
			recolor(env, "blue")
		})
		equal(t, "impossible across "+name, caught.Skipped, true)
	}
}

func TestHistoryIsThatOfTheCleanRun(t *testing.T) {
	t.Parallel()
	survives(t, "fail: "+firstApply, func(t testing.TB, env *ktest.Env) {
		with(func(ctx context.Context, w *Widget, maps *configMaps) error {
			reconcile.Event(ctx, "Painting", "attempt %d", reconcile.Attempt(ctx))
			return paint(ctx, w, maps)
		})(t, env)
		equal(t, "writes", len(env.Writes()), 1)
		equal(t, "passes", len(env.Passes()), 1)
		equal(t, "events", len(env.Events()), 1)
	})
}

func TestAPassCanBePausedWhileOthersWaitForItsMutex(t *testing.T) {
	t.Parallel()
	for _, delay := range []time.Duration{0, time.Second} {
		survives(t, "pause +1: "+firstApply, func(t testing.TB, env *ktest.Env) {
			var mu sync.Mutex
			locked := func(ctx context.Context, w *Widget, maps *configMaps) error {
				time.Sleep(delay)
				mu.Lock()
				defer mu.Unlock()
				go func() { mu.Lock(); defer mu.Unlock() }()
				return paint(ctx, w, maps)
			}
			with(locked)(t, env)
			recolor(env, "blue")
			equal(t, "color", colorOf(env, "a"), "blue")
		})
	}
}

func TestAPassCanBePausedAsSoonAsTwoReplicasHaveStarted(t *testing.T) {
	t.Parallel()
	survives(t, "pause +1: "+firstApply+"; failover: apply configmaps default/a #2", func(_ testing.TB, env *ktest.Env) {
		ktest.Create(env, colored("a", "red"))
		env.Start(widgets("widget", paint))
		recolor(env, "blue")
	}, ktest.CRDs(crds))
}

// forgetful drops the error of its write, so that one fault makes it miss.
func forgetful(env *ktest.Env) (painted chan struct{}) {
	painted = make(chan struct{})
	done := sync.OnceFunc(func() { close(painted) })
	env.Start(widgets("widget", func(ctx context.Context, w *Widget, maps *configMaps) error {
		if _, err := maps.Create(ctx, configMap(w.Name, "red")); err == nil {
			done()
		}
		return nil
	}))
	return painted
}

const failedCreate = "fail: create configmaps default/a #1"

func TestABodyThatPanicsAfterAFaultFailsThatRun(t *testing.T) {
	t.Parallel()
	suffers(t, failedCreate, func(_ testing.TB, env *ktest.Env) {
		forgetful(env)
		ktest.Create(env, colored("a", "red"))
		_ = ktest.List[*ConfigMap](env)[0]
	}, "test: create Widget a", "the test panicked", "index out of range", "trial_test.go")
}

func waitOnPurpose(c <-chan struct{}, poll bool) {
	for poll {
		select {
		case <-c:
			return
		case <-time.After(time.Minute):
		}
	}
	<-c
}

func TestABodyThatWaitsForEverAfterAFaultFailsThatRun(t *testing.T) {
	t.Parallel()
	for _, poll := range []bool{false, true} {
		suffers(t, failedCreate, func(_ testing.TB, env *ktest.Env) {
			painted := forgetful(env)
			ktest.Create(env, colored("a", "red"))
			waitOnPurpose(painted, poll)
		}, "test: create Widget a", "the test is still waiting", "trial_test.go")
	}
}

func TestABodyThatWaitsForACrashedControllerOutsideAHelperIsNoFailure(t *testing.T) {
	t.Parallel()
	caught := ktest.CatchExplore(t, "crash: "+firstApply, func(t testing.TB, env *ktest.Env) {
		painted := make(chan struct{})
		done := sync.OnceFunc(func() { close(painted) })
		env.Start(painter(), func(m *controller.Manager) error {
			_, err := controller.New(m, controller.Config[*ConfigMap]{
				Name: "witness", For: controller.Watch[*ConfigMap](m, corev1.AddToScheme),
				Reconciler: reconcile.Func[*ConfigMap](func(_ context.Context, m *ConfigMap) error {
					if m.Name == "a" {
						done()
					}
					return nil
				}),
			})
			return err
		})
		_, err := env.Clientset().CoreV1().ConfigMaps("default").Create(env.Context(), configMap("source", "red"), metav1.CreateOptions{})
		noError(t, err)
		waitOnPurpose(painted, false)
	})
	equal(t, "failures", caught.Failures, "")
	equal(t, "skipped", caught.Skipped, true)
}

func TestTheTestsContextEndsBeforeItsCleanups(t *testing.T) {
	t.Parallel()
	var order diary
	ktest.CatchExplore(t, "", func(t testing.TB, _ *ktest.Env) {
		ctx := t.Context()
		t.Cleanup(func() {
			order.add("%v", ctx.Err())
			t.Cleanup(func() { order.add("nested") })
		})
	})
	equal(t, "cleanups", len(order.lines), 4)
	equal(t, "the context", order.lines[0], "context canceled")
}
