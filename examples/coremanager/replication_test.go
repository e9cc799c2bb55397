package coremanager_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/examples/coremanager/internal/sample"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

type rc = *corev1.ReplicationController

func scale(env *ktest.Env, replicas int32) rc {
	return ktest.Edit(env, "web", func(rc rc) { rc.Spec.Replicas = &replicas })
}

func counts(env *ktest.Env) string {
	s := ktest.Get[rc](env, "web").Status
	return fmt.Sprintf("%d, %d labeled, %d ready, %d available", s.Replicas, s.FullyLabeledReplicas, s.ReadyReplicas, s.AvailableReplicas)
}

func controlled(pod *corev1.Pod) bool { return metav1.GetControllerOf(pod) != nil }

func TestPodsThatEndAreReplaced(t *testing.T) {
	onBoth(t, "replication", func(t testing.TB, env *ktest.Env) {
		start(env)
		web := ktest.Create(env, sample.RC(3))
		pods := ktest.List[*corev1.Pod](env)
		equal(t, "owned", metav1.IsControlledBy(pods[0], web), true)
		equal(t, "annotation", pods[0].Annotations["team"], "shop")
		ktest.Delete[*corev1.Pod](env, pods[0].Name)
		ktest.EditStatus(env, pods[1].Name, func(p *corev1.Pod) { p.Status.Phase = corev1.PodFailed })
		ktest.EditStatus(env, pods[2].Name, sample.Ready)
		equal(t, "Pods, with the failed one", len(ktest.List[*corev1.Pod](env)), 4)
		equal(t, "status", counts(env), "3, 3 labeled, 1 ready, 1 available")
		web = scale(env, 1)
		equal(t, "observed generation", web.Status.ObservedGeneration, web.Generation)
		equal(t, "status", counts(env), "1, 1 labeled, 1 ready, 1 available")
	})
}

func TestCountsAreExactWithNoNewsOfAnyPod(t *testing.T) {
	onBoth(t, "replication", func(t testing.TB, env *ktest.Env) {
		start(env)
		release := env.HoldWatch("pods")
		ktest.Create(env, sample.RC(7))
		scale(env, 9)
		scale(env, 4)
		scale(env, 5)
		release()
		equal(t, "Pods", len(ktest.List[*corev1.Pod](env)), 5)
		equal(t, "creates", countWrites(env, "create", "pods"), 10)
		equal(t, "deletes", countWrites(env, "delete", "pods"), 5)
	})
}

func TestALostResponseMakesNoExtraPod(t *testing.T) {
	onBoth(t, "replication", func(t testing.TB, env *ktest.Env) {
		start(env)
		defer env.HoldWatch("pods")()
		env.Fail(ktest.Failure{Verb: "create", Resource: "pods", Times: 2, LoseResponse: true})
		ktest.Create(env, sample.RC(3))
		equal(t, "creates", countWrites(env, "create", "pods"), 3)
		equal(t, "status", counts(env), "3, 3 labeled, 0 ready, 0 available")
	})
}

func TestOrphansAreAdoptedAndStraysReleased(t *testing.T) {
	onBoth(t, "replication", func(t testing.TB, env *ktest.Env) {
		start(env)
		rival := ktest.Create(env, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "rival"}})
		ktest.Create(env, sample.With(sample.Pod("foreign", "a"), func(p *corev1.Pod) {
			p.OwnerReferences = append(p.OwnerReferences, *metav1.NewControllerRef(rival, corev1.SchemeGroupVersion.WithKind("ConfigMap")))
		}))
		ktest.Create(env, sample.With(sample.Pod("finished", "a"), func(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded }))
		ktest.Create(env, sample.Pod("orphan", "a"))
		ktest.Create(env, sample.RC(1))
		equal(t, "Pods with a controller", podsWhere(env, controlled), "foreign orphan")
		equal(t, "status", counts(env), "1, 0 labeled, 1 ready, 1 available")

		stray := ktest.Edit(env, "orphan", func(p *corev1.Pod) { p.Labels["app"] = "debug" })
		equal(t, "the stray is controlled", controlled(stray), false)
		equal(t, "status with its replacement", counts(env), "1, 1 labeled, 0 ready, 0 available")
		ktest.Edit(env, "orphan", func(p *corev1.Pod) { p.Labels["app"] = "web" })
		equal(t, "Pods with a controller, once it is back", podsWhere(env, controlled), "foreign orphan")
	})
}

