package coremanager_test

import (
	"math"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/examples/coremanager"
	"github.com/evenkeel-dev/evenkeel/examples/coremanager/internal/podstate"
	"github.com/evenkeel-dev/evenkeel/examples/coremanager/internal/sample"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

const (
	forever     = -1
	unreachable = "Unknown unreachable:NoExecute unreachable:NoSchedule"
)

// withNodes starts the program on a cluster with some Nodes in one zone.
func withNodes(env *ktest.Env, names ...string) *kubelets {
	k := &kubelets{env: env}
	k.join("east", names...)
	start(env)
	return k
}

func TestASilentNodeLosesItsPodsOnSchedule(t *testing.T) {
	inMemory(t, "node", func(t testing.TB, env *ktest.Env) {
		k := withNodes(env, "a", "b")
		ktest.Create(env, sample.Pod("default", "a")) // Admission gives it five minutes.
		ktest.Create(env, sample.Tolerating(sample.Pod("hasty", "a"), 0))
		ktest.Create(env, sample.Tolerating(sample.Pod("patient", "a"), forever))
		ktest.Create(env, sample.Tolerating(sample.Pod("safe", "b"), 0))
		k.silence("a")

		k.run(49 * time.Second)
		equal(t, "a within its grace period", k.state("a"), "True")
		k.run(time.Second)
		equal(t, "a after it", k.state("a"), "Unknown unreachable:NoSchedule")
		equal(t, "ready Pods", podsWhere(env, podstate.Ready), "safe")
		k.run(5 * time.Second)
		equal(t, "a after the delay", k.state("a"), unreachable)
		equal(t, "evicted at once", podsWhere(env, terminating), "hasty")
		k.run(5*time.Minute - time.Second)
		equal(t, "evicted a second early", podsWhere(env, terminating), "hasty")
		k.run(time.Second)
		equal(t, "evicted after five minutes", podsWhere(env, terminating), "default hasty")
		equal(t, "reason", podstate.Condition(ktest.Get[*corev1.Pod](env, "default"), corev1.DisruptionTarget).Reason, "DeletionByTaintManager")
		equal(t, "Event", hasEvent(env, "TaintManagerEviction", "unreachable:NoExecute"), true)
		equal(t, "logged", logged(env, "Marked the Node Unknown") && logged(env, "Evicted the Pod"), true)
		equal(t, "b", k.state("b"), "True")
	})
}

func TestARecoveryTakesBackTaintsAndEvictions(t *testing.T) {
	inMemory(t, "node", func(t testing.TB, env *ktest.Env) {
		k := withNodes(env, "a", "b")
		ktest.Edit(env, "a", func(n *corev1.Node) {
			n.Spec.Taints = []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}
		})
		ktest.Create(env, sample.Pod("p", "a"))
		for range 2 { // Together, the outages are longer than the toleration.
			k.silence("a")
			k.run(5 * time.Minute)
			equal(t, "Nodes that evict", k.evicting(), "a")
			k.report(corev1.ConditionTrue, "a")
			equal(t, "a", k.state("a"), "True gpu:NoSchedule")
		}
		k.run(6 * time.Minute)
		equal(t, "evicted", podsWhere(env, terminating), "")
	})
}

func TestAnOutageThatChangesItsKindKeepsItsClock(t *testing.T) {
	inMemory(t, "node", func(t testing.TB, env *ktest.Env) {
		k := withNodes(env, "a", "b")
		ktest.Create(env, sample.Pod("p", "a"))
		k.report(corev1.ConditionFalse, "a")
		k.run(5 * time.Second)
		equal(t, "a", k.state("a"), "False not-ready:NoExecute not-ready:NoSchedule")
		equal(t, "ready Pods", podsWhere(env, podstate.Ready), "")
		ktest.EditStatus(env, "p", sample.Ready)
		equal(t, "ready Pods, after the kubelet has insisted", podsWhere(env, podstate.Ready), "p")
		k.silence("a")
		k.run(5 * time.Minute)
		equal(t, "a", k.state("a"), unreachable)
		equal(t, "evicted", podsWhere(env, terminating), "p")
	})
}

func TestAnySignOfLifeCountsWhateverItsClockSays(t *testing.T) {
	inMemory(t, "node", func(t testing.TB, env *ktest.Env) {
		k := withNodes(env, "slow-clock")
		ktest.Create(env, sample.Node("no-lease", "east"))
		env.ClearHistory()
		for range 5 {
			env.Advance(45 * time.Second)
			ktest.Edit(env, "kube-node-lease/slow-clock", func(l *coordinationv1.Lease) {
				l.Spec.RenewTime = new(metav1.NewMicroTime(time.Now().Add(-time.Hour)))
			})
			k.report(corev1.ConditionTrue, "no-lease")
		}
		equal(t, "requests for healthy Nodes", len(env.Requests()), 0)
	})
}

