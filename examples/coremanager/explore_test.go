package coremanager_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/evenkeel-dev/evenkeel/examples/coremanager/internal/sample"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

// explore runs a body again for every crash, failed write, slow watch and race.
func explore(t *testing.T, name string, test body, opts ...ktest.Option) {
	t.Parallel()
	ktest.Explore(t, test, append(only(name), opts...)...)
}

func TestAnOutageSurvivesEveryFault(t *testing.T) {
	explore(t, "node", func(t testing.TB, env *ktest.Env) {
		k := &kubelets{env: env}
		k.join("east", "a", "b")
		ktest.Create(env, sample.Tolerating(sample.Pod("hasty", "a"), 0))
		ktest.Create(env, sample.Pod("lucky", "a"))
		env.Invariant(func(s ktest.Snapshot) error {
			for _, pod := range ktest.All[*corev1.Pod](s) {
				if pod.Name == "lucky" && terminating(pod) {
					return errors.New("a Pod was evicted before its time")
				}
			}
			return nil
		})
		start(env)
		k.silence("a")
		k.run(2 * time.Minute)
		equal(t, "a", k.state("a"), unreachable)
		equal(t, "evicted", podsWhere(env, terminating), "hasty")
		k.report(corev1.ConditionTrue, "a")
		equal(t, "a", k.state("a"), "True")
	})
}

func TestTheRemovalOfANodeSurvivesEveryFault(t *testing.T) {
	explore(t, "node", func(t testing.TB, env *ktest.Env) {
		ktest.Create(env, sample.Pod("p", "gone"))
		start(env)
		env.Advance(3 * time.Minute)
		equal(t, "the Pod exists", ktest.Exists[*corev1.Pod](env, "p"), false)
	})
}

func TestScalingSurvivesEveryFaultWithNoPodTooMany(t *testing.T) {
	explore(t, "replication", func(t testing.TB, env *ktest.Env) {
		ktest.Create(env, sample.Pod("orphan", "a"))
		env.Invariant(func(s ktest.Snapshot) error {
			if pods := ktest.All[*corev1.Pod](s); len(pods) > 3 {
				return fmt.Errorf("there are %d Pods", len(pods))
			}
			return nil
		})
		start(env)
		ktest.Create(env, sample.RC(3))
		equal(t, "status", counts(env), "3, 2 labeled, 1 ready, 1 available")
		env.Settle()
		scale(env, 1)
		equal(t, "Pods", podsWhere(env, controlled), "orphan")
		env.Settle()
		ktest.Edit(env, "orphan", func(p *corev1.Pod) { p.Labels = nil })
		equal(t, "status", counts(env), "1, 1 labeled, 0 ready, 0 available")
	})
}

func TestEndpointsSurviveEveryFaultWithNoPodListedTwice(t *testing.T) {
	explore(t, "endpoints", func(t testing.TB, env *ktest.Env) {
		ktest.Create(env, sample.Node("n", "east"))
		ktest.Create(env, sample.Pod("a", "n", "10.1.0.1"))
		env.Invariant(func(s ktest.Snapshot) error {
			if n := len(ktest.All[*discoveryv1.EndpointSlice](s)); n > 1 {
				return fmt.Errorf("there are %d slices", n)
			}
			return nil
		})
		start(env)
		ktest.Create(env, sample.Service("web"))
		wantEndpoints(t, env, "[8080] a", "[8080] a")
		ktest.Delete[*corev1.Pod](env, "a")
		wantEndpoints(t, env, "", "[8080] a(draining)")
		ktest.Delete[*corev1.Service](env, "web")
		equal(t, "objects left", len(ktest.List[endpoints](env))+len(ktest.List[*discoveryv1.EndpointSlice](env)), 0)
	})
}

func TestTokensSurviveEveryFault(t *testing.T) {
	explore(t, "serviceaccount", aTokenLivesAsLongAsItsAccount)
}
