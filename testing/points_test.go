package ktest_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/controller"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

// diary is what the controllers of one run went through.
type diary struct {
	mu    sync.Mutex
	lines []string
}

func (d *diary) add(format string, args ...any) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.lines = append(d.lines, fmt.Sprintf(format, args...))
}

// diaryOf returns the diary of the run with the faults, which must pass.
func diaryOf(t *testing.T, faults string, test func(*ktest.Env, *diary), opts ...ktest.Option) string {
	t.Helper()
	var last *diary
	survives(t, faults, func(_ testing.TB, env *ktest.Env) {
		last = &diary{}
		test(env, last)
	}, opts...)
	return strings.Join(slices.Compact(last.lines), ", ")
}

// dyeing writes once, with a client that neither caches nor retries.
func dyeing(env *ktest.Env, d *diary) {
	ktest.Create(env, configMap("a", "red"))
	processes := 0
	env.Start(func(m *controller.Manager) error {
		processes++
		process, client := processes, kubernetes.NewForConfigOrDie(m.RESTConfig()).CoreV1().ConfigMaps("default")
		d.add("start %d", process)
		return widgets("widget", func(ctx context.Context, _ *Widget, _ *configMaps) error {
			found, err := client.Get(ctx, "a", metav1.GetOptions{})
			if err != nil {
				return err
			}
			if d.add("%d sees %s", process, found.Data["color"]); !gild(found) {
				return nil
			}
			_, err = client.Update(ctx, found, metav1.UpdateOptions{})
			if env.CrashPoint("mark"); err != nil {
				d.add("error %q", apierrors.ReasonForError(err))
			} else {
				d.add("ok")
			}
			return err
		})(m)
	})
	ktest.Create(env, colored("a", "red"))
}

func TestEachFaultAtAPointReallyHappens(t *testing.T) {
	t.Parallel()
	const write = ": update configmaps default/a #1"
	for fault, want := range map[string]string{
		"crash" + write:       "start 1, 1 sees red, start 2, 2 sees red, ok, 2 sees gold",
		"crash-after" + write: "start 1, 1 sees red, start 2, 2 sees gold",
		`crash: "mark" #1`:    "start 1, 1 sees red, start 2, 2 sees gold",
		"fail" + write:        `start 1, 1 sees red, error "InternalError", 1 sees red, ok, 1 sees gold`,
		"conflict" + write:    `start 1, 1 sees red, error "Conflict", 1 sees red, ok, 1 sees gold`,
		"lose" + write:        `start 1, 1 sees red, error "", 1 sees gold`,
		// The standby is set up first.
		"failover" + write: "start 1, start 2, 2 sees red, 1 sees gold",
		"handover: step 3": "start 1, start 2, 1 sees red, ok, 1 sees gold",

		"crash" + write + "; crash: update configmaps default/a #2": "start 1, 1 sees red, start 2, 2 sees red, start 3, 3 sees red, ok, 3 sees gold",
	} {
		equal(t, fault, diaryOf(t, fault, dyeing), want)
	}
}

// repainting notes each Widget that a pass sees.
func repainting(env *ktest.Env, d *diary) {
	env.Start(widgets("widget", func(ctx context.Context, w *Widget, maps *configMaps) error {
		d.add("%s", w.Spec.Color)
		return paint(ctx, w, maps)
	}))
	ktest.Create(env, colored("a", "red"))
	ktest.Edit(env, "a", func(w *Widget) { w.Spec.Color = "green" })
	ktest.Edit(env, "a", func(w *Widget) { w.Spec.Color = "blue" })
}

func TestEarlyStepsHideWhatCameBetween(t *testing.T) {
	t.Parallel()
	for fault, want := range map[string]string{
		"lag configmaps: step 2":    "red, green, blue",
		"early +1: step 2":          "green, blue",
		"early +2: step 2":          "blue",
		"relist widgets +1: step 3": "red, blue",
		"pause +2: " + firstApply:   "red, blue",
	} {
		equal(t, fault, diaryOf(t, fault, repainting), want)
	}
}

func TestALaggingWatchShowsOneKindBehindAnother(t *testing.T) {
	t.Parallel()
	test := func(env *ktest.Env, d *diary) {
		env.Start(widgets("widget", func(ctx context.Context, w *Widget, maps *configMaps) error {
			_, err := maps.Get(ctx, w.Namespace, w.Name)
			d.add("found %t", err == nil)
			return nil
		}))
		ktest.Create(env, configMap("a", "red"))
		ktest.Create(env, colored("a", "red"))
	}
	equal(t, "ahead", diaryOf(t, "lag widgets: step 3", test), "found true")
	equal(t, "behind", diaryOf(t, "lag configmaps +1: step 2", test), "found false, found true")
}

