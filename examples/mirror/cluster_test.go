package mirror_test

import (
	"strings"
	"testing"

	"github.com/evenkeel-dev/evenkeel/examples/internal/cmdtest"
	"github.com/evenkeel-dev/evenkeel/examples/mirror"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

// These depend on how the server merges, validates and records owners. Mirrors are
// cluster-scoped, so the bodies take turns, each in namespaces of its own.
func TestMirrorsWorkOnEachRelease(t *testing.T) {
	t.Parallel()
	ktest.Run(t, func(t testing.TB, env *ktest.Env) {
		env.Start(mirror.Setup)
		for _, body := range []func(testing.TB, *ktest.Env){lifeCycle, immutableTargets, oneSourceTwice, ring} {
			body(t, env)
		}
	}, ktest.OnCluster(&plane), ktest.RBAC(&rights), ktest.Retries(2))
}

func TestTheServerAcceptsTheManifests(t *testing.T) {
	kubeconfig := cmdtest.Kubeconfig(t, plane.Get(t).Config(), "default")
	if out := cmdtest.Kubectl(t, kubeconfig, "", "apply", "--server-side", "-k", "deploy"); strings.Contains(out, "Warning") {
		t.Errorf("the server has objections, such as those of the restricted Pod Security Standard:\n%s", out)
	}
}
