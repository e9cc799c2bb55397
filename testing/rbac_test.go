package ktest_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

const painterRole = "testdata/rbac/painter.yaml"

func paintOne(t testing.TB, env *ktest.Env) {
	env.Start(widgets("widget", paint))
	ktest.Create(env, colored("a", "red"))
	equal(t, "color", colorOf(env, "a"), "red")
}

// painterWith returns the painter's permissions, after one edit to the manifest.
func painterWith(t *testing.T, old, with string) *ktest.Rights {
	t.Helper()
	text, err := os.ReadFile(painterRole)
	noError(t, err)
	contains(t, string(text), old)
	path := filepath.Join(t.TempDir(), "rbac.yaml")
	noError(t, os.WriteFile(path, []byte(strings.Replace(string(text), old, with, 1)), 0o600))
	return &ktest.Rights{Manifests: []string{path}}
}

func inMemoryAndReal(t *testing.T, test func(t *testing.T, where ktest.Option)) {
	t.Helper()
	t.Parallel()
	t.Run("memory", func(t *testing.T) { test(t, ktest.CRDs(crds)) })
	t.Run("real", func(t *testing.T) {
		plane.Get(t)
		test(t, ktest.OnCluster(&plane))
	})
}

func TestRightsThatSufficePassAndTheRestAreUnused(t *testing.T) {
	inMemoryAndReal(t, func(t *testing.T, where ktest.Option) {
		rights := &ktest.Rights{Manifests: []string{painterRole}}
		ktest.Run(t, paintOne, where, ktest.RBAC(rights))
		equal(t, "unused", strings.Join(rights.Unused(), "\n"), "Role painter: delete configmaps")
	})
}

func TestAMissingRightFailsOnceWithTheRuleToAdd(t *testing.T) {
	inMemoryAndReal(t, func(t *testing.T, where ktest.Option) {
		caught := ktest.Catch(t, func(t testing.TB, env *ktest.Env) {
			env.Start(widgets("widget", paint))
			ktest.Create(env, colored("a", "red"))
			ktest.Create(env, colored("b", "red"))
			equal(t, "the refused ConfigMap exists", ktest.Exists[*ConfigMap](env, "a"), false)
			equal(t, "the pass was forbidden", apierrors.IsForbidden(env.Passes()[0].Err), true)
			contains(t, env.Passes()[0].Err.Error(), "grant it with an RBAC rule")
		}, where, ktest.RBAC(painterWith(t, "create, patch", "create")))
		contains(t, caught.Failures, `lacks permission to patch configmaps "a" in namespace `,
			`add the rule {apiGroups: [""], resources: [configmaps], verbs: [patch]}`)
		equal(t, "lines of "+caught.Failures, strings.Count(caught.Failures, "\n")+1, 2)
	})
}

func TestAnApplyNeedsCreateOnlyIfItCreates(t *testing.T) {
	inMemoryAndReal(t, func(t *testing.T, where ktest.Option) {
		rights := painterWith(t, "create, patch", "patch")
		caught := ktest.Catch(t, paintOne, where, ktest.RBAC(rights))
		contains(t, caught.Failures, `create configmaps "a"`, "an apply of a new object", "verbs: [create]")

		ktest.Run(t, func(t testing.TB, env *ktest.Env) {
			owner := ktest.Create(env, colored("a", "red"))
			child := configMap("a", "blue")
			child.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, schema.GroupVersionKind{Group: "test.example.com", Version: "v1", Kind: "Widget"})}
			ktest.Create(env, child)
			env.Start(widgets("widget", paint))
			equal(t, "color", colorOf(env, "a"), "red")
		}, where, ktest.RBAC(rights))
	})
}

func TestAStreamedWatchNeedsListToo(t *testing.T) {
	inMemoryAndReal(t, func(t *testing.T, where ktest.Option) {
		caught := ktest.Catch(t, paintOne, where, ktest.RBAC(painterWith(t, "list, watch", "watch")))
		contains(t, caught.Failures, "lacks permission to list configmaps, which a watch falls back on", "to a ClusterRole")
	})
}

