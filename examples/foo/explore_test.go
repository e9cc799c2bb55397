package foo_test

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/evenkeel-dev/evenkeel/conditions"
	"github.com/evenkeel-dev/evenkeel/examples/foo"
	"github.com/evenkeel-dev/evenkeel/examples/foo/v1alpha1"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

// Explore runs the body again for every crash, failed write, slow watch and race.
func TestAFoosWholeLifeSurvivesEveryFault(t *testing.T) {
	t.Parallel()
	exploreLifeCycle(t)
}

func exploreLifeCycle(t *testing.T) {
	ktest.Explore(t, lifeCycle, ktest.CRDs("deploy/crd.yaml"), ktest.StandIns(), ktest.RBAC(&rights))
}

func lifeCycle(t testing.TB, env *ktest.Env) {
	env.Start(foo.Setup)
	wantState(t, ktest.Create(env, newFoo("site", 1)), conditions.Ready)

	f := ktest.Edit(env, "site", func(f *v1alpha1.Foo) { f.Spec.Replicas = new(int32(3)) })
	equal(t, "available", f.Status.AvailableReplicas, 3)

	ktest.Edit(env, "site", func(f *v1alpha1.Foo) { f.Spec.DeploymentName = "web" })
	equal(t, "the old Deployment exists", ktest.Exists[*appsv1.Deployment](env, "site"), false)
	equal(t, "replicas", *ktest.Get[*appsv1.Deployment](env, "web").Spec.Replicas, 3)

	ktest.Delete[*v1alpha1.Foo](env, "site")
	equal(t, "Foos", len(ktest.List[*v1alpha1.Foo](env)), 0)
	equal(t, "Deployments", len(ktest.List[*appsv1.Deployment](env)), 0)
}
