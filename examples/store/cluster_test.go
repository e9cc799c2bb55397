package store_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/evenkeel-dev/evenkeel/examples/store"
	v1 "github.com/evenkeel-dev/evenkeel/examples/store/v1"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
	"github.com/evenkeel-dev/evenkeel/testing/controlplane"
)

// plane starts when a test first needs it. Without its binaries, that test skips.
var plane = controlplane.Shared{Options: controlplane.Options{
	CRDs:        []string{"deploy/crd.yaml"},
	Controllers: []string{"statefulset", "garbagecollector", "disruption", "pvc-protection"},
}}

// Only the kubelet and the storage driver are stand-ins here.
func TestAStoreWorksWithKubernetesOwnControllersOnEachRelease(t *testing.T) {
	t.Parallel()
	t.Run("CRD", func(t *testing.T) { ktest.Run(t, checkTheCRD, ktest.OnCluster(&plane)) })
	t.Run("life", func(t *testing.T) {
		ktest.Run(t, lifeOnACluster, ktest.OnCluster(&plane), ktest.StandInsFor(ktest.Pods, ktest.Claims), ktest.RBAC(&rights))
	})
}

func lifeOnACluster(t testing.TB, env *ktest.Env) {
	name := longestName
	// after edits the Store and waits, since helpers do not wait for a real cluster's controllers.
	after := func(want string, changes ...change) {
		t.Helper()
		ktest.Edit(env, name, func(s *v1.Store) {
			for _, change := range changes {
				change(&s.Spec)
			}
		})
		var s *v1.Store
		var got string
		if wait.PollUntilContextTimeout(env.Context(), 100*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
			env.Settle()
			s = ktest.Get[*v1.Store](env, name)
			got = fmt.Sprintf("%s: %s, %s", reason(s), images(env), capacities(env))
			return got == want && s.Status.ObservedGeneration == s.Generation, nil
		}) != nil {
			t.Fatalf("got %q, want %q: %s", got, want, ready(s).Message)
		}
	}
	ktest.Create(env, newClass())
	env.Start(store.Setup)
	ktest.Create(env, newStore(name, 3))
	after("Reconciled: v1 v1 v1, 1Gi 1Gi 1Gi", schedule("@daily"))
	equal(t, "the CronJob exists", ktest.Exists[*batchv1.CronJob](env, name), true)

	env.FailPods(func(pod *Pod) bool { return pod.Name == name+"-1" && imageOf(pod) == "bad" })
	after("PodNotReady: v1 (bad) bad, 1Gi 1Gi 1Gi", image("bad"))
	after("Reconciled: v1 v1 v1, 1Gi 1Gi 1Gi", image("v1"))

	pods := podUIDs(env)
	after("Reconciled: v1 v1 v1, 2Gi 2Gi 2Gi", storage("2Gi"))
	set := ktest.Get[*StatefulSet](env, name)
	equal(t, "the template's size", sizeIn(set).String(), "2Gi")
	after("Reconciled: v1 v1 v1, 2Gi 2Gi 2Gi", storage("2147483648"))
	equal(t, "the StatefulSet", ktest.Get[*StatefulSet](env, name).UID, set.UID)
	equal(t, "Pods", podUIDs(env), pods)

	after("Reconciled: v2 v2, 3Gi 3Gi 3Gi", image("v2"), storage("3Gi"), replicas(2))
}
