package store_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"os"
	"os/exec"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/examples/store"
	v1 "github.com/evenkeel-dev/evenkeel/examples/store/v1"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

var (
	all     = flag.Bool("all", false, "explore every sort of fault in each test, which takes a few minutes")
	planted = flag.Bool("planted", false, "run TestPlantedBug, which fails")
	// The command that Explore prints for a replay has neither flag.
	replaying = os.Getenv("KTEST_REPLAY") != ""
)

// explore runs body again for a crash before and after each write and, with -all, for every other fault.
func explore(t *testing.T, body func(testing.TB, *ktest.Env)) {
	t.Parallel()
	opts := inMemory()
	if !*all && !replaying {
		opts = append(opts, ktest.Combinations(2, 1),
			ktest.Except(ktest.FailedWrites, ktest.LaggingWatches, ktest.Relists, ktest.EarlySteps, ktest.LeaderChanges))
	}
	ktest.Explore(t, body, opts...)
}

func TestCreationAndDeletionSurviveFaults(t *testing.T) {
	explore(t, func(t testing.TB, env *ktest.Env) {
		var first []byte
		env.Invariant(func(s ktest.Snapshot) error {
			for _, secret := range ktest.All[*corev1.Secret](s) {
				if first == nil {
					first = secret.Data["password"]
				} else if !bytes.Equal(secret.Data["password"], first) {
					return errors.New("the password has changed")
				}
			}
			return nil
		})
		env.Start(store.Setup)
		s := newStore("db", 1)
		s.Spec.Backup.Schedule = "@daily"
		equal(t, "reason", reason(ktest.Create(env, s)), "Reconciled")
		edit(env, schedule(""))
		equal(t, "the CronJob exists", ktest.Exists[*batchv1.CronJob](env, "db"), false)
		ktest.Delete[*v1.Store](env, "db")
		equal(t, "images", images(env), "")
	})
}

func TestABadUpgradeAndItsRevertSurviveFaults(t *testing.T) {
	if !*all && !replaying {
		t.Skip("it is slow; run it with -all")
	}
	explore(t, func(t testing.TB, env *ktest.Env) {
		start(t, env, store.Setup, 2)
		env.Invariant(atLeastUp(1))
		env.FailPods(func(pod *Pod) bool { return pod.Name == "db-0" && imageOf(pod) == "v2" })
		edit(env, image("v2"))
		equal(t, "images", images(env), "(v2) v2")
		edit(env, image("v1"))
		equal(t, "images", images(env), "v1 v1")
	})
}

func TestMoreStorageKeepsThePodsUnderFaults(t *testing.T) {
	explore(t, func(t testing.TB, env *ktest.Env) {
		start(t, env, store.Setup, 1)
		env.Together(func() { restartByHand(env) }) // If the replacement lost this annotation, the Pod would be outdated.
		env.Settle()
		env.Invariant(atLeastUp(1))
		env.Invariant(claimsFirst)
		equal(t, "reason", reason(edit(env, storage("2Gi"))), "Reconciled")
		equal(t, "capacities", capacities(env), "2Gi")
		equal(t, "the template's size", templateSize(env), "2Gi")
	})
}

func upgradeInOrder(setup func(*controller.Manager) error) func(testing.TB, *ktest.Env) {
	return func(t testing.TB, env *ktest.Env) {
		start(t, env, setup, 2)
		waitForALowerPod(t, env)
	}
}

func TestTheUpgradeOrderSurvivesFaults(t *testing.T) { explore(t, upgradeInOrder(store.Setup)) }

// forgetful plants a bug in the real reconciler: the current revision is kept in memory, and not in the status.
// A new process then takes any Pod that is down for the victim of a bad upgrade, and replaces it out of turn.
func forgetful(m *controller.Manager) error {
	config := store.Config(m)
	correct, revision := config.Reconciler, ""
	config.Reconciler = reconcile.Func[*v1.Store](func(ctx context.Context, s *v1.Store) error {
		s.Status.CurrentRevision = revision
		err := correct.Reconcile(ctx, s)
		revision, s.Status.CurrentRevision = s.Status.CurrentRevision, ""
		return err
	})
	_, err := controller.New(m, config)
	return err
}

func TestPlantedBug(t *testing.T) {
	if !*planted && !replaying {
		t.Skip("it is meant to fail; run it with -planted")
	}
	explore(t, upgradeInOrder(forgetful))
}

func TestExploreCatchesABugInTheUpgradeOrderThatRunMisses(t *testing.T) {
	t.Parallel()
	ktest.Run(t, upgradeInOrder(forgetful), inMemory()...)
	report, err := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestPlantedBug$", "-planted").CombinedOutput()
	equal(t, "it failed", err != nil, true)
	_, story, _ := strings.Cut(string(report), "FAULT: ")
	contains(t, story, "a lower ordinal was upgraded first", "KTEST_REPLAY=")
}