func TestARelistLosesTheEventsThatALagDelivers(t *testing.T) {
	t.Parallel()
	test := func(env *ktest.Env, d *diary) {
		env.Start(widgets("widget", func(context.Context, *Widget, *configMaps) error { return nil }, func(c *controller.Config[*Widget]) {
			c.For = c.For.When(func(before, after *Widget) bool {
				d.add("%s to %s", before.Spec.Color, after.Spec.Color)
				return true
			})
		}))
		ktest.Create(env, colored("a", "red"))
		ktest.Edit(env, "a", func(w *Widget) { w.Spec.Color = "green" })
		ktest.Edit(env, "a", func(w *Widget) { w.Spec.Color = "blue" })
	}
	equal(t, "lag", diaryOf(t, "lag widgets +1: step 3", test), "red to green, green to blue")
	equal(t, "relist", diaryOf(t, "relist widgets +1: step 3", test), "red to blue")
}

func TestFaultsNeverTouchTheTestsOwnCalls(t *testing.T) {
	t.Parallel()
	ktest.Explore(t, func(t testing.TB, env *ktest.Env) {
		bound := fake.NewClientset()
		env.Bind(&bound.Fake)
		painting(t, env)
		for name, client := range map[string]kubernetes.Interface{"own": env.Clientset(), "bound": bound} {
			_, err := client.CoreV1().ConfigMaps("default").Create(env.Context(), configMap(name, "red"), metav1.CreateOptions{})
			noError(t, err)
		}
		env.CrashPoint("the test's own")
		ktest.Create(env, configMap("helper", "red"))
	}, only(ktest.Crashes, ktest.FailedWrites)...)
}

func TestTheTestsOwnCallsWorkWhileTheControllerLiesCrashed(t *testing.T) {
	t.Parallel()
	survives(t, "crash: "+firstApply, func(t testing.TB, env *ktest.Env) {
		bound := fake.NewClientset()
		env.Bind(&bound.Fake)
		env.Start(painter())
		_, err := bound.CoreV1().ConfigMaps("default").Create(env.Context(), configMap("source", "red"), metav1.CreateOptions{})
		noError(t, err)
		time.Sleep(time.Second)
		_, err = bound.CoreV1().ConfigMaps("default").Get(env.Context(), "source", metav1.GetOptions{})
		noError(t, err)
	})
}

// painter makes ConfigMap a once ConfigMap source exists.
func painter() setup {
	return func(m *controller.Manager) error {
		return onConfigMaps(m, func(ctx context.Context, source *ConfigMap, maps *configMaps) error {
			if source.Name != "source" {
				return nil
			}
			_, _, err := maps.Apply(ctx, configMap("a", "red"))
			return err
		})
	}
}

func TestAStopAfterACrashLeavesTheControllerStopped(t *testing.T) {
	t.Parallel()
	survives(t, "crash-after: "+firstApply, func(t testing.TB, env *ktest.Env) {
		starts := 0
		env.Start(painter(), func(*controller.Manager) error { starts++; return nil })
		_, err := env.Clientset().CoreV1().ConfigMaps("default").Create(env.Context(), configMap("source", "red"), metav1.CreateOptions{})
		noError(t, err)
		time.Sleep(time.Second)
		env.Stop()
		env.Settle()
		equal(t, "starts", starts, 1)
	})
}

func TestACrashPointDoesNothingUnderRun(t *testing.T) {
	t.Parallel()
	d := &diary{}
	ktest.Run(t, func(_ testing.TB, env *ktest.Env) { dyeing(env, d) })
	equal(t, "diary", strings.Join(d.lines, ", "), "start 1, 1 sees red, ok, 1 sees gold")
}

func TestAHandWrittenControllerOnABoundFakeIsExplored(t *testing.T) {
	t.Parallel()
	caught := ktest.CatchExplore(t, "", func(t testing.TB, env *ktest.Env) {
		client := fake.NewSimpleClientset()
		env.Bind(&client.Fake)
		env.StartProgram(func(ctx context.Context, _ *rest.Config) error { return runStamper(ctx, client, env.Namespace(), gild) })
		equal(t, "color", ktest.Create(env, configMap("a", "red")).Data["color"], "gold")
		_, err := client.CoreV1().ConfigMaps("default").Get(env.Context(), "a", metav1.GetOptions{})
		noError(t, err)
		env.Settle()
		ktest.Create(env, configMap("b", "gold"))
	}, ktest.Combinations(5, 1))
	equal(t, "failures", caught.Failures, "")
	contains(t, caught.Logs, "tried 9 of 9 single faults and")
}
