package coremanager_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-dev/evenkeel/examples/coremanager/internal/sample"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

func TestKubeletsGetTheirGracePeriodAfterTheServerWasDown(t *testing.T) {
	inMemory(t, "node", func(t testing.TB, env *ktest.Env) {
		k := withNodes(env, "alive", "dead")
		recovers := env.Fail(ktest.Failure{Verb: "get", Resource: "leases"})
		env.Advance(99 * time.Second) // No kubelet can renew.
		recovers()
		env.Advance(20 * time.Second)
		k.silence("dead")
		k.run(time.Second)
		equal(t, "the Node that is back after 20 s", k.state("alive"), "True")
		k.run(30 * time.Second)
		equal(t, "the other is marked", hasEvent(env, "NodeNotReady", ""), true)
	}, ktest.Retries(0))
}

func TestATolerationThatTheWatchHasNotBroughtYetCounts(t *testing.T) {
	inMemory(t, "node", func(t testing.TB, env *ktest.Env) {
		k := withNodes(env, "a")
		ktest.Create(env, sample.Tolerating(sample.Pod("p", "a"), 10*time.Second))
		ktest.Edit(env, "a", func(n *corev1.Node) { n.Spec.Taints = []corev1.Taint{{Key: "x", Effect: corev1.TaintEffectNoExecute}} })
		defer env.HoldWatch("pods")()
		ktest.Edit(env, "p", func(p *corev1.Pod) { p.Spec.Tolerations[0].TolerationSeconds = new(int64(30)) })
		k.run(29 * time.Second)
		equal(t, "evicted early", podsWhere(env, terminating), "")
		k.run(time.Second)
		equal(t, "evicted", podsWhere(env, terminating), "p")
	})
}

func TestANodeThatCannotBeTaintedGoesToTheBackOfTheLine(t *testing.T) {
	inMemory(t, "node", func(t testing.TB, env *ktest.Env) {
		k := withNodes(env, "a", "b", "c", "d")
		defer env.Fail(ktest.Failure{Verb: "patch", Resource: "nodes", Name: "a"})()
		k.report(corev1.ConditionFalse, "a", "b")
		k.run(10 * time.Second)
		equal(t, "Nodes that evict", k.evicting(), "b")
	}, ktest.Retries(0))
}