func TestARoleWithNoNamespaceHoldsOnlyInTheTests(t *testing.T) {
	inMemoryAndReal(t, func(t *testing.T, where ktest.Option) {
		caught := ktest.Catch(t, func(_ testing.TB, env *ktest.Env) {
			elsewhere := colored("a", "red")
			elsewhere.Namespace = env.Namespace() + "-other"
			env.Start(widgets("widget", paint))
			ktest.Create(env, elsewhere)
		}, where, ktest.RBAC(&ktest.Rights{Manifests: []string{painterRole}}))
		contains(t, caught.Failures, "-other\n", "not covered by Role painter: patch configmaps, in the test's namespace")
	})
}

func TestResourceNamesCoverAnApplyButNotACreate(t *testing.T) {
	inMemoryAndReal(t, func(t *testing.T, where ktest.Option) {
		named := ktest.RBAC(painterWith(t, "verbs: [create,", "resourceNames: [a]\n    verbs: [create,"))
		ktest.Run(t, paintOne, where, named)

		caught := ktest.Catch(t, func(_ testing.TB, env *ktest.Env) {
			env.StartProgram(func(ctx context.Context, config *rest.Config) error {
				_, err := kubernetes.NewForConfigOrDie(config).CoreV1().ConfigMaps(env.Namespace()).Create(ctx, configMap("a", "red"), metav1.CreateOptions{})
				return err
			})
		}, where, named)
		contains(t, caught.Failures, `create configmaps "a"`, "create configmaps named a, since the authorizer sees no name")
	})
}

func TestWithNoManifestsParallelTestsAreOnlyRecorded(t *testing.T) {
	t.Parallel()
	var rights ktest.Rights
	equal(t, "rules before any test", rights.Least(), "rules: []\n")
	t.Run("group", func(t *testing.T) {
		t.Run("controller", func(t *testing.T) { inMemory(t, paintOne, ktest.RBAC(&rights)) })
		t.Run("program", func(t *testing.T) {
			inMemory(t, func(_ testing.TB, env *ktest.Env) {
				ktest.Create(env, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "key"}}) // The test's own calls do not count.
				env.StartProgram(func(ctx context.Context, config *rest.Config) error {
					return kubernetes.NewForConfigOrDie(config).CoreV1().Secrets(env.Namespace()).Delete(ctx, "key", metav1.DeleteOptions{})
				})
			}, ktest.RBAC(&rights))
		})
	})
	equal(t, "unused", len(rights.Unused()), 0)
	equal(t, "rules", rights.Least(), `rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch, create, patch]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [delete]
  - apiGroups: [test.example.com]
    resources: [widgets]
    verbs: [list, watch]
`)
}

func TestBadRBACManifestsFailTheTestOnceAndAreNotTakenForUsed(t *testing.T) {
	t.Parallel()
	rights := painterWith(t, "resources:", "resource:")
	caught := ktest.Catch(t, paintOne, ktest.CRDs(crds), ktest.RBAC(rights))
	contains(t, caught.Failures, "rbac.yaml:1: ClusterRole painter", `unknown field "rules[0].resource"`)
	equal(t, "failures", strings.Count(caught.Failures, "ktest: "), 1)
	contains(t, strings.Join(rights.Unused(), "\n"), "cannot use the RBAC manifests")
}

func TestExploreFindsTheRightThatOnlyAConflictNeeds(t *testing.T) {
	t.Parallel()
	var rights ktest.Rights
	ktest.Run(t, paintOne, ktest.CRDs(crds), ktest.RBAC(&rights))
	equal(t, "get is needed without faults", strings.Contains(rights.Least(), "[get, "), false)
	ktest.Explore(t, paintOne, ktest.CRDs(crds), ktest.RBAC(&rights))
	contains(t, rights.Least(), "[configmaps]\n    verbs: [get, list, watch, create, patch]")
}
