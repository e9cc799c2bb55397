package mirror_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-dev/evenkeel/examples/mirror"
	v1 "github.com/evenkeel-dev/evenkeel/examples/mirror/v1"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

// Explore runs the body again for every crash, failed write, slow watch and race.
func TestAMirrorsWholeLifeSurvivesEveryFault(t *testing.T) {
	t.Parallel()
	ktest.Explore(t, func(t testing.TB, env *ktest.Env) {
		env.Invariant(func(s ktest.Snapshot) error {
			for _, cm := range ktest.All[*corev1.ConfigMap](s) {
				if cm.Namespace == "used" && cm.Data["own"] != "x" {
					return fmt.Errorf("another writer's key was touched: %v", cm.Data)
				}
			}
			return nil
		})
		env.Start(mirror.Setup)
		lifeCycle(t, env)
	}, ktest.CRDs("deploy/crd.yaml"), ktest.RBAC(&rights))
}

func lifeCycle(t testing.TB, env *ktest.Env) {
	env.Together(func() {
		selected(env, "src", "new", "used")
		create(env, "src", "a=1 b=2")
		create(env, "used", "own=x")
	})
	ktest.Create(env, newMirror("m", "src"))
	wantReady(t, env, "m")
	wantKeys(t, env, "a=1 b=2 own=x", "used")

	edit(env, "src", "a:3 own=y")
	wantKeys(t, env, "a:3 own=y", "new")
	wantKeys(t, env, "a:3 own=x", "used")
	equal(t, "status", summary(wantDegraded(t, env, "m", "used/trust", "data.own")), "1/2 [used]")

	deselect(env, "new")
	wantKeys(t, env, absent, "new")

	ktest.Delete[*v1.Mirror](env, "m")
	wantKeys(t, env, "own=x", "used")
	wantKeys(t, env, "a:3 own=y", "src")
	equal(t, "the Mirror exists", ktest.Exists[*v1.Mirror](env, "m"), false)
}

func TestTwoMirrorsThatSelectEachOthersSourceSurviveEveryFault(t *testing.T) {
	t.Parallel()
	ktest.Explore(t, func(t testing.TB, env *ktest.Env) {
		env.Together(func() {
			selected(env, "a", "b")
			create(env, "a", "a=1 old=1")
			create(env, "b", "b=2")
			ktest.Create(env, newMirror("from-a", "a"))
			ktest.Create(env, newMirror("from-b", "b"))
			env.Start(mirror.Setup)
		})
		env.Settle()
		edit(env, "a", "a=3")
		wantDegraded(t, env, "from-a", "Cycle")
		wantKeys(t, env, "b=2", "b")
		ktest.Delete[*v1.Mirror](env, "from-a")
		wantKeys(t, env, "a=3 b=2", "a")
		wantKeys(t, env, "b=2", "b")
		wantReady(t, env, "from-b")
	}, ktest.CRDs("deploy/crd.yaml"), ktest.RBAC(&rights))
}