func TestALaggingWatchTakesNoNodeDown(t *testing.T) {
	inMemory(t, "node", func(t testing.TB, env *ktest.Env) {
		k := withNodes(env, "leased")
		ktest.Create(env, sample.Node("reporting", "east"))
		defer env.HoldWatch("leases")()
		defer env.HoldWatch("nodes")()
		for range 4 {
			k.run(40 * time.Second)
			ktest.EditStatus(env, "reporting", func(n *corev1.Node) { sample.Report(n, corev1.ConditionTrue) })
			equal(t, "the Node with a Lease", k.state("leased"), "True")
		}
		equal(t, "a Node was marked", hasEvent(env, "NodeNotReady", ""), false)
	})
}

func TestALaggingWatchCostsNoPod(t *testing.T) {
	inMemory(t, "node", func(t testing.TB, env *ktest.Env) {
		k := withNodes(env, "a", "b")
		ktest.Create(env, sample.Tolerating(sample.Pod("p", "a"), time.Minute))
		ktest.Edit(env, "a", func(n *corev1.Node) { n.Spec.Taints = []corev1.Taint{{Key: "x", Effect: corev1.TaintEffectNoExecute}} })
		defer env.HoldWatch("nodes")()
		ktest.Edit(env, "a", func(n *corev1.Node) { n.Spec.Taints = nil })
		k.join("east", "new")
		ktest.Create(env, sample.Pod("q", "new"))
		k.run(2 * time.Minute)
		equal(t, "Pods that are left", podsWhere(env, func(p *corev1.Pod) bool { return !terminating(p) }), "p q")
	})
}

func TestANodeThatNeverReportsHasTheStartupGracePeriod(t *testing.T) {
	inMemory(t, "node", func(t testing.TB, env *ktest.Env) {
		k := withNodes(env, "a")
		ktest.Create(env, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "mute"}})
		k.run(59 * time.Second)
		equal(t, "before", k.state("mute"), "")
		k.run(time.Second)
		equal(t, "after", k.state("mute"), "Unknown unreachable:NoSchedule")
		equal(t, "reason", ktest.Get[*corev1.Node](env, "mute").Status.Conditions[0].Reason, "NodeStatusNeverUpdated")
	})
}

func TestPressureAndCordonsBecomeTaints(t *testing.T) {
	inMemory(t, "node", func(t testing.TB, env *ktest.Env) {
		k := withNodes(env, "a")
		ktest.Edit(env, "a", func(n *corev1.Node) { n.Spec.Unschedulable = true })
		ktest.EditStatus(env, "a", func(n *corev1.Node) { n.Status.Conditions[1].Status = corev1.ConditionTrue })
		equal(t, "a", k.state("a"), "True memory-pressure:NoSchedule unschedulable:NoSchedule")
		ktest.Edit(env, "a", func(n *corev1.Node) { n.Spec.Unschedulable = false })
		k.report(corev1.ConditionTrue, "a")
		equal(t, "a", k.state("a"), "True")
	})
}

func TestEachTaintIsToleratedFromWhenItCame(t *testing.T) {
	inMemory(t, "node", func(t testing.TB, env *ktest.Env) {
		k := withNodes(env, "a")
		taint := func(key string) {
			ktest.Edit(env, "a", func(n *corev1.Node) {
				n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoExecute})
			})
		}
		tolerating := func(name string, first, second int64) {
			pod := sample.Pod(name, "a")
			pod.Spec.Tolerations = []corev1.Toleration{
				{Key: "first", Effect: corev1.TaintEffectNoExecute, TolerationSeconds: &first},
				{Key: "second", Effect: corev1.TaintEffectNoExecute, TolerationSeconds: &second},
			}
			ktest.Create(env, pod)
		}
		ktest.Create(env, sample.Pod("intolerant", "a"))
		tolerating("brief", 100, 10)
		tolerating("ages", math.MaxInt64, math.MaxInt64)
		tolerating("extended", 35, 35)
		taint("first")
		k.run(30 * time.Second)
		ktest.Edit(env, "extended", func(p *corev1.Pod) { p.Spec.Tolerations[0].TolerationSeconds = nil })
		taint("second")
		k.run(9 * time.Second)
		equal(t, "evicted", podsWhere(env, terminating), "intolerant")
		k.run(time.Second)
		equal(t, "evicted", podsWhere(env, terminating), "brief intolerant")
	})
}

func TestEvictionsKeepTheirPaceAcrossARestart(t *testing.T) {
	inMemory(t, "node", func(t testing.TB, env *ktest.Env) {
		k := withNodes(env, "a", "b", "c", "d", "e", "f")
		k.join("west", "x", "y")
		k.report(corev1.ConditionFalse, "c", "x")
		k.run(time.Second)
		k.report(corev1.ConditionFalse, "a", "b")
		k.run(4 * time.Second)
		equal(t, "one for each zone, and the first to fail", k.evicting(), "c x")
		env.Restart()
		k.run(9 * time.Second)
		equal(t, "after 9 s", k.evicting(), "c x")
		k.run(time.Second)
		equal(t, "after 10 s", k.evicting(), "a c x")
		k.report(corev1.ConditionTrue, "a")
		k.run(9 * time.Second)
		equal(t, "a recovery gives no turn away", k.evicting(), "c x")
		k.run(time.Second)
		equal(t, "after 20 s", k.evicting(), "b c x")
	})
}

