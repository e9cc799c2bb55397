package store_test

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/conditions"
	"github.com/evenkeel-dev/evenkeel/examples/store"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

func TestImageStorageAndReplicasCanChangeAtOnce(t *testing.T) {
	withStore(t, func(t testing.TB, env *ktest.Env) {
		env.Invariant(atLeastUp(2))
		env.Invariant(highestFirst)
		env.Invariant(claimsFirst)
		equal(t, "reason", reason(edit(env, image("v2"), storage("2Gi"), replicas(4))), "Reconciled")
		equal(t, "images", images(env), "v2 v2 v2 v2")
		equal(t, "capacities", capacities(env), "2Gi 2Gi 2Gi 2Gi")
	})
}

func TestStorageCanGrowWhileAnUpgradeIsStuck(t *testing.T) {
	withStore(t, func(t testing.TB, env *ktest.Env) {
		env.Invariant(atLeastUp(2))
		env.FailPods(func(pod *Pod) bool { return pod.Name == "db-1" && imageOf(pod) == "v2" })
		edit(env, image("v2"))
		before := podUIDs(env)
		edit(env, storage("2Gi"))
		equal(t, "the template's size", templateSize(env), "2Gi")
		equal(t, "Pods", podUIDs(env), before)
		edit(env, image("v1"))
		equal(t, "images", images(env), "v1 v1 v1")
	})
}

func TestARefusedExpansionShowsAndHoldsUpNothingElse(t *testing.T) {
	withStore(t, func(t testing.TB, env *ktest.Env) {
		env.Invariant(claimsFirst)
		allowExpansion(env, false)
		s := edit(env, storage("2Gi"), image("v2"), replicas(4))
		equal(t, "reason", reason(s), "ExpansionRefused")
		equal(t, "degraded", conditions.IsTrue(s.Status.Conditions, conditions.Degraded), true)
		contains(t, ready(s).Message, "data-db-0", "resize")
		equal(t, "images", images(env), "v2 v2 v2 v2")
		equal(t, "the template's size", templateSize(env), "1Gi")

		allowExpansion(env, true)
		env.Advance(6 * time.Minute)
		equal(t, "reason", reason(db(env)), "Reconciled")
		equal(t, "capacities", capacities(env), "2Gi 2Gi 2Gi 2Gi")
	})
}

// stall keeps a claim from growing, as a storage driver that reports this condition.
func stall(env *ktest.Env, claim string, why corev1.PersistentVolumeClaimConditionType) {
	ktest.EditStatus(env, claim, func(c *Claim) {
		c.Status.Conditions = []corev1.PersistentVolumeClaimCondition{{Type: why, Status: corev1.ConditionTrue, Message: "the pool is full"}}
	})
}

func TestAnExpansionThatTheDriverRefusesShowsToo(t *testing.T) {
	withStore(t, func(t testing.TB, env *ktest.Env) {
		stall(env, "data-db-1", corev1.PersistentVolumeClaimControllerResizeError)
		s := edit(env, storage("2Gi"))
		equal(t, "reason", reason(s), "ExpansionRefused")
		contains(t, ready(s).Message, "data-db-1", "the pool is full")
		ktest.EditStatus(env, "data-db-1", func(c *Claim) { c.Status.Conditions = nil })
		equal(t, "reason", reason(db(env)), "Reconciled")
	})
}

func TestAClaimLeftByAScaleDownIsExpandedButNotWaitedFor(t *testing.T) {
	withStore(t, func(t testing.TB, env *ktest.Env) {
		edit(env, replicas(2))
		stall(env, "data-db-2", corev1.PersistentVolumeClaimFileSystemResizePending)
		equal(t, "reason", reason(edit(env, storage("2Gi"))), "Reconciled")
		equal(t, "request", ktest.Get[*Claim](env, "data-db-2").Spec.Resources.Requests.Storage().String(), "2Gi")
		equal(t, "reason once it is in use", reason(edit(env, replicas(3))), "Expanding")
	})
}

func TestAClaimIsExpandedOnlyOnceItIsBound(t *testing.T) {
	t.Parallel()
	ktest.Run(t, func(t testing.TB, env *ktest.Env) {
		ktest.Create(env, newClass())
		env.Start(store.Setup)
		ktest.Create(env, newStore("db", 1))
		equal(t, "reason", reason(edit(env, storage("2Gi"))), "PodNotReady")
		equal(t, "the template's size", templateSize(env), "2Gi")
		claim := ktest.EditStatus(env, "data-db-0", func(c *Claim) {
			c.Status.Phase, c.Status.Capacity = corev1.ClaimBound, c.Spec.Resources.Requests
		})
		equal(t, "request", claim.Spec.Resources.Requests.Storage().String(), "2Gi")
	}, inMemory(ktest.StandInsFor(ktest.StatefulSets, ktest.Pods))...)
}

func TestAClaimThatIsLargerAlreadyStaysSo(t *testing.T) {
	withStore(t, func(t testing.TB, env *ktest.Env) {
		ktest.Edit(env, "data-db-1", func(c *Claim) { c.Spec.Resources.Requests[corev1.ResourceStorage] = resource.MustParse("5Gi") })
		equal(t, "reason", reason(edit(env, storage("2Gi"))), "Reconciled")
		equal(t, "capacities", capacities(env), "2Gi 5Gi 2Gi")
	})
}

func TestAnotherSpellingOfTheSizeChangesNothing(t *testing.T) {
	withStore(t, func(t testing.TB, env *ktest.Env) {
		set, pods := ktest.Get[*StatefulSet](env, "db").UID, podUIDs(env)
		for _, size := range []string{`"1024Mi"`, `1073741824`, `"1073741824"`, `"1.0Gi"`} {
			equal(t, "refusal", patchSpec(env, "db", `{"storage": `+size+`}`), "")
			env.Settle()
			equal(t, "reason", reason(db(env)), "Reconciled")
		}
		equal(t, "the StatefulSet", ktest.Get[*StatefulSet](env, "db").UID, set)
		equal(t, "Pods", podUIDs(env), pods)
		for _, w := range env.Writes() {
			equal(t, "a claim was written", strings.HasPrefix(w.Resource, "persistentvolumeclaims"), false)
		}
	})
}

// restoredClaim has the name by which a StatefulSet finds it, and none of its labels.
func restoredClaim(name string) *Claim {
	return &Claim{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes:      []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		StorageClassName: new("disk"),
		Resources:        corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
	}}
}

func TestAClaimThatWasRestoredByHandIsExpandedToo(t *testing.T) {
	withStore(t, func(t testing.TB, env *ktest.Env) {
		for _, name := range []string{"data-db-3", "data-db-copy", "db-0"} {
			ktest.Create(env, restoredClaim(name))
		}
		edit(env, replicas(4), storage("2Gi"))
		equal(t, "capacities", capacities(env), "2Gi 2Gi 2Gi 2Gi 1Gi 1Gi")
	})
}

func TestTheClaimsOfSomeoneElsesStatefulSetAreLeftAlone(t *testing.T) {
	withStore(t, func(t testing.TB, env *ktest.Env) {
		ktest.Edit(env, "db", func(s *StatefulSet) { s.OwnerReferences = nil })
		equal(t, "reason", reason(edit(env, storage("2Gi"))), "NotOwned")
		equal(t, "capacities", capacities(env), "1Gi 1Gi 1Gi")
	})
}
