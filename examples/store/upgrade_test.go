package store_test

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/examples/store"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

func TestAnUpgradeStopsAtAPodThatDoesNotBecomeReady(t *testing.T) {
	withStore(t, func(t testing.TB, env *ktest.Env) {
		env.Invariant(atLeastUp(2))
		env.Invariant(highestFirst)
		undo := env.FailPods(func(pod *Pod) bool { return pod.Name == "db-1" && imageOf(pod) == "v2" })
		s := edit(env, image("v2"))
		equal(t, "message", ready(s).Message, "Pod db-1 is not ready")
		equal(t, "ready", s.Status.ReadyReplicas, 2)
		stuck := podUIDs(env)
		env.Advance(time.Hour)
		equal(t, "images", images(env), "v1 (v2) v2")
		equal(t, "Pods", podUIDs(env), stuck)
		undo()
		equal(t, "images", images(env), "v2 v2 v2")
		equal(t, "reason", reason(db(env)), "Reconciled")
	})
}

func TestABadUpgradeCanBeRevertedOrMendedWhereverItStopped(t *testing.T) {
	t.Parallel()
	for broken, stuck := range map[string]string{"db-2": "v1 v1 (v2)", "db-1": "v1 (v2) v2", "db-0": "(v2) v2 v2"} {
		for _, next := range []string{"v1", "v3"} {
			t.Run(broken+" to "+next, func(t *testing.T) {
				withStore(t, func(t testing.TB, env *ktest.Env) {
					env.Invariant(atLeastUp(2))
					env.FailPods(func(pod *Pod) bool { return pod.Name == broken && imageOf(pod) == "v2" })
					edit(env, image("v2"))
					equal(t, "images", images(env), stuck)
					equal(t, "reason", reason(edit(env, image(next))), "Reconciled")
					equal(t, "images", images(env), next+" "+next+" "+next)
				})
			})
		}
	}
}

func TestAnImageThatBreaksEveryPodCanBeReplaced(t *testing.T) {
	t.Parallel()
	for _, when := range []string{"from the start", "later"} {
		ktest.Run(t, func(t testing.TB, env *ktest.Env) {
			env.Start(store.Setup)
			if when == "from the start" {
				env.FailPods(running("v1"))
			}
			ktest.Create(env, newStore("db", 3))
			if when == "later" {
				env.FailPods(running("v1"))
			}
			equal(t, "images", images(env), "(v1) (v1) (v1)")
			env.Invariant(highestFirst)
			edit(env, image("v2"))
			equal(t, "images, broken "+when, images(env), "v2 v2 v2")
		}, inMemory()...)
	}
}

func TestAnUpgradeWaitsForAPodThatWasDownBefore(t *testing.T) {
	withStore(t, waitForALowerPod)
}

func waitForALowerPod(t testing.TB, env *ktest.Env) {
	env.Invariant(highestFirst)
	undo := env.FailPods(func(pod *Pod) bool { return pod.Name == "db-0" })
	equal(t, "message", ready(edit(env, image("v2"))).Message, "Pod db-0 is not ready")
	undo()
	equal(t, "reason", reason(db(env)), "Reconciled")
}

func TestScalingWorksWhileAnUpgradeIsStuck(t *testing.T) {
	withStore(t, func(t testing.TB, env *ktest.Env) {
		env.Invariant(atLeastUp(2))
		env.FailPods(running("v2"))
		edit(env, image("v2"))
		edit(env, replicas(5))
		equal(t, "images", images(env), "v1 v1 (v2) (v2) (v2)")
		edit(env, replicas(4))
		equal(t, "images", images(env), "v1 v1 (v2) (v2)")
		edit(env, image("v1"))
		equal(t, "images", images(env), "v1 v1 v1 v1")
	})
}

func TestAnUpgradeWaitsForAScaleDownAndForEachSlowPod(t *testing.T) {
	t.Parallel()
	ktest.Run(t, func(t testing.TB, env *ktest.Env) {
		env.Start(store.Setup)
		ktest.Create(env, newStore("db", 3))
		env.Advance(time.Minute)
		equal(t, "reason", reason(edit(env, image("v2"), replicas(2))), "ScalingDown")
		env.Advance(5 * time.Second)
		for _, want := range []string{"v1 v1 (v1)", "v1 (v1)", "v1 (v2)", "(v1) v2", "(v2) v2", "v2 v2"} {
			equal(t, "images", images(env), want)
			env.Advance(30 * time.Second)
		}
	}, inMemory(ktest.PodsTake(30*time.Second))...)
}

func TestAStoreCanBeScaledToNothingAndBack(t *testing.T) {
	withStore(t, func(t testing.TB, env *ktest.Env) {
		equal(t, "reason", reason(edit(env, replicas(0), image("v2"))), "Reconciled")
		equal(t, "images", images(env), "")
		edit(env, replicas(1))
		edit(env, image("v3"))
		equal(t, "images", images(env), "v3")
	})
}

func TestAnUpgradeRespectsTheDisruptionBudget(t *testing.T) {
	withStore(t, func(t testing.TB, env *ktest.Env) {
		// So it looks when a drain has evicted a Pod, and the controller has not seen that yet.
		allow := func(n int32) {
			ktest.EditStatus(env, "db", func(b *policyv1.PodDisruptionBudget) { b.Status.DisruptionsAllowed = n })
		}
		allow(0)
		edit(env, image("v2"))
		equal(t, "images", images(env), "v1 v1 v1")
		allow(1)
		equal(t, "images", images(env), "v2 v2 v2")
	})
}

func TestOnlyALastingChangeOfTheConfigMapRestartsThePods(t *testing.T) {
	withStore(t, func(t testing.TB, env *ktest.Env) {
		before := podUIDs(env)
		ktest.Edit(env, "db-config", func(c *corev1.ConfigMap) {
			c.Data["store.conf"] = "port 1"
			metav1.SetMetaDataLabel(&c.ObjectMeta, "team", "shop")
		})
		contains(t, ktest.Get[*corev1.ConfigMap](env, "db-config").Data["store.conf"], "port 7000")
		edit(env, replicas(4), schedule("@daily"))
		edit(env, replicas(3))
		equal(t, "Pods", podUIDs(env), before)

		env.Invariant(atLeastUp(2))
		ktest.Edit(env, "db-config", func(c *corev1.ConfigMap) { c.Data["local.conf"] = "cache 1G" })
		equal(t, "images", images(env), "v1 v1 v1")
		for _, pod := range ktest.List[*Pod](env) {
			equal(t, pod.Name+" is the old Pod", strings.Contains(before, string(pod.UID)), false)
		}
	})
}
