package store_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/evenkeel-dev/evenkeel/conditions"
	"github.com/evenkeel-dev/evenkeel/examples/store"
	v1 "github.com/evenkeel-dev/evenkeel/examples/store/v1"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

func TestTheExampleBecomesReadyAndThenCostsNothing(t *testing.T) {
	t.Parallel()
	ktest.Run(t, func(t testing.TB, env *ktest.Env) {
		env.Start(store.Setup)
		env.Load("example.yaml")
		equal(t, "reason", reason(db(env)), "Reconciled")
		equal(t, "ready", db(env).Status.ReadyReplicas, 3)
		equal(t, "the peers' address", ktest.Get[*corev1.Service](env, ktest.Get[*StatefulSet](env, "db").Spec.ServiceName).Spec.ClusterIP, "None")
		equal(t, "disruptions allowed", ktest.Get[*policyv1.PodDisruptionBudget](env, "db").Status.DisruptionsAllowed, 1)
		clients := labels.SelectorFromSet(ktest.Get[*corev1.Service](env, "db").Spec.Selector)
		equal(t, "clients reach a replica", clients.Matches(labels.Set(ktest.Get[*Pod](env, "db-0").Labels)), true)
		backup := ktest.Get[*batchv1.CronJob](env, "db").Spec.JobTemplate.Spec.Template
		equal(t, "clients reach a backup's Pod", clients.Matches(labels.Set(backup.Labels)), false)

		env.ClearHistory()
		env.Advance(24 * time.Hour)
		equal(t, "passes", len(env.Passes()), 0)
		env.Restart()
		equal(t, "writes", len(env.Writes()), 0)
	}, inMemory()...)
}

func TestStoresInOneNamespaceLeaveEachOtherAlone(t *testing.T) {
	withStore(t, func(t testing.TB, env *ktest.Env) {
		ktest.Create(env, newStore("db-2", 1))
		edit(env, image("v2"), storage("2Gi"))
		equal(t, "images", images(env), "v2 v2 v2 v1")
		equal(t, "capacities", capacities(env), "2Gi 2Gi 2Gi 1Gi")
	})
}

func TestADeletedStoreLeavesItsDataToTheNextOfItsName(t *testing.T) {
	withStore(t, func(t testing.TB, env *ktest.Env) {
		edit(env, storage("2Gi"))
		ktest.Delete[*v1.Store](env, "db")
		equal(t, "images", images(env), "")
		equal(t, "reason", reason(ktest.Create(env, newStore("db", 4))), "Reconciled")
		equal(t, "capacities", capacities(env), "2Gi 2Gi 2Gi 1Gi")
	})
}

func TestBackupsCanBeTurnedOnAndOffWhileAnUpgradeIsStuck(t *testing.T) {
	withStore(t, func(t testing.TB, env *ktest.Env) {
		env.FailPods(running("bad"))
		edit(env, image("bad"), schedule("@daily"))
		equal(t, "schedule", ktest.Get[*batchv1.CronJob](env, "db").Spec.Schedule, "@daily")
		edit(env, schedule(""))
		equal(t, "the CronJob exists", ktest.Exists[*batchv1.CronJob](env, "db"), false)
	})
}

func TestABadScheduleIsReportedAndStopsNeitherBackupsNorUpgrades(t *testing.T) {
	withStore(t, func(t testing.TB, env *ktest.Env) {
		edit(env, schedule("@daily"))
		s := edit(env, schedule("at dawn"), image("v2"), storage("2Gi"))
		equal(t, "degraded", conditions.IsTrue(s.Status.Conditions, conditions.Degraded), true)
		contains(t, ready(s).Message, "schedule", "at dawn")
		equal(t, "schedule", ktest.Get[*batchv1.CronJob](env, "db").Spec.Schedule, "@daily")
		equal(t, "images", images(env), "v2 v2 v2")
		equal(t, "the template's size", templateSize(env), "2Gi")
		equal(t, "reason", reason(edit(env, schedule("@hourly"))), "Reconciled")
	})
}

func TestThePasswordNeverChangesAndIsOnlyInItsSecret(t *testing.T) {
	withStore(t, func(t testing.TB, env *ktest.Env) {
		first := password(env)
		env.Restart()
		edit(env, image("v2"), storage("2Gi"), schedule("@daily"))
		equal(t, "password", password(env), first)
		equal(t, "status.passwordSecret", db(env).Status.PasswordSecret, "db-password")

		all := fmt.Sprint(db(env), env.Logs(), env.Events(), ktest.List[*Pod](env), ktest.List[*corev1.ConfigMap](env), ktest.List[*batchv1.CronJob](env))
		equal(t, "it has leaked", strings.Contains(all, first) || strings.Contains(all, base64.StdEncoding.EncodeToString([]byte(first))), false)

		ktest.Create(env, newStore("other", 1))
		equal(t, "another Store has it too", string(ktest.Get[*corev1.Secret](env, "other-password").Data["password"]) == first, false)
	})
}

func TestALostPasswordIsNotMadeAgainAndNoPodRestartsWithoutIt(t *testing.T) {
	withStore(t, func(t testing.TB, env *ktest.Env) {
		ktest.Delete[*corev1.Secret](env, "db-password")
		env.Restart()
		equal(t, "reason", reason(edit(env, image("v2"))), "PasswordLost")
		equal(t, "images", images(env), "v1 v1 v1")

		ktest.Create(env, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "db-password"}, StringData: map[string]string{"password": "restored"}})
		equal(t, "images", images(env), "v2 v2 v2")
		equal(t, "password", password(env), "restored")
	})
}

func TestANewStoreDoesNotTakeThePasswordOfOneThatIsGoing(t *testing.T) {
	withStore(t, func(t testing.TB, env *ktest.Env) {
		first := password(env)
		ktest.Edit(env, "db-password", func(s *corev1.Secret) { s.Finalizers = []string{"example.com/slow"} })
		ktest.Delete[*v1.Store](env, "db")
		equal(t, "reason", reason(ktest.Create(env, newStore("db", 1))), "NotOwned")
		ktest.Edit(env, "db-password", func(s *corev1.Secret) { s.Finalizers = nil })
		equal(t, "reason", reason(db(env)), "Reconciled")
		equal(t, "the password is the old one", password(env) == first, false)
	})
}