func TestPodsThatADeleteOrphansAreNeitherTakenBackNorReplaced(t *testing.T) {
	inMemory(t, "replication", func(t testing.TB, env *ktest.Env) {
		start(env)
		ktest.Create(env, sample.RC(2))
		env.ClearHistory()
		release := env.HoldWatch("replicationcontrollers")
		ktest.Delete[rc](env, "web", controller.DeleteOptions{PropagationPolicy: metav1.DeletePropagationOrphan})
		release()
		equal(t, "Pods", len(ktest.List[*corev1.Pod](env)), 2)
		// The owner's status may count down: that depends on whether a pass meets it while it is being deleted.
		toPods := slices.DeleteFunc(env.Writes(), func(r ktest.Request) bool { return r.Resource != "pods" })
		equal(t, "writes to Pods", len(toPods), 0)
	})
}

func TestAQuotaCostsOneBatchAndShowsInTheStatus(t *testing.T) {
	var quota, used atomic.Int32
	quota.Store(4)
	inMemory(t, "replication", func(t testing.TB, env *ktest.Env) {
		start(env)
		web := ktest.Create(env, sample.RC(100))
		equal(t, "creates, in batches of 1, 2 and 4", countWrites(env, "create", "pods"), 7)
		equal(t, "replicas", web.Status.Replicas, 4)
		equal(t, "failure", slices.ContainsFunc(web.Status.Conditions, func(c corev1.ReplicationControllerCondition) bool {
			return c.Type == corev1.ReplicationControllerReplicaFailure && c.Reason == "FailedCreate"
		}), true)
		equal(t, "Event", hasEvent(env, "FailedCreate", "over quota"), true)
		env.ClearHistory()
		env.Advance(time.Minute)
		equal(t, "writes of the retries, one each", len(env.Writes()), len(env.Passes()))
		equal(t, "Events for them all", len(slices.DeleteFunc(env.Events(), func(e *corev1.Event) bool { return e.Reason != "FailedCreate" })), 1)

		scale(env, 6)
		quota.Store(math.MaxInt32)
		env.Advance(time.Hour)
		web = ktest.Get[rc](env, "web")
		equal(t, "replicas", web.Status.Replicas, 6)
		equal(t, "conditions", len(web.Status.Conditions), 0)
	}, ktest.Retries(0), ktest.Admit(func(_ context.Context, c apiserver.Change) error {
		if c.Verb == "create" && c.Resource.Resource == "pods" && used.Add(1) > quota.Load() {
			return errors.New("over quota")
		}
		return nil
	}))
}

func TestAFailedDeleteShowsInTheStatus(t *testing.T) {
	inMemory(t, "replication", func(t testing.TB, env *ktest.Env) {
		start(env)
		ktest.Create(env, sample.RC(1))
		undo := env.Fail(ktest.Failure{Verb: "delete", Resource: "pods"})
		equal(t, "reason", scale(env, 0).Status.Conditions[0].Reason, "FailedDelete")
		undo()
		equal(t, "conditions", len(ktest.Get[rc](env, "web").Status.Conditions), 0)
	})
}

func TestAPodIsAvailableAfterMinReadySeconds(t *testing.T) {
	inMemory(t, "replication", func(t testing.TB, env *ktest.Env) {
		start(env)
		ktest.Create(env, sample.Pod("early", "a"))
		env.Advance(10 * time.Second)
		ktest.Create(env, sample.Pod("late", "a"))
		ktest.Create(env, sample.With(sample.RC(2), func(rc rc) { rc.Spec.MinReadySeconds = 30 }))
		env.Advance(19 * time.Second)
		equal(t, "status", counts(env), "2, 0 labeled, 2 ready, 0 available")
		env.Advance(time.Second)
		equal(t, "status", counts(env), "2, 0 labeled, 2 ready, 1 available")
		env.Advance(10 * time.Second)
		equal(t, "status", counts(env), "2, 0 labeled, 2 ready, 2 available")
	})
}

func TestTheLongestNameGetsItsPods(t *testing.T) {
	onBoth(t, "replication", func(t testing.TB, env *ktest.Env) {
		start(env)
		for _, name := range []string{strings.Repeat("a", 253), strings.Repeat("b", 251) + ".b"} {
			long := ktest.Create(env, sample.With(sample.RC(1), func(rc rc) { rc.Name = name }))
			equal(t, "replicas", long.Status.Replicas, 1)
		}
	})
}
