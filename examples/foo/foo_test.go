package foo_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/conditions"
	"github.com/evenkeel-dev/evenkeel/examples/foo"
	"github.com/evenkeel-dev/evenkeel/examples/foo/v1alpha1"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

// A test starts the program's own Setup, changes something, and looks at the
// result. Each helper returns when the controller has nothing left to do.
func TestTheDeploymentFollowsTheFoo(t *testing.T) {
	onBoth(t, func(t testing.TB, env *ktest.Env) {
		env.Start(foo.Setup)
		ktest.Create(env, newFoo("site", 1))
		ktest.Edit(env, "site", func(f *v1alpha1.Foo) { f.Spec.Replicas = new(int32(3)) })
		if d := ktest.Get[*appsv1.Deployment](env, "site"); *d.Spec.Replicas != 3 {
			t.Errorf("replicas = %d, want 3", *d.Spec.Replicas)
		}
	})
}

func TestAFooOwnsOneLabelledNginxDeployment(t *testing.T) {
	onBoth(t, func(t testing.TB, env *ktest.Env) {
		env.Start(foo.Setup)
		f := newFoo("site", 2)
		f.Spec.DeploymentName = "web"
		f = ktest.Create(env, f)

		d := ktest.Get[*appsv1.Deployment](env, "web")
		equal(t, "owned", metav1.IsControlledBy(d, f), true)
		equal(t, "image", d.Spec.Template.Spec.Containers[0].Image, "nginx:latest")
		for _, labels := range []map[string]string{d.Labels, d.Spec.Selector.MatchLabels, d.Spec.Template.Labels} {
			equal(t, "labels", fmt.Sprint(labels), "map[app:nginx controller:site]")
		}
	})
}

// Load reads manifests, and StandIns plays the controllers that the cluster lacks.
func TestTheExampleManifestBecomesReady(t *testing.T) {
	onBoth(t, func(t testing.TB, env *ktest.Env) {
		env.Start(foo.Setup)
		env.Load("example.yaml")

		f := ktest.Get[*v1alpha1.Foo](env, "site")
		wantState(t, f, conditions.Ready)
		equal(t, "availableReplicas", f.Status.AvailableReplicas, 2)
		equal(t, "observedGeneration", f.Status.ObservedGeneration, f.Generation)
	}, ktest.StandIns())
}

// Without stand-ins, the test reports each stage of a rollout itself.
func TestReadyWaitsForTheWholeRollout(t *testing.T) {
	onBoth(t, func(t testing.TB, env *ktest.Env) {
		report := func(replicas, updated, available int32) *v1alpha1.Foo {
			ktest.EditStatus(env, "site", func(d *appsv1.Deployment) {
				d.Status = appsv1.DeploymentStatus{
					ObservedGeneration: d.Generation,
					Replicas:           replicas, UpdatedReplicas: updated, ReadyReplicas: available, AvailableReplicas: available,
				}
			})
			return ktest.Get[*v1alpha1.Foo](env, "site")
		}
		env.Start(foo.Setup)
		wantState(t, ktest.Create(env, newFoo("site", 2)), conditions.Progressing)
		equal(t, "message", ready(report(2, 2, 1)).Message, "1 of 2 replicas are available")
		wantState(t, report(2, 2, 2), conditions.Ready)

		// The template is changed and repaired. The Pods are of neither generation yet.
		ktest.Edit(env, "site", func(d *appsv1.Deployment) { d.Spec.Template.Spec.Containers[0].Image = "httpd" })
		equal(t, "before the rollout", ready(ktest.Get[*v1alpha1.Foo](env, "site")).Reason, "RollingOut")
		wantState(t, report(2, 1, 2), conditions.Progressing)
		wantState(t, report(2, 2, 2), conditions.Ready)

		wantState(t, ktest.Edit(env, "site", func(f *v1alpha1.Foo) { f.Spec.Replicas = new(int32(1)) }), conditions.Progressing)
		wantState(t, report(2, 2, 2), conditions.Progressing)
		wantState(t, report(1, 1, 1), conditions.Ready)
	})
}

