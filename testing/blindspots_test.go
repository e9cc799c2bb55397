package ktest_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/leader"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

func TestShardsWorkUnderRunAndAreRefusedByExplore(t *testing.T) {
	t.Parallel()
	sharded := ktest.ManagerOptions(controller.Options{Shards: 2, LeaderElection: &leader.Options{Namespace: "default", Name: "lock"}})
	test := func(t testing.TB, env *ktest.Env) {
		env.Start(widgets("widget", paint))
		env.Advance(30 * time.Second)
		ktest.Create(env, colored("a", "red"))
		equal(t, "color", colorOf(env, "a"), "red")
	}
	ktest.Run(t, test, sharded)
	contains(t, ktest.CatchExplore(t, "crash: "+firstApply, test, sharded).Failures, "Explore cannot run a Manager with Shards")
}

const conflictingUpdate = "conflict: update configmaps default/a #1"

func TestAConflictThatAdmissionPreventsIsNotCountedAsTried(t *testing.T) {
	t.Parallel()
	noLabels := ktest.Admit(func(_ context.Context, c apiserver.Change) error {
		if c.After != nil && c.After.GetKind() == "ConfigMap" && len(c.After.GetLabels()) > 0 {
			return errors.New("no labels")
		}
		return nil
	})
	caught := ktest.CatchExplore(t, conflictingUpdate, func(_ testing.TB, env *ktest.Env) { dyeing(env, &diary{}) }, noLabels)
	contains(t, caught.Logs, "cannot happen in this test")
}

func TestAnInvariantDoesNotSeeHowAConflictIsMade(t *testing.T) {
	t.Parallel()
	survives(t, conflictingUpdate, func(_ testing.TB, env *ktest.Env) {
		env.Invariant(func(s ktest.Snapshot) error {
			for _, m := range ktest.All[*ConfigMap](s) {
				if m.Labels != nil {
					return fmt.Errorf("%s has the labels %v", m.Name, m.Labels)
				}
			}
			return nil
		})
		dyeing(env, &diary{})
	})
}

func TestAManagerThatStartsInsideTogetherHasAStandby(t *testing.T) {
	t.Parallel()
	got := diaryOf(t, "failover: "+firstApply, func(env *ktest.Env, d *diary) {
		starts := 0
		env.Together(func() {
			env.Start(func(m *controller.Manager) error {
				starts++
				replica := starts
				return widgets("widget", func(ctx context.Context, w *Widget, maps *configMaps) error {
					d.add("replica %d", replica)
					return paint(ctx, w, maps)
				})(m)
			})
		})
		ktest.Create(env, colored("a", "red"))
	})
	equal(t, "passes", got, "replica 2, replica 1") // The standby is set up first.
}

// trustLister makes a ConfigMap whenever its cache shows none.
func trustLister(ctx context.Context, config *rest.Config) error {
	client := kubernetes.NewForConfigOrDie(config)
	factory := informers.NewSharedInformerFactoryWithOptions(client, 0, informers.WithNamespace("default"))
	lister := factory.Core().V1().ConfigMaps().Lister()
	factory.Start(ctx.Done())
	defer factory.Shutdown()
	factory.WaitForCacheSync(ctx.Done())
	for range 2 {
		if found, _ := lister.List(labels.Everything()); len(found) == 0 {
			child := &ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "a-"}}
			if _, err := client.CoreV1().ConfigMaps("default").Create(ctx, child, metav1.CreateOptions{}); err != nil {
				return err
			}
		}
		time.Sleep(100 * time.Millisecond)
	}
	return nil
}

func TestAWatchCanLagInTheStepThatStartsTheController(t *testing.T) {
	t.Parallel()
	caught := ktest.CatchExplore(t, "", func(_ testing.TB, env *ktest.Env) { env.StartProgram(trustLister) }, only(ktest.LaggingWatches)...)
	contains(t, caught.Failures, "KTEST_REPLAY='lag configmaps: step 1'", "ConfigMap default/a-***** is leaked")

	survives(t, "lag configmaps: step 2; failover: "+firstApply, func(_ testing.TB, env *ktest.Env) {
		ktest.Create(env, colored("a", "red"))
		env.Start(widgets("widget", paint))
	}, ktest.CRDs(crds))
}

func TestOutsideStateThatJSONCannotSeeIsRefused(t *testing.T) {
	t.Parallel()
	type volume struct{ size int }
	contains(t, ktest.CatchExplore(t, "", func(_ testing.TB, env *ktest.Env) {
		env.Outside("cloud", func() any { return map[string][]*volume{"zone": {nil, {size: 1}}} })
	}).Failures, `"cloud" cannot be compared as JSON`, "volume has no exported field")

	ktest.Explore(t, func(t testing.TB, env *ktest.Env) {
		env.Outside("cloud", func() any { return []any{time.Now(), map[string]struct{}{"a": {}}, nil} })
		with(paint)(t, env)
	}, only()...)
}

func TestAFailureBeforeItsFaultIsNotBlamedOnIt(t *testing.T) {
	t.Parallel()
	suffers(t, "failover: "+firstApply, func(t testing.TB, env *ktest.Env) {
		starts := 0
		env.Start(widgets("widget", paint), func(*controller.Manager) error {
			if starts++; starts > 1 {
				return errors.New("registered twice")
			}
			return nil
		})
		ktest.Create(env, colored("a", "red"))
	}, "registered twice", "the run never came to", "Setup runs for both replicas")
}

func TestABodyWithNoPlaceForAFaultIsNotAPass(t *testing.T) {
	t.Parallel()
	contains(t, ktest.CatchExplore(t, "", func(_ testing.TB, env *ktest.Env) { ktest.Create(env, configMap("a", "red")) }).Failures, "nothing to explore")
}

func TestFaultsAreToldInTheOrderInWhichTheyHappen(t *testing.T) {
	t.Parallel()
	suffers(t, "fail: apply configmaps default/a #2; lose: "+firstApply, with(countsAttempts), "its response is lost, and\n  the server fails")
}
