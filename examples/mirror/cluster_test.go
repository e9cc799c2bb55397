package mirror_test

import (
	"testing"

	"github.com/evenkeel-dev/evenkeel/examples/mirror"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

// These depend on how the server merges, validates and records owners. Mirrors are
// cluster-scoped, so the bodies take turns, each in namespaces of its own.
func TestMirrorsWorkOnEachRelease(t *testing.T) {
	t.Parallel()
	ktest.Run(t, func(t testing.TB, env *ktest.Env) {
		env.Start(mirror.Setup)
		for _, body := range []func(testing.TB, *ktest.Env){lifeCycle, immutableTargets, twoSources, oneSourceTwice, ring} {
			body(t, env)
		}
	}, ktest.OnCluster(&plane), ktest.RBAC(&rights))
}