func TestEvictionsStopWhileMostNodesLookDown(t *testing.T) {
	inMemory(t, "node", func(t testing.TB, env *ktest.Env) {
		k := withNodes(env, "a", "b", "c", "d", "e")
		ktest.Create(env, sample.Tolerating(sample.Pod("p", "a"), 0))
		for _, name := range []string{"a", "b", "c"} { // Leases do not run out in the same instant.
			k.run(time.Second)
			k.silence(name)
		}
		k.run(5 * time.Minute)
		equal(t, "a", k.state("a"), "Unknown unreachable:NoSchedule")
		equal(t, "with three of five down", k.evicting()+podsWhere(env, terminating), "")
		k.report(corev1.ConditionTrue, "c")
		k.run(10 * time.Second)
		equal(t, "with two down", k.evicting(), "a b")
	})
}

func TestALargeUnhealthyZoneEvictsSlowly(t *testing.T) {
	inMemory(t, "node", func(t testing.TB, env *ktest.Env) {
		k := &kubelets{env: env}
		k.join("east", "a", "b", "c", "d")
		start(env, func(s *coremanager.Settings) { s.LargeZoneSize = 3 })
		k.report(corev1.ConditionFalse, "a", "b", "c")
		k.run(104 * time.Second)
		equal(t, "at first", k.evicting(), "a")
		k.run(time.Second)
		equal(t, "100 s after that", k.evicting(), "a b")
	})
}

func TestALostZoneIsEvictedButALostClusterIsNot(t *testing.T) {
	inMemory(t, "node", func(t testing.TB, env *ktest.Env) {
		k := withNodes(env, "a", "b", "c")
		k.join("west", "x", "uncounted")
		ktest.Edit(env, "uncounted", func(n *corev1.Node) { n.Labels["node.kubernetes.io/exclude-disruption"] = "" })
		ktest.Create(env, sample.Pod("p", "a"))
		k.silence("a", "b", "c")
		k.run(75 * time.Second)
		equal(t, "with a zone lost", k.evicting(), "a b c")
		k.silence("x")
		k.run(6 * time.Minute)
		equal(t, "with all lost", k.evicting()+podsWhere(env, terminating), "")
	})
}

func TestANodeThatCannotBeTaintedHoldsUpNoOtherZone(t *testing.T) {
	inMemory(t, "node", func(t testing.TB, env *ktest.Env) {
		k := withNodes(env, "a", "b")
		k.join("west", "x", "y")
		defer env.Fail(ktest.Failure{Verb: "patch", Resource: "nodes", Name: "a"})()
		k.report(corev1.ConditionFalse, "a")
		k.run(20 * time.Minute)
		k.silence("x")
		k.run(105 * time.Second)
		equal(t, "Nodes that evict", k.evicting(), "x")
	}, ktest.Retries(0))
}

func TestThePodsOfADeletedNodeAreRemoved(t *testing.T) {
	inMemory(t, "node", func(t testing.TB, env *ktest.Env) {
		k := withNodes(env, "gone", "back")
		k.silence("gone")
		ktest.Create(env, sample.Tolerating(sample.Pod("running", "gone"), forever))
		ktest.Create(env, sample.With(sample.Pod("held", "gone"), func(p *corev1.Pod) { p.Finalizers = []string{"example.com/hold"} }))
		ktest.Create(env, sample.Pod("terminating", "gone"))
		ktest.Delete[*corev1.Pod](env, "terminating")
		ktest.Create(env, sample.Pod("spared", "back"))
		ktest.Create(env, sample.Pod("unscheduled", ""))
		ktest.Delete[*corev1.Node](env, "gone")
		ktest.Delete[*corev1.Node](env, "back")
		k.run(39 * time.Second)
		equal(t, "Pods within the grace period", len(ktest.List[*corev1.Pod](env)), 5)
		ktest.Create(env, sample.Node("back", "east"))
		k.run(time.Second)
		equal(t, "Pods after it", podsWhere(env, func(*corev1.Pod) bool { return true }), "held spared unscheduled")
		held := ktest.Get[*corev1.Pod](env, "held")
		equal(t, "phase", held.Status.Phase, corev1.PodFailed)
		equal(t, "reason", podstate.Condition(held, corev1.DisruptionTarget).Reason, "DeletionByPodGC")
		equal(t, "logged", logged(env, "Node gone is gone"), true)
	})
}

func TestANodeOutOfServiceNeedsNoKubeletToLoseItsPods(t *testing.T) {
	inMemory(t, "node", func(t testing.TB, env *ktest.Env) {
		k := withNodes(env, "a", "b")
		ktest.Create(env, sample.Pod("p", "a"))
		ktest.Edit(env, "a", func(n *corev1.Node) {
			n.Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeOutOfService, Effect: corev1.TaintEffectNoExecute}}
		})
		equal(t, "evicted, while the Node is ready", podsWhere(env, terminating), "p")
		k.report(corev1.ConditionFalse, "a")
		equal(t, "exists", ktest.Exists[*corev1.Pod](env, "p"), false)
	})
}