func TestANewFooCostsThreeWritesAndARestartNone(t *testing.T) {
	onBoth(t, func(t testing.TB, env *ktest.Env) {
		env.Start(foo.Setup)
		ktest.Create(env, newFoo("site", 1))
		equal(t, "writes", len(env.Writes()), 3) // the finalizer, the Deployment and the status
		for _, write := range env.Writes() {
			if write.Code/100 != 2 {
				t.Errorf("a write failed: %v", write)
			}
		}

		env.ClearHistory()
		env.Restart()
		equal(t, "passes after a restart", len(env.Passes()), 1)
		equal(t, "writes after a restart", len(env.Writes()), 0)
	})
}

func TestDriftIsRepairedAndAdditionsStay(t *testing.T) {
	onBoth(t, func(t testing.TB, env *ktest.Env) {
		env.Start(foo.Setup)
		ktest.Create(env, newFoo("site", 2))

		d := ktest.Edit(env, "site", func(d *appsv1.Deployment) {
			d.Spec.Replicas = new(int32(9))
			d.Spec.Template.Spec.Containers[0].Image = "httpd"
			d.Labels = map[string]string{"team": "web"}
		})
		equal(t, "replicas", *d.Spec.Replicas, 2)
		equal(t, "image", d.Spec.Template.Spec.Containers[0].Image, "nginx:latest")
		equal(t, "labels", fmt.Sprint(d.Labels), "map[app:nginx controller:site team:web]")
	})
}

func TestADeletedDeploymentComesBack(t *testing.T) {
	onBoth(t, func(t testing.TB, env *ktest.Env) {
		env.Start(foo.Setup)
		ktest.Create(env, newFoo("site", 1))
		old := ktest.Get[*appsv1.Deployment](env, "site")

		ktest.Delete[*appsv1.Deployment](env, "site")
		if ktest.Get[*appsv1.Deployment](env, "site").UID == old.UID {
			t.Error("the Deployment is still the old one")
		}
	})
}

func TestReplicasAreLeftToOthersIfTheFooNamesNone(t *testing.T) {
	onBoth(t, func(t testing.TB, env *ktest.Env) {
		env.Start(foo.Setup)
		f := newFoo("site", 0)
		f.Spec.Replicas = nil
		ktest.Create(env, f)

		d := ktest.Edit(env, "site", func(d *appsv1.Deployment) { d.Spec.Replicas = new(int32(5)) })
		equal(t, "replicas", *d.Spec.Replicas, 5)
		equal(t, "availableReplicas", ktest.Get[*v1alpha1.Foo](env, "site").Status.AvailableReplicas, 5)
	}, ktest.StandIns())
}

func TestARenameRemovesTheOldDeployment(t *testing.T) {
	onBoth(t, func(t testing.TB, env *ktest.Env) {
		env.Start(foo.Setup)
		ktest.Create(env, newFoo("site", 1))

		ktest.Edit(env, "site", func(f *v1alpha1.Foo) { f.Spec.DeploymentName = "web" })
		equal(t, "the old one exists", ktest.Exists[*appsv1.Deployment](env, "site"), false)
		equal(t, "the new one exists", ktest.Exists[*appsv1.Deployment](env, "web"), true)
	})
}

// A fake is made inside the body. After it changes, Settle retries what failed.
func TestAFooStaysUntilItsCleanupSucceeds(t *testing.T) {
	onBoth(t, func(t testing.TB, env *ktest.Env) {
		var mended, cleaned atomic.Bool
		env.Start(foo.WithCleanup(func(context.Context, *v1alpha1.Foo) error {
			if !mended.Load() {
				return errors.New("the DNS service is down")
			}
			cleaned.Store(true)
			return nil
		}))
		f := ktest.Create(env, newFoo("site", 1))
		equal(t, "finalizers", fmt.Sprint(f.Finalizers), "[foos.samplecontroller.example.com/finalizer]")

		ktest.Delete[*v1alpha1.Foo](env, "site")
		wantState(t, ktest.Get[*v1alpha1.Foo](env, "site"), conditions.Progressing, conditions.Degraded)
		equal(t, "the Deployment exists", ktest.Exists[*appsv1.Deployment](env, "site"), true)

		mended.Store(true)
		env.Settle()
		equal(t, "cleaned", cleaned.Load(), true)
		equal(t, "the Foo exists", ktest.Exists[*v1alpha1.Foo](env, "site"), false)
		equal(t, "the Deployment exists", ktest.Exists[*appsv1.Deployment](env, "site"), false)
	})
}

