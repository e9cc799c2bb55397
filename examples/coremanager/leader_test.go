package coremanager_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/examples/coremanager"
	"github.com/evenkeel-dev/evenkeel/examples/coremanager/internal/podstate"
	"github.com/evenkeel-dev/evenkeel/examples/coremanager/internal/sample"
	"github.com/evenkeel-dev/evenkeel/leader"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

func election() *leader.Options {
	return &leader.Options{Namespace: metav1.NamespaceDefault, Name: "coremanager"}
}

// A leader that loses its Lease stays in the process, and so does what it remembers.
func TestTimeFromAnEarlierTermCountsForNothing(t *testing.T) {
	t.Parallel()
	ktest.Run(t, func(t testing.TB, env *ktest.Env) {
		k := &kubelets{env: env}
		k.join("east", "cut-off", "drained", "flapping", "sound")
		drain := func(taints ...corev1.Taint) {
			ktest.Edit(env, "drained", func(n *corev1.Node) { n.Spec.Taints = taints })
		}
		taint := corev1.Taint{Key: "drain", Effect: corev1.TaintEffectNoExecute}
		ktest.Create(env, sample.Tolerating(sample.Pod("p", "drained"), time.Minute))
		drain(taint)
		k.report(corev1.ConditionFalse, "flapping")
		start(env, func(s *coremanager.Settings) { s.NodeEvictionDelay = time.Minute })
		k.run(10 * time.Second)

		elect := env.Fail(ktest.Failure{Verb: "update", Resource: "leases", Name: "coremanager"})
		k.silence("cut-off") // By the same outage.
		k.run(20 * time.Second)
		drain()
		k.report(corev1.ConditionTrue, "flapping")
		k.run(40 * time.Second)
		drain(taint)
		k.report(corev1.ConditionFalse, "flapping")
		elect()

		k.run(30 * time.Second)
		equal(t, "the Node that was cut off", k.state("cut-off"), "True")
		equal(t, "Nodes that evict", k.evicting(), "drained")
		equal(t, "evicted", podsWhere(env, terminating), "")
		k.run(time.Minute)
		equal(t, "the Node that was cut off, later", k.state("cut-off"), "Unknown unreachable:NoSchedule")
		equal(t, "Nodes that evict, later", k.evicting(), "drained flapping")
		equal(t, "evicted, later", podsWhere(env, terminating), "p")
	}, ktest.Retries(0), ktest.ManagerOptions(controller.Options{Controllers: []string{"node"}, LeaderElection: election()}))
}

func TestWithShardsAllWorkStaysOnTheLeaderAndNothingIsLabelled(t *testing.T) {
	t.Parallel()
	ktest.Run(t, func(t testing.TB, env *ktest.Env) {
		k := withNodes(env, "a", "b", "c", "d", "e")
		k.run(10 * time.Second)
		ktest.Create(env, sample.Pod("p", "a", "10.1.0.1"))
		ktest.Create(env, sample.RC(2))
		ktest.Create(env, sample.Service("web"))
		token := ktest.Create(env, sample.TokenSecret("token", "default"))
		k.report(corev1.ConditionFalse, "a", "b")
		k.run(10 * time.Second)

		equal(t, "Nodes that evict", k.evicting(), "a")
		equal(t, "ready Pods", podsWhere(env, podstate.Ready), "")
		equal(t, "status", counts(env), "2, 1 labeled, 0 ready, 0 available")
		wantEndpoints(t, env, "[8080] p(unready)", "[8080] p(unready)")
		equal(t, "has a token", len(token.Data["token"]) > 0, true)
		// deploy/ has no right to label most of these, and a Pod's labels are its user's.
		for _, resource := range strings.Fields("nodes pods replicationcontrollers services endpoints namespaces secrets") {
			all := must(env.Dynamic().Resource(corev1.SchemeGroupVersion.WithResource(resource)).List(env.Context(), metav1.ListOptions{}))
			equal(t, "a shard's label on "+resource, strings.Contains(fmt.Sprint(all.Items), "shards.evenkeel.dev"), false)
		}
	}, ktest.ManagerOptions(controller.Options{Shards: 4, LeaderElection: election()}))
}
