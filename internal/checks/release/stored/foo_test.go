package stored_test

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/evenkeel-dev/evenkeel/examples/foo"
	"github.com/evenkeel-dev/evenkeel/examples/foo/v1alpha1"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

// Its finalizer, its field manager and its Deployments' selector can never change.
func TestAnUpgradeOfTheFooExampleWritesNothingPrunesAndLetsGo(t *testing.T) {
	ktest.Run(t, func(t testing.TB, env *ktest.Env) {
		restore(t, env, "v1-foo")
		env.Start(foo.Setup)
		equal(t, "it had a pass", len(env.Passes()) > 0, true)
		if sent := writes(env); len(sent) > 0 {
			t.Errorf("the start wrote %v", sent)
		}
		ktest.Edit(env, "shop/site", func(f *v1alpha1.Foo) { f.Spec.DeploymentName = "renamed" })
		equal(t, "the old Deployment exists", ktest.Exists[*appsv1.Deployment](env, "shop/web"), false)
		ktest.Delete[*v1alpha1.Foo](env, "shop/site")
		equal(t, "the Foo exists", ktest.Exists[*v1alpha1.Foo](env, "shop/site"), false)
	}, ktest.CRDs("../../../../examples/foo/deploy/crd.yaml"))
}