func TestSyncedIsSentOnlyForAChange(t *testing.T) {
	onBoth(t, func(t testing.TB, env *ktest.Env) {
		env.Start(foo.Setup)
		ktest.Create(env, newFoo("site", 1))
		ktest.Edit(env, "site", func(f *v1alpha1.Foo) { f.Labels = map[string]string{"team": "web"} })
		equal(t, "Events", countEvents(env, "Normal", "Synced"), 1)

		ktest.Edit(env, "site", func(f *v1alpha1.Foo) { f.Spec.Replicas = new(int32(2)) })
		equal(t, "Events", countEvents(env, "Normal", "Synced"), 2)
	})
}

// Objects can be made before the start, too.
func TestSomeoneElsesDeploymentIsLeftAloneUntilItGoes(t *testing.T) {
	onBoth(t, func(t testing.TB, env *ktest.Env) {
		theirs := ktest.Create(env, foreignDeployment("site"))
		env.Start(foo.Setup)

		f := ktest.Create(env, newFoo("site", 1))
		wantState(t, f, conditions.Degraded)
		equal(t, "reason", ready(f).Reason, "ErrResourceExists")
		equal(t, "warned", countEvents(env, "Warning", "ErrResourceExists") > 0, true)
		equal(t, "their version", ktest.Get[*appsv1.Deployment](env, "site").ResourceVersion, theirs.ResourceVersion)

		ktest.Delete[*appsv1.Deployment](env, "site")
		wantState(t, ktest.Get[*v1alpha1.Foo](env, "site"), conditions.Ready)
	}, ktest.StandIns(), ktest.Retries(0))
}

func TestTwoFoosDoNotFightOverADeployment(t *testing.T) {
	onBoth(t, func(t testing.TB, env *ktest.Env) {
		env.Start(foo.Setup)
		ktest.Create(env, newFoo("site", 1))
		second := newFoo("second", 3)
		second.Spec.DeploymentName = "site"
		wantState(t, ktest.Create(env, second), conditions.Degraded)

		ktest.Delete[*v1alpha1.Foo](env, "site")
		equal(t, "replicas", *ktest.Get[*appsv1.Deployment](env, "site").Spec.Replicas, 3)
	})
}

// Reconcile runs a single pass and returns its result.
func TestAnEmptyDeploymentNameIsAPermanentError(t *testing.T) {
	onBoth(t, func(t testing.TB, env *ktest.Env) {
		f := newFoo("site", 1)
		f.Spec.DeploymentName = ""
		ktest.Create(env, f)

		pass := ktest.Reconcile[*v1alpha1.Foo](env, "site", foo.Setup)
		equal(t, "error", fmt.Sprint(pass.Err), "spec.deploymentName is empty")
		equal(t, "time until a retry", pass.Next, 0)
		wantState(t, ktest.Get[*v1alpha1.Foo](env, "site"), conditions.Degraded)
	})
}

func TestAFailedWriteIsRetried(t *testing.T) {
	onBoth(t, func(t testing.TB, env *ktest.Env) {
		env.Start(foo.Setup)
		undo := env.Fail(ktest.Failure{Verb: "apply", Resource: "deployments"})
		wantState(t, ktest.Create(env, newFoo("site", 1)), conditions.Progressing, conditions.Degraded)
		undo()
		wantState(t, ktest.Get[*v1alpha1.Foo](env, "site"), conditions.Ready)
	}, ktest.StandIns())
}

// Virtual time exists only in memory.
func TestAReadyFooCostsNothingForADay(t *testing.T) {
	t.Parallel()
	ktest.Run(t, func(t testing.TB, env *ktest.Env) {
		env.Start(foo.Setup)
		ktest.Create(env, newFoo("site", 1))
		env.ClearHistory()
		env.Advance(24 * time.Hour)
		equal(t, "passes", len(env.Passes()), 0)
	}, ktest.CRDs("deploy/crd.yaml"), ktest.StandIns())
}
